"""Parquet and JSON, whose values have types and may be nested. Rows count from 1."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, frames, limits
from confdiff_jax.analysis.tables.columns import check_distinct, quote
from confdiff_jax.analysis.tables.files import text
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.origins import Origin

CHUNK_CELLS = 2_000_000
_CHUNK_BYTES = 32_000_000  # A cell can be a whole picture.


def parquet(path: Path, options: Options, notices: list[str]) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        done = 0
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            values = sum(group.column(i).num_values for i in range(group.num_columns))
            share = min(CHUNK_CELLS / max(1, values), _CHUNK_BYTES / max(1, group.total_byte_size))
            size = max(1, int(share * group.num_rows))
            for batch in file.iter_batches(size, row_groups=[number], use_threads=False):
                yield _frame(pa.table(batch), done + 1 + np.arange(len(batch)), path)
                done += len(batch)


def json_objects(path: Path, options: Options, notices: list[str]) -> Iterator[pd.DataFrame]:
    """Reads an object from each line, or an array of them."""
    with text.opened(path, options.encoding, notices) as file:
        is_array = file.read(1000).lstrip().startswith("[")
        file.seek(0)
        if is_array:
            limits.JSON_ARRAY.check(path.stat().st_size, path)
            yield _frame_of_objects(dict(enumerate(_parsed(file.read(), str(path)), 1)), path)
            return
        objects, size = {}, 0
        for row, line in enumerate(itertools.chain(text.lines(file), [""]), 1):
            if written := line.strip().removesuffix(","):
                objects[row] = _parsed(written, f"{path}, row {row}")
            if (size := size + len(line)) > CHUNK_CELLS or not line:
                yield _frame_of_objects(objects, path)
                objects, size = {}, 0


def _once_each(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(fields)) < len(fields):
        names = [name for name, _ in fields]
        raise ValueError(f"{quote(next(n for n in record if names.count(n) > 1))} appears twice")
    return record


def _parsed(written: str, place: str) -> Any:
    try:
        return _DECODER.decode(written)
    except ValueError as error:
        raise InputError(f"{place}: {_NEEDS_OBJECTS} ({error}).") from error


_DECODER = json.JSONDecoder(object_pairs_hook=_once_each)
_NEEDS_OBJECTS = "JSON needs whole objects, one on each line or in an array"


def _frame_of_objects(objects: dict[int, Any], path: Path) -> pd.DataFrame:
    for row, each in objects.items():
        if not isinstance(each, dict):
            raise InputError(f"{path}, row {row}: {_NEEDS_OBJECTS}.")
        if dict in map(type, each.values()):
            objects[row] = dict(flat(each, f"{path}, row {row},"))
    names = dict.fromkeys(name for each in objects.values() for name in each)
    limits.COLUMNS.check(len(names), path)
    columns = {cells.whole_text(n): _array([o.get(n) for o in objects.values()]) for n in names}
    return _frame(pa.table(columns), np.array(list(objects), int), path)


def flat(record: dict[str, Any], place: str, *within: str) -> Iterator[tuple[str, Any]]:
    """Yields an object's fields, with a name such as `user.age` for a nested one."""
    limits.NESTING.check(len(within) + 1, place)
    for name, value in record.items():
        if isinstance(value, dict):
            yield from flat(value, place, *within, name)
        else:
            yield ".".join([*within, name]), value


def _array(values: list[Any]) -> pa.Array:
    """Returns a column of JSON values, in which only lists of numbers stay lists."""
    if any(isinstance(v, list) and v and not isinstance(v[0], int | float) for v in values[:99]):
        return pa.array(map(cells.spell, values), cells.TEXT)
    return cells.arrow(values)


def _frame(table: pa.Table, rows: np.ndarray, path: Path) -> pd.DataFrame:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    limits.COLUMNS.check(table.num_columns, path)
    check_distinct(table.column_names, str(path))
    arrays = {name.strip(): _simple(table[name].combine_chunks()) for name in table.column_names}
    return frames.of_arrays(arrays, rows, Origin(str(path)))


def _simple(values: pa.Array) -> pa.Array:
    """Returns values of an unusual type as text. Of bytes, only pictures stay bytes."""
    values.validate(full=True)
    values = cells.decoded(values)
    if cells.is_binary(values.type):
        if any(cells.is_picture(value.as_py()) for value in values):
            return values.cast(pa.large_binary())
        return cells.each_distinct(values, _from_bytes)
    usual = (cells.is_number, cells.is_number_list, cells.is_date, pa.types.is_boolean)
    return values if any(is_usual(values.type) for is_usual in usual) else cells.as_text(values)


def _from_bytes(value: bytes | None) -> str | None:
    try:
        return value.decode() if value else None
    except UnicodeDecodeError as error:
        return cells.short_code(error.object)
