"""JSON objects, one on each line or in an array. Rows count lines, or the array's elements."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, limits
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.analysis.tables.formats import BLOCK_CELLS, Block, text, typed
from confdiff_jax.analysis.tables.options import Options

_BETWEEN = re.compile(r"[\s,]*")


def blocks(path: Path, options: Options) -> Iterator[Block]:
    file, notices = text.opened(path, options.encoding)
    with file:
        for rows, records in _batches(file):
            names = dict.fromkeys(name for record in records for name in record)
            limits.COLUMNS.check(len(names), path)
            columns = {cells.whole_text(n): _column([r.get(n) for r in records]) for n in names}
            yield Block(typed.columns(pa.table(columns), str(path)), np.array(rows), notices)


def _column(values: list[Any]) -> pa.Array:
    if not any(
        isinstance(v, list) and v and not isinstance(v[0], int | float) for v in values[:99]
    ):
        return cells.arrow(values)
    return pa.array(map(cells.spell, values), cells.TEXT)


def _batches(file: TextIO) -> Iterator[tuple[list[int], list[dict[str, Any]]]]:
    """Yields row numbers and flattened objects, for one piece of the file at a time."""
    decode = json.JSONDecoder(object_pairs_hook=_once_each).raw_decode
    size = min(text.BLOCK_CHARACTERS, BLOCK_CELLS)
    piece, row, is_closed = file.read(size), 1, False
    is_array = piece.lstrip().startswith("[")
    at = piece.index("[") + 1 if is_array else 0
    while True:
        rows, records, more = [], [], file.read(size)
        while True:
            start = _BETWEEN.match(piece, at).end()  # type: ignore[union-attr]
            row, at = row + (0 if is_array else piece.count("\n", at, start)), start
            if is_array and not is_closed and piece.startswith("]", at):
                at, is_closed = at + 1, True
                continue
            if at == len(piece) and (more or is_closed or not is_array):
                break
            try:
                record, at = decode(piece, at)
                if not isinstance(record, dict) or is_closed:
                    raise ValueError("it is another kind of value")
                if dict in map(type, record.values()):
                    record = dict(_flat(record))
            except (ValueError, RecursionError) as error:
                if more and _is_cut_short(error):
                    limits.RECORD.check(len(piece) - at, f"{file.name}, row {row},")
                    break
                raise InputError(
                    f"{file.name}, row {row}: JSON needs whole objects, one on each line or in an "
                    f"array ({getattr(error, 'msg', error)})."
                ) from error
            rows.append(row)
            records.append(record)
            row += 1 if is_array else piece.count("\n", start, at)
        if records:
            yield rows, records
        if not more:
            return
        piece, at = piece[at:] + more, 0


def _is_cut_short(error: Exception) -> bool:
    """Returns whether parsing failed only because the piece ends in the middle of an object."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or error.pos > len(error.doc) - len("-Infinity,")


def _once_each(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """Returns an object's fields as a dict, and refuses a name that repeats."""
    record = dict(fields)
    if len(record) < len(fields):
        names = [name for name, _ in fields]
        raise ValueError(f"{quote(next(n for n in record if names.count(n) > 1))} appears twice")
    return record


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
