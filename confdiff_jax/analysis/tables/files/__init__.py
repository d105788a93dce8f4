"""The first step: a file becomes a DataFrame, whole or in chunks.

Each format has a function of `(path, options, notices)` that yields frames of consecutive rows.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError, NoRowsError
from confdiff_jax.analysis.tables import cells, frames, limits, numbers, origins
from confdiff_jax.analysis.tables.columns import check_distinct, key
from confdiff_jax.analysis.tables.files import delimited, item_lists, typed
from confdiff_jax.analysis.tables.options import DEFAULTS, Options

Reader = Callable[[Path, Options, list[str]], Iterator[pd.DataFrame]]

TOTALS = ("total", "totals", "grand_total", "sum")


def _workbook(path: Path, options: Options, notices: list[str]) -> Iterator[pd.DataFrame]:
    from confdiff_jax.analysis.tables.files import workbook  # openpyxl is slow to load.

    return workbook.read(path, options, notices)


_BY_START = {b"PK\x03\x04": _workbook, b"PAR1": typed.parquet, b"\x93NUMPY": item_lists.npy}
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain xlsx or CSV",
    rb"\x1f\x8b": "compressed. Unpack it first",
    rb"(\xef\xbb\xbf)?\s*```": "in a Markdown fence (```). Delete its first and last lines",
}


def read_table(
    path: Path,
    options: Options = DEFAULTS,
    notices: list[str] | None = None,
    *,
    stays_text: Callable[[str], bool] = lambda name: False,
) -> pd.DataFrame:
    """Reads a whole file, leaving out blank rows, and adds to the `notices`.

    A column of plain numbers comes as floats, unless its name `stays_text`. Other text stays as it
    was written, for `numbers.parse` and its like.
    """
    notices = [] if notices is None else notices
    chunks, rows, size = [], 0, 0
    for chunk in _chunks(path, options, notices, stays_text):
        arrays = {name: cells.arrow(chunk[name]) for name in chunk}
        chunks.append((chunk.index, arrays))
        size += sum(len(v.values if cells.is_list(v.type) else v) for v in arrays.values())
        limits.ROWS.check(rows := rows + len(chunk), path)
        limits.CELLS.check(size, path)
    names = dict.fromkeys(name for _, arrays in chunks for name in arrays)
    check_distinct(names, str(path))

    def whole(name: str) -> pa.Array:  # It leaves its chunks, so that it is not held twice.
        return cells.join([a.pop(name) if name in a else pa.nulls(len(i)) for i, a in chunks])

    joined = dict(zip(names, cells.in_threads(whole, names), strict=True))
    return frames.of_arrays(joined, np.concatenate([i for i, _ in chunks]), origins.of(chunk))


def read_chunks(
    path: Path, options: Options = DEFAULTS, notices: list[str] | None = None
) -> Iterator[pd.DataFrame]:
    """Yields a file of any length in chunks. Text is never parsed, so all chunks are alike."""
    names: list[str] = []
    for chunk in _chunks(path, options, [] if notices is None else notices):
        if not names:
            has_all = options.features and all(frames.match(chunk, n) for n in options.features)
            # Only in JSON can a column first appear far down.
            may_grow = _reader(path, options) is typed.json_objects and not has_all
            seen = _chunks(path, options, []) if may_grow else [chunk]
            names = list(dict.fromkeys(name for each in seen for name in each))
        arrays = {n: cells.arrow(chunk[n]) if n in chunk else pa.nulls(len(chunk)) for n in names}
        yield frames.of_arrays(arrays, chunk.index, origins.of(chunk))


def read_top(path: Path, options: Options = DEFAULTS) -> pd.DataFrame:
    """Reads just the first chunk, which shows how a file is laid out."""
    return next(_chunks(path, options, []))


def _reader(path: Path, options: Options) -> Reader:
    """Returns the function that reads this file, going by its first bytes and then its suffix."""
    if path.is_dir():
        return item_lists.folder
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}.")
    with path.open("rb") as file:
        start = file.read(64)
    for pattern, what in _REFUSED.items():
        if re.match(pattern, start):
            raise InputError(f"{path} is {what}.")
    for signature, reader in _BY_START.items():
        if start.startswith(signature):
            return reader
    if options.no_header:
        return item_lists.lines
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(rb'\s*(\[\s*)?\{\s*"', start):
        return typed.json_objects
    is_list = suffix == ".txt" and item_lists.is_list(path, options)
    return item_lists.lines if is_list else delimited.read


def _chunks(
    path: Path,
    options: Options,
    notices: list[str],
    stays_text: Callable[[str], bool] = lambda name: True,
) -> Iterator[pd.DataFrame]:
    """Yields a file's chunks, with text trimmed, numbers parsed and blank rows dropped."""
    origin, is_empty = None, True
    try:
        for chunk in filter(len, _reader(path, options)(path, options, notices)):
            arrays = {name: cells.arrow(chunk[name]) for name in chunk}
            if origin is None:  # The first chunk settles the decimal mark, so that all read alike.
                usual = origins.of(chunk).decimal
                mark = numbers.decimal_mark(arrays.values(), options.decimal, usual)
                origin = origins.Origin(str(path), mark)
            marks = [(v, stays_text(name), origin.decimal) for name, v in arrays.items()]
            tidy = cells.in_threads(lambda each: _tidy(*each), marks)
            frame = frames.of_arrays(dict(zip(arrays, tidy, strict=True)), chunk.index, origin)
            if all(values.null_count for values in tidy):
                frame = frame.dropna(how="all")
            if len(frame):
                is_empty = False
                yield frame
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    except UnicodeError as error:
        advice = "Save it as UTF-8, or pass --encoding."
        raise InputError(f"{path} cannot be decoded ({error}). {advice}") from error
    except RecursionError as error:
        raise limits.NESTING.error(path) from error
    except Exception as error:  # Parsers report a damaged file with every kind of exception.
        raise InputError(f"{path} is damaged or cut short ({error!r:.200}).") from error
    if is_empty:
        raise NoRowsError(f"{path} has no rows of data.")


def _tidy(values: pa.Array, stays_text: bool, decimal: str | None) -> pa.Array:
    if cells.is_text(values.type) and not stays_text:
        values = numbers.compact(values, decimal)
    return cells.as_text(values) if cells.is_text(values.type) else values


def without_totals(frame: pd.DataFrame, notices: list[str]) -> pd.DataFrame:
    """Leaves out a last row that says Total, and has a sum, or a blank where no other row has."""
    last = [cells.at(frame[name], len(frame) - 1) for name in frame] if len(frame) > 2 else []
    if not any(isinstance(cell, str) and key(cell).rstrip(":") in TOTALS for cell in last):
        return frame
    for name, cell in zip(frame, last, strict=True):
        values = numbers.if_numeric(frame[name])
        is_sum = values is not None and values[-1] and np.isclose(np.nansum(values), 2 * values[-1])
        if is_sum or (cell is None and frame[name].isna().sum() == 1):
            notices.append(f"{origins.source(frame)}: left out row {frame.index[-1]}, of totals.")
            return frame.iloc[:-1]
    return frame
