"""JSON Lines. Arrow parses the pieces whose types are consistent, and `json` the others."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, limits
from confdiff_jax.tables.columns import quote
from confdiff_jax.tables.formats import Block, text, typed
from confdiff_jax.tables.options import Options


def blocks(path: Path, options: Options) -> Iterator[Block]:
    encoding, notices = text.encoding_of(path, options.encoding)
    with path.open(encoding=encoding) as file:
        first = 1
        for piece in text.pieces(file):
            lines = piece.removesuffix("\n").split("\n")
            filled = {row: line for row, line in enumerate(lines, first) if line.strip()}
            table = _fast(list(filled.values())) or _slow(filled, path)
            yield Block(typed.columns(table, str(path)), np.array(list(filled), int), notices)
            first += len(lines)


def _fast(lines: list[str]) -> pa.Table | None:
    # Arrow recurses into nested values without a limit, so those are left to `json`.
    if not all(line[0] == "{" and line.count("{") + line.count("[") < 50 for line in lines):
        return None
    data = "\n".join(lines).encode()
    whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    with contextlib.suppress(pa.ArrowException):
        table = pyarrow.json.read_json(pa.BufferReader(data), whole)
        if any(pa.types.is_timestamp(kind) for kind in table.schema.types):
            # Text that looks like a date may be an id, so it has to stay as it was written.
            fields = [
                f.with_type(pa.string()) if pa.types.is_timestamp(f.type) else f
                for f in table.schema
            ]
            as_written = pyarrow.json.ParseOptions(explicit_schema=pa.schema(fields))
            table = pyarrow.json.read_json(pa.BufferReader(data), whole, as_written)
        if len(table) == len(lines):
            return table
    return None


def _slow(lines: dict[int, str], path: Path) -> pa.Table:
    records = []
    for row, line in lines.items():
        try:
            record = json.loads(line, object_pairs_hook=_once_each)
            if not isinstance(record, dict):
                raise ValueError("it is another kind of value")
            records.append(dict(_flat(record)))
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, row {row}: JSON Lines needs one whole object on each line "
                f"({getattr(error, 'msg', error)})."
            ) from error
    names = dict.fromkeys(name for record in records for name in record)
    limits.COLUMNS.check(len(names), path)
    return pa.table(
        {name: pa.array([cells.spell(r.get(name)) for r in records], cells.TEXT) for name in names}
    )


def _once_each(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, value in fields:
        if name in record:
            raise ValueError(f"{quote(name)} appears twice")
        record[name] = value
    return record


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
