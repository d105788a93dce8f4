"""CSV and TSV. Arrow parses the cells, after a check that no unclosed quote swallows rows."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, limits, numbers
from confdiff_jax.tables.columns import listed
from confdiff_jax.tables.formats import Block, text
from confdiff_jax.tables.formats.grid import TOP_ROWS, Header
from confdiff_jax.tables.options import Options

_INSIDE_QUOTES = '(?:[^"]++|"")*+'


def blocks(path: Path, options: Options) -> Iterator[Block]:
    file, notices = text.opened(path, options.encoding)
    with file:
        declared = _rewind(file)
        start = "".join(itertools.islice(_lines(file), TOP_ROWS))
        if len(re.findall(r"[\x00-\x08\x0e-\x1a]", start[:4096])) > 2 + len(start[:4096]) / 25:
            raise InputError(f"{path} is not CSV, TSV, xlsx, Parquet, JSON or .npy.")
        separator = declared or _separator(start)
        top = _as_lists(_with_whole_cells(start, file, separator, 1), separator, path)
        header = Header.find(top, str(path))
        needed = _cells_needed(header, top[header.last_row :])
        notices += _omissions(header, top[header.last_row :], needed)
        decimal = numbers.UNKNOWN if separator == ";" else None
        _rewind(file)
        first = 1
        while piece := file.read(text.BLOCK_CHARACTERS):
            piece += "" if piece.endswith("\n") else next(_lines(file), "")
            piece = _with_whole_cells(piece, file, separator, first)
            groups = _by_width(piece, separator, len(header.names), path)
            block = _block([(first + rows, group) for rows, group in groups], header, needed)
            yield dataclasses.replace(block, notices=notices + block.notices, decimal=decimal)
            first += sum(len(rows) for rows, _ in groups)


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


def _quoted(separator: str) -> re.Pattern[str]:
    """Returns a pattern for a quoted cell.

    Group 1 is its text. Group 2 is what follows the closing quote, or None if it is never closed.
    """
    return re.compile(rf'(?<![^{separator}\n]) *+"({_INSIDE_QUOTES})(?:"([^{separator}\n]*))?')


def _separator(start: str) -> str:
    """Returns the separator that splits the most rows into the same number of cells."""

    def agreement(separator: str) -> tuple[float, int]:
        rows = _quoted(separator).sub("x", start).split("\n")
        counts = [row.count(separator) for row in rows if row]
        split = collections.Counter(filter(None, counts))
        return max(((n / len(counts), count) for count, n in split.items()), default=(0, 0))

    best = max("\t;,|", key=agreement)
    return best if agreement(best)[0] >= 1 / 3 else ","


def _with_whole_cells(piece: str, file: TextIO, separator: str, first: int) -> str:
    """Returns the piece, extended from the file if it ends inside a quoted cell.

    It refuses a quote that is never closed. `first` is the number of the piece's first row.
    """
    cell = f'(([^"{separator}\\n ]| +[^"{separator}\\n ])[^{separator}\\n]*| *|"([^"]|"")*")'
    regular = f"^{cell}([{separator}\\n]{cell})*$"
    if '"' not in piece or pc.match_substring_regex(pa.scalar(piece), regular).as_py():
        return piece
    quoted, kept, done = _quoted(separator), [], 0
    while found := quoted.search(piece, done):
        before = piece[done : found.start()]
        first += before.count("\n")
        kept.append(before)
        if found[2] is None and (rest := _rest_of_cell(file, len(found[1]), first)):
            piece, done = piece[found.start() :] + rest, 0
            continue
        # A cell such as `"Hi" she said` is harmless if its quotes are on one line.
        if found[2] is None or (found[2].strip() and "\n" in found[1]):
            raise InputError(
                f'{file.name}, row {first}: a quote (") opens and is not closed. '
                'Inside quoted text, write a quote as "".'
            )
        kept.append(found[0].lstrip(" "))
        done = found.end()
    return "".join([*kept, piece[done:]])


def _rest_of_cell(file: TextIO, size: int, row: int) -> str:
    lines = []
    for line in _lines(file):
        lines.append(line)
        size += len(line)
        limits.CELL.check(size, f"{file.name}, row {row},")
        if not re.fullmatch(_INSIDE_QUOTES, line):
            break
    return "".join(lines)


def _by_width(
    piece: str, separator: str, width: int, path: Path
) -> list[tuple[np.ndarray, list[pa.Array]]]:
    """Parses a piece into groups of rows that have the same number of cells.

    Returns each group's row positions and its columns. Arrow takes only one width at a time.
    """
    limits.COLUMNS.check(width, path)
    others: dict[int, dict[int, str]] = collections.defaultdict(dict)

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    data, names = piece.encode(), [str(i) for i in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, cells.TEXT),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    aside = [position for rows in others.values() for position in rows]
    groups = [
        (
            np.delete(np.arange(len(table) + len(aside)), aside),
            [c.combine_chunks() for c in table.columns],
        )
    ]
    for count, rows in others.items():
        ((_, columns),) = _by_width("\n".join(rows.values()) + "\n", separator, count, path)
        groups.append((np.array(list(rows)), columns))
    return groups


def _as_lists(piece: str, separator: str, path: Path) -> list[list[str]]:
    rows: dict[int, list[str]] = {}
    for positions, columns in _by_width(piece or "\n", separator, 1, path):
        texts = zip(*(column.fill_null("").to_pylist() for column in columns), strict=True)
        rows |= dict(zip(positions, map(list, texts), strict=True))
    return [rows[position] for position in range(len(rows))]


def _cells_needed(header: Header, top: list[list[str]]) -> int:
    """Returns the fewest cells that a row may have.

    A row may omit trailing columns that are mostly blank. A shorter one has probably lost a cell.
    """
    named = max(number for number, name in enumerate(header.names, 1) if name)
    ends = sorted(max((n for n, c in enumerate(row, 1) if c.strip()), default=0) for row in top)
    ends = [end for end in ends if end]
    return min(named, ends[len(ends) // 2]) if ends else named


def _omissions(header: Header, top: list[list[str]], needed: int) -> tuple[str, ...]:
    """Returns a notice that names the trailing columns which some rows omit, if there are any."""
    shortest = min((len(row) for row in top if len(row) >= needed), default=len(header.names))
    omitted = [name for name in header.names[shortest:] if name]
    return (
        (f"{header.source}: rows stop before {listed(omitted)}, read as blank.",) if omitted else ()
    )


def _block(groups: list[tuple[np.ndarray, list[pa.Array]]], header: Header, needed: int) -> Block:
    """Returns the rows below the header as one block, in their original order."""
    omitted = (len(rows) * max(0, len(header.names) - len(columns)) for rows, columns in groups)
    limits.OMITTED.check(sum(omitted), header.source)
    parts = []
    for rows, columns in groups:
        above = np.searchsorted(rows, header.last_row, side="right")
        rows, columns = rows[above:], [column[above:] for column in columns]
        if len(columns) < needed:
            filled = [cells.mask(pc.match_substring_regex(c, r"[^\s\x1a]")) for c in columns]
            if pc.starts_with(columns[0], "```").true_count:
                raise InputError(f"{header.source} has a Markdown fence (```). Delete those lines.")
            if np.any(filled):
                raise InputError(
                    f"{header.source}, row {rows[np.any(filled, axis=0).argmax()]}: {len(columns)} "
                    f"of the header's {sum(map(bool, header.names))} cells are here. Give every "
                    "row a separator for each column, blank or not."
                )
        elif len(rows):
            parts.append(header.block(columns, rows))
    if len(parts) <= 1:
        return parts[0] if parts else Block({}, np.arange(0))
    rows = np.concatenate([part.rows for part in parts])
    order = np.argsort(rows)
    named = {
        n: pa.concat_arrays([p.columns[n] for p in parts]).take(order) for n in parts[0].columns
    }
    return dataclasses.replace(parts[0], columns=named, rows=rows[order])
