"""CSV and TSV. Arrow reads each piece that is regular, and the slower `csv` module any other."""

import collections
import csv
import dataclasses
import functools
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, limits, numbers
from confdiff_jax.analysis.tables.columns import listed
from confdiff_jax.analysis.tables.formats import Block, text
from confdiff_jax.analysis.tables.formats.grid import TOP_ROWS, Header
from confdiff_jax.analysis.tables.options import Options

Row = tuple[str, ...]


def blocks(path: Path, options: Options) -> Iterator[Block]:
    file, notices = text.opened(path, options.encoding)
    with file:
        declared = _rewind(file)
        start = "".join(itertools.islice(_lines(file), TOP_ROWS))
        if len(re.findall(r"[\x00-\x08\x0e-\x1a]", start[:4096])) > 2 + len(start[:4096]) / 25:
            raise InputError(f"{path} is not CSV, TSV, xlsx, Parquet, JSON or .npy.")
        separator = declared or _separator(start)
        top = list(_rows(start, file, separator, 1).values())
        header = Header.find(top, str(path))
        needed = _cells_needed(header, top[header.last_row :])
        notices += _omissions(header, top[header.last_row :], needed)
        decimal = numbers.UNKNOWN if separator == ";" else None
        _rewind(file)
        for number in range(1, header.last_row + 1):
            _rows(file.readline(), file, separator, number)
        first = header.last_row + 1
        while piece := file.read(text.BLOCK_CHARACTERS):
            piece += "" if piece.endswith("\n") else next(_lines(file), "")
            if columns := _regular_columns(piece, separator, len(header.names)):
                block = header.block(columns, first + np.arange(len(columns[0])))
            else:
                block = _uneven_block(_rows(piece, file, separator, first), header, needed)
            yield dataclasses.replace(block, notices=notices + block.notices, decimal=decimal)
            first += len(block.rows)


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(limits.LINE.most + 1):
        limits.LINE.check(len(line), file.name)
        yield line


def _rewind(file: TextIO) -> str | None:
    """Seeks to the first row, past any `sep=;` line of Excel's, and returns that separator."""
    file.seek(0)
    if declared := re.fullmatch(r'"?sep=([,;|\t:])"?[,;\t]*\n', file.readline(100), re.IGNORECASE):
        return declared[1]
    file.seek(0)
    return None


def _separator(start: str) -> str:
    """Returns the separator that splits the most rows into the same number of cells."""

    def agreement(separator: str) -> tuple[float, int]:
        quoted = rf'(?<![^{separator}\n]) *+"(?:[^"]++|"")*+"?'
        rows = re.sub(quoted, "x", start).split("\n")
        counts = [row.count(separator) for row in rows if row]
        split = collections.Counter(filter(None, counts))
        return max(((n / len(counts), count) for count, n in split.items()), default=(0, 0))

    best = max("\t;,|", key=agreement)
    return best if agreement(best)[0] >= 1 / 3 else ","


def _regular_columns(piece: str, separator: str, width: int) -> list[pa.Array] | None:
    """Returns a piece's columns, or None unless its quotes are sound and its rows of this width."""
    # Arrow would swallow the rows after a quote that is not closed.
    cell = f'(([^"{separator}\\n ]| +[^"{separator}\\n ])[^{separator}\\n]*| *|"([^"]|"")*")'
    regular = f"^{cell}([{separator}\\n]{cell})*$"
    if '"' in piece and not pc.match_substring_regex(pa.scalar(piece), regular).as_py():
        return None
    data, names = piece.encode(), [str(i) for i in range(width)]
    read = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names)
    parse = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
    )
    convert = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, cells.TEXT), null_values=[""], strings_can_be_null=True
    )
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(data), read, parse, convert)
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _rows(piece: str, file: TextIO, separator: str, first: int) -> dict[int, Row]:
    """Returns a piece's rows by number. If it ends inside a quoted cell, the file has the rest."""
    lines = io.StringIO(piece.removesuffix("\n") + "\n").readlines()
    rows: dict[int, Row] = {}
    parse = functools.partial(csv.reader, delimiter=separator, skipinitialspace=True)
    reader = parse(itertools.chain(lines, _lines(file)), strict=True)
    callers_limit = csv.field_size_limit(limits.CELL.most)
    try:
        while (line := reader.line_num) < len(lines):
            number = first + len(rows)
            try:
                rows[number] = tuple(next(reader))  # Lists would slow the garbage collector.
            except csv.Error as error:
                if "limit" in str(error):
                    raise limits.CELL.error(f"{file.name}, row {number},") from error
                # A cell such as `"Hi" she said` is harmless if its row is one line.
                rows[number] = tuple(next(parse([lines[line]])))
                if "\n" in rows[number][-1]:
                    raise InputError(
                        f'{file.name}, row {number}: a quote (") opens and is not closed. '
                        'Inside quoted text, write a quote as "".'
                    ) from error
    finally:
        csv.field_size_limit(callers_limit)
    return rows


def _cells_needed(header: Header, top: list[Row]) -> int:
    """Returns the fewest cells that a row may have.

    A row may omit trailing columns that are mostly blank. A shorter one has probably lost a cell.
    """
    named = max(number for number, name in enumerate(header.names, 1) if name)
    ends = sorted(max((n for n, c in enumerate(row, 1) if c.strip()), default=0) for row in top)
    ends = [end for end in ends if end]
    return min(named, ends[len(ends) // 2]) if ends else named


def _omissions(header: Header, top: list[Row], needed: int) -> tuple[str, ...]:
    """Returns a notice that names the trailing columns which some rows omit, if there are any."""
    shortest = min((len(row) for row in top if len(row) >= needed), default=len(header.names))
    omitted = [name for name in header.names[shortest:] if name]
    return (
        (f"{header.source}: rows stop before {listed(omitted)}, read as blank.",) if omitted else ()
    )


def _uneven_block(rows: dict[int, Row], header: Header, needed: int) -> Block:
    """Returns rows of any widths as a block, and refuses one with fewer cells than `needed`."""
    width = max(len(header.names), *map(len, rows.values()))
    limits.OMITTED.check(sum(width - len(row) for row in rows.values()), header.source)
    for number, row in rows.items():
        if len(row) >= needed:
            continue
        if row and row[0].startswith("```"):
            raise InputError(f"{header.source} has a Markdown fence (```). Delete those lines.")
        if re.search(r"[^\s\x1a]", "".join(row)):
            raise InputError(
                f"{header.source}, row {number}: {len(row)} of the header's "
                f"{sum(map(bool, header.names))} cells are here. Give every row a separator for "
                "each column, blank or not."
            )
        rows[number] = ()  # It may hold the mark that ends an old DOS file.
    return header.block_of_rows(rows)
