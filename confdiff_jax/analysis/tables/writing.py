"""Writing a table in the format that its file name asks for, atomically."""

import itertools
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.files import atomic_path, check_file_or_absent
from confdiff_jax.analysis.tables import cells, formulas, limits
from confdiff_jax.analysis.tables.columns import quote

SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_table(
    frames: pd.DataFrame | Iterable[pd.DataFrame], path: Path | None, *, bom: bool = False
) -> None:
    """Writes a frame, or chunks with the same columns. With no path, CSV goes to stdout.

    `bom` marks CSV and TSV as UTF-8, which Excel needs to show accents.
    """
    chunks = [frames] if isinstance(frames, pd.DataFrame) else frames
    tables = (pa.table({str(name): cells.arrow(c[name]) for name in c.columns}) for c in chunks)
    if path is None:
        _delimited(tables, sys.stdout, ",")
        sys.stdout.flush()  # A full disk or a closed pipe must show before the command ends.
        return
    check_destination(path)
    suffix = path.suffix.lower()
    with atomic_path(path) as partial:
        if suffix in _WRITERS:
            _WRITERS[suffix](tables, partial)
        else:
            with partial.open("w", encoding="utf-8-sig" if bom else "utf-8", newline="") as file:
                _delimited(tables, file, SEPARATORS[suffix])


def check_destination(path: Path) -> None:
    """Refuses a name that no table can be written to."""
    if path.suffix.lower() not in (*SEPARATORS, *_WRITERS):
        raise InputError(f"{path} must end in .csv, .tsv, .xlsx, .parquet or .jsonl.")
    check_file_or_absent(path)


def xlsx_cell(sheet: Any, value: Any) -> Any:
    """Returns an xlsx cell, typed so that text is never taken as a number or a formula."""
    from openpyxl.cell.cell import WriteOnlyCell

    # Excel keeps 15 digits, and has no infinity.
    if (isinstance(value, int) and abs(value) >= 1e15) or value in (math.inf, -math.inf):
        value = str(value)
    if not isinstance(value, str):
        return WriteOnlyCell(sheet, value)
    limits.XLSX_TEXT.check(len(value), quote(value))
    if _NOT_XML.search(value):
        raise InputError(f"xlsx cannot hold the control character in {quote(value)}. Use CSV.")
    text = WriteOnlyCell(sheet, re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", value))
    text.data_type, text.number_format = "s", "@"  # text, even after someone edits it
    return text


def for_spreadsheet(table: pa.Table, *, typed: bool) -> pa.Table:
    """Returns the table with only numbers, booleans, and text that cannot run as a formula."""

    def safe(values: pa.Array) -> pa.Array:
        if cells.is_number(values.type) or pa.types.is_boolean(values.type):
            return values
        text = values if cells.is_text(values.type) else cells.as_text(values)
        return formulas.guard(text, typed=typed)

    names = safe(pa.array(table.column_names)).to_pylist()
    return pa.table([safe(column.combine_chunks()) for column in table.columns], names=names)


def _delimited(tables: Iterator[pa.Table], file: TextIO, separator: str) -> None:
    for number, table in enumerate(tables):
        safe = for_spreadsheet(table, typed=False)
        if number == 0:
            file.write(_lines([pa.array([name]) for name in safe.column_names], separator))
        file.write(_lines([column.combine_chunks() for column in safe.columns], separator))


def _lines(columns: list[pa.Array], separator: str) -> str:
    """Returns the rows as CSV text, with quotes only where they are needed.

    Arrow's writer would quote all text, and pandas' would not quote a lone carriage return.
    """
    needs_quotes = f'["{separator}\r\n]' + ("|^$" if len(columns) == 1 else "")
    texts = []
    for column in columns:
        text = column.cast(cells.TEXT).fill_null("")
        if (quoted := pc.match_substring_regex(text, needs_quotes)).true_count:
            doubled = pc.replace_substring(text, '"', '""')
            text = pc.if_else(
                quoted,
                pc.replace_substring_regex(doubled, "(?s)^(.*)$", r'"\1"', max_replacements=1),
                text,
            )
        texts.append(text)
    rows = pc.binary_join_element_wise(*texts, pa.scalar(separator, cells.TEXT))
    return "\n".join([*rows.to_pylist(), ""])


def _xlsx(tables: Iterator[pa.Table], path: Path) -> None:
    import openpyxl  # It is slow to load, and most outputs are CSV.

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"

    rows = 1
    try:
        for number, table in enumerate(tables):
            rows += len(table)
            limits.XLSX_ROWS.check(rows, "The output")
            limits.XLSX_COLUMNS.check(table.num_columns, "The output")
            safe = for_spreadsheet(table, typed=True)
            body = zip(*(column.to_pylist() for column in safe.columns), strict=True)
            for row in itertools.chain([safe.column_names] if number == 0 else [], body):
                sheet.append([xlsx_cell(sheet, value) for value in row])
    finally:
        book.save(path)  # Also on failure: only saving removes openpyxl's temporary file.


def _parquet(tables: Iterator[pa.Table], path: Path) -> None:
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _jsonl(tables: Iterator[pa.Table], path: Path) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=cells.spell).encode
    with path.open("w", encoding="utf-8", newline="") as file:
        for table in tables:
            for record in table.to_pylist():
                try:
                    file.write(encode(record) + "\n")
                except ValueError:
                    file.write(encode(_finite(record)) + "\n")


def _finite(value: Any) -> Any:
    """Returns the value with NaN as null and infinity as text, since JSON has neither."""
    if isinstance(value, dict):
        return {name: _finite(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return cells.spell(value) if isinstance(value, float) and not math.isfinite(value) else value


_WRITERS = {".xlsx": _xlsx, ".parquet": _parquet, ".jsonl": _jsonl, ".ndjson": _jsonl}
