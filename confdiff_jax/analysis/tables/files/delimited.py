"""CSV and TSV. Arrow reads each piece that is regular, and the slower `csv` module any other."""

import collections
import csv
import functools
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, limits, numbers
from confdiff_jax.analysis.tables.files import text
from confdiff_jax.analysis.tables.files.grid import TOP_ROWS, Header
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.origins import Origin

Row = tuple[str, ...]

CHUNK_CHARACTERS = 8_000_000
_USUAL_DECIMAL_MARKS = {",": ".", ";": numbers.UNKNOWN}


def read(path: Path, options: Options, notices: list[str]) -> Iterator[pd.DataFrame]:
    with text.opened(path, options.encoding, notices) as file:
        declared = _rewind(file)
        start = "".join(itertools.islice(text.lines(file), TOP_ROWS))
        separator = declared or _separator(start)
        top = list(_rows(start, file, separator, 1).values())
        origin = Origin(str(path), _USUAL_DECIMAL_MARKS.get(separator))
        header = Header.find(top, origin, options, notices)
        needed = _cells_needed(header, top[header.row :])
        _rewind(file)
        for number in range(1, header.row + 1):
            _rows(file.readline(), file, separator, number)
        first = header.row + 1
        while piece := file.read(CHUNK_CHARACTERS):
            piece += "" if piece.endswith("\n") else next(text.lines(file), "")
            if columns := _regular_columns(piece, separator, len(header.names)):
                frame = header.frame(columns, first + np.arange(len(columns[0])))
            else:
                frame = _uneven_frame(_rows(piece, file, separator, first), header, needed)
            yield frame
            first += len(frame)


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
    read = pyarrow.csv.ReadOptions(column_names=names)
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
    reader = parse(itertools.chain(lines, text.lines(file)), strict=True)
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


def _uneven_frame(rows: dict[int, Row], header: Header, needed: int) -> pd.DataFrame:
    """Returns rows of any widths as a frame, and refuses one with fewer cells than `needed`."""
    source = header.origin.source
    width = max(len(header.names), *map(len, rows.values()))
    limits.OMITTED.check(sum(width - len(row) for row in rows.values()), source)
    for number, row in rows.items():
        if len(row) >= needed:
            continue
        if row and row[0].startswith("```"):
            raise InputError(f"{source} has a Markdown fence (```). Delete those lines.")
        if re.search(r"[^\s\x1a]", "".join(row)):
            raise InputError(
                f"{source}, row {number}: {len(row)} of the header's "
                f"{sum(map(bool, header.names))} cells are here. Give every row a separator for "
                "each column, blank or not."
            )
        rows[number] = ()  # It may hold the mark that ends an old DOS file.
    return header.frame_of_rows(rows)
