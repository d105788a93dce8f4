"""Reading a file of any supported format into a `Table`, whole or in chunks."""

import contextlib
import dataclasses
import re
from collections.abc import Collection, Generator, Iterable
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, formulas, limits, numbers
from confdiff_jax.analysis.tables.columns import by_key, key
from confdiff_jax.analysis.tables.formats import (
    Block,
    NoRowsError,
    delimited,
    folder,
    lines,
    npy,
    parquet,
    records,
    workbook,
)
from confdiff_jax.analysis.tables.options import DEFAULTS, Options
from confdiff_jax.analysis.tables.table import Table

_SIGNATURES = {b"PK\x03\x04": workbook, b"PAR1": parquet, b"\x93NUMPY": npy}
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain xlsx or CSV",
    b"\x1f\x8b": "compressed. Unpack it first",
}


def read_table(path: Path, options: Options = DEFAULTS, *, text: Collection[str] = ()) -> Table:
    """Reads a whole file, leaving out blank rows.

    A column of plain numbers comes as floats, unless `text` names it. Other text stays as it
    was written, for `numbers.parse` and its like. Its `notices` say what was skipped.
    """
    kept = {key(name) for name in text}
    blocks, rows, size = [], 0, 0
    for block in _blocks(path, options, kept):
        blocks.append(block)
        rows += len(block.rows)
        size += sum(
            len(values.values if cells.is_list(values.type) else values)
            for values in block.columns.values()
        )
        limits.ROWS.check(rows, path)
        limits.CELLS.check(size, path)
    return _frame(path, blocks, _names(blocks))


def read_chunks(path: Path, options: Options = DEFAULTS) -> Generator[Table, None, None]:
    """Yields a file of any length in chunks. Text is never parsed, so all chunks are alike."""
    names = None
    if _format(path, options) is records:  # Only in JSON can a column first appear far down.
        top = read_top(path, options)
        has_all = options.features and all(map(top.match, options.features))
        names = top.columns if has_all else _names(_blocks(path, options, None))
    for block in _blocks(path, options, None):
        yield _frame(path, [block], names or list(block.columns))


def read_top(path: Path, options: Options = DEFAULTS) -> Table:
    """Reads just the first chunk, which shows how a file is laid out."""
    with contextlib.closing(_blocks(path, options, None)) as blocks:
        block = next(blocks)
    return _frame(path, [block], list(block.columns))


def _format(path: Path, options: Options) -> ModuleType:
    """Returns the module that reads this file, going by its first bytes and then its suffix."""
    if path.is_dir():
        return folder
    if not path.is_file():
        raise InputError(
            f"{path} {'is not a regular file' if path.exists() else 'does not exist'}."
        )
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    for signature, what in _REFUSED.items():
        if start.startswith(signature):
            raise InputError(f"{path} is {what}.")
    for signature, module in _SIGNATURES.items():
        if start.startswith(signature):
            return module
    if re.match(rb"(\xef\xbb\xbf)?\s*```", start):
        raise InputError(f"{path} is in a Markdown fence (```). Delete its first and last lines.")
    if options.no_header:
        return lines
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or re.match(
        rb'\s*(\[\s*)?\{\s*"', start
    )
    return records if is_json else lines if lines.is_list(path, options) else delimited


def _blocks(
    path: Path, options: Options, text: Collection[str] | None
) -> Generator[Block, None, None]:
    """Yields a file's blocks, with text trimmed and blank rows dropped.

    Columns of plain numbers become floats, except those named in `text`. If `text` is None, none
    do.
    """
    empty = True
    try:
        blocks = (
            block for block in _format(path, options).blocks(path, options) if len(block.rows)
        )
        for number, block in enumerate(blocks):
            if number == 0:
                decimal = (
                    numbers.decimal_mark(block.columns.values(), options.decimal) or block.decimal
                )
            tidy = _tidy(dataclasses.replace(block, decimal=decimal), text)
            if len(tidy.rows):
                empty = False
                yield tidy
    except (InputError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path} cannot be decoded ({error}). Save it as UTF-8, or pass --encoding."
        ) from error
    except Exception as error:  # Parsers report a damaged file with every kind of exception.
        raise InputError(f"{path} is damaged or cut short ({error!r:.200}).") from error
    if empty:
        raise NoRowsError(f"{path} has no rows of data.")


def _tidy(block: Block, text: Collection[str] | None) -> Block:
    """Returns a block with text trimmed and unguarded, numbers parsed, and blank rows dropped."""
    columns, filled = {}, np.zeros(len(block.rows), bool)
    for name, written in block.columns.items():
        values = written
        if cells.is_text(values.type) and text is not None and key(name) not in text:
            values = numbers.compact(values, block.decimal)
        if cells.is_text(values.type):
            written = cells.as_text(values)
            values = formulas.unguard(written) if block.spreadsheet else written
        filled |= cells.mask(written.is_valid()) if written.null_count else True
        columns[name] = values
    if not filled.all():
        columns = {name: values.filter(filled) for name, values in columns.items()}
    return dataclasses.replace(block, columns=columns, rows=block.rows[filled])


def _names(blocks: Iterable[Block]) -> list[str]:
    return list(dict.fromkeys(name for block in blocks for name in block.columns))


def _frame(path: Path, blocks: list[Block], names: list[str]) -> Table:
    """Joins blocks, emptying them as it goes so that a large table is not held twice."""
    columns = {}
    for name in by_key(names, str(path)).values():
        parts = [
            b.columns.pop(name) if name in b.columns else pa.nulls(len(b.rows)) for b in blocks
        ]
        columns[name] = cells.for_pandas(cells.join(parts))
    if len(blocks) > 1:
        pa.default_memory_pool().release_unused()
    frame = pd.DataFrame(columns, index=np.concatenate([b.rows for b in blocks]), copy=False)
    decimals = dict.fromkeys(columns, blocks[0].decimal)
    return Table(frame, str(path), decimals=decimals, notices=blocks[0].notices)
