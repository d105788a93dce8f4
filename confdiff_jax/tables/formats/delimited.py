"""CSV and TSV. Arrow parses the well-formed pieces of a file, and `csv` the others."""

import collections
import contextlib
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, limits, numbers
from confdiff_jax.tables.formats import Block, text
from confdiff_jax.tables.formats.grid import TOP_ROWS, Header
from confdiff_jax.tables.options import Options


def blocks(path: Path, options: Options) -> Iterator[Block]:
    encoding, notices = text.encoding_of(path, options.encoding)
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE.most))
    with path.open(encoding=encoding) as file:
        separator = _separator(file)
        top = itertools.islice(_records(_from_start(file), separator, str(path), 1), TOP_ROWS)
        header = Header.find(list(top), str(path))
        lines = _from_start(file)
        for _ in range(header.row):
            next(_records(lines, separator, str(path), 1))
        decimal = numbers.UNKNOWN if separator == ";" else None
        row = header.row + 1
        for piece in itertools.chain(text.pieces(file), [""]):
            block = _fast(piece, separator, header, row) or _slow(
                piece, file, separator, header, row
            )
            yield dataclasses.replace(block, notices=notices + block.notices, decimal=decimal)
            row += len(block.rows)


def _declared(file: TextIO) -> str | None:
    """Returns the separator in Excel's `sep=;` line, which is not a row, and goes past it."""
    file.seek(0)
    if declared := re.fullmatch(r'"?sep=([,;|\t:])"?[,;\t]*\n', file.readline(100), re.IGNORECASE):
        return declared[1]
    file.seek(0)
    return None


def _from_start(file: TextIO) -> Iterator[str]:
    _declared(file)
    return text.lines(file)


def _separator(file: TextIO) -> str:
    """Returns the separator that splits the most rows alike."""
    if declared := _declared(file):
        return declared
    top = list(itertools.islice(text.lines(file), TOP_ROWS))

    def agreement(separator: str) -> tuple[float, int]:
        rows = csv.reader(top, delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in rows if row]
        split = collections.Counter(width for width in widths if width > 1)
        return max(((n / len(widths), width) for width, n in split.items()), default=(0, 0))

    best = max("\t;,|", key=agreement)
    return best if agreement(best)[0] >= 1 / 3 else ","


def _records(lines: Iterator[str], separator: str, source: str, first: int) -> Iterator[list[str]]:
    for row, line in enumerate(lines, first):
        reader = csv.reader(
            itertools.chain([line], lines), delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            yield next(reader)
        except csv.Error as error:
            if reader.line_num > 1 or line.count('"') % 2:
                raise InputError(
                    f'{source}, row {row}: a quote (") opens and is not closed. '
                    'Inside quoted text, write a quote as "".'
                ) from error
            # Text that only starts with a quotation swallows no other row.
            yield next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _fast(piece: str, separator: str, header: Header, first: int) -> Block | None:
    # Arrow would let an unclosed quote swallow rows, so it only gets regular quoting.
    if '"' in piece:
        field = f'([^"{separator}\\n]*|"([^"]|"")*")'
        regular = f"^{field}([{separator}\\n]{field})*$"
        if not pc.match_substring_regex(pa.scalar(piece), regular).as_py():
            return None
    data = piece.encode()
    names = [str(i) for i in range(len(header.names))]
    with contextlib.suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, cells.TEXT),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return header.block([column.combine_chunks() for column in table.columns], first)
    return None


def _slow(piece: str, file: TextIO, separator: str, header: Header, first: int) -> Block:
    """Parses a piece, and as much more of the file as its last row's quoted text takes."""
    width = max(number for number, name in enumerate(header.names, 1) if name)
    buffer = io.StringIO(piece)
    records = _records(itertools.chain(buffer, text.lines(file)), separator, header.source, first)
    rows: list[list[str]] = []
    while buffer.tell() < len(piece):
        values = next(records)
        if len(values) < width and any(value.strip("\x1a \t") for value in values):
            raise InputError(
                f"{header.source}, row {first + len(rows)}: {len(values)} of the header's {width} "
                "cells are here. Give every row a separator for each column, blank or not."
            )
        rows.append(values if len(values) >= width else [])
    return header.block_of_rows(rows, first)
