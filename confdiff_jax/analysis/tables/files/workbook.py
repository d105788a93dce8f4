"""xlsx. Every cell is read as text, so that it is parsed as the same cell in a CSV would be."""

import contextlib
import decimal
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.utils.escape import unescape

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, limits
from confdiff_jax.analysis.tables.columns import key, listed, quote
from confdiff_jax.analysis.tables.files import typed
from confdiff_jax.analysis.tables.files.grid import TOP_ROWS, Header
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.origins import Origin

# Each filled cell allows this many blank ones, before they count toward the limit.
_BLANKS_A_CELL = 500
_ESCAPE = re.compile(r"_x00(?:[01][0-9A-F]|5F)_", re.IGNORECASE)  # a control character, or _


def read(path: Path, options: Options, notices: list[str]) -> Iterator[pd.DataFrame]:
    with zipfile.ZipFile(path) as archive:
        limits.XLSX_BYTES.check(sum(part.file_size for part in archive.infolist()), path)
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{path} is a zip archive, but not xlsx. Save it as xlsx or CSV.")
    with _open(path, results=False) as book:
        title = _choose(path, book, options.sheet)
        rows = _texts(path, book, title)
        top = list(itertools.islice(rows, TOP_ROWS))
        if len(book.worksheets) > 1:
            notices.append(f"{path}: read the sheet {quote(title)}.")
        header = Header.find([row for _, row in top], Origin(str(path)), options, notices)
        body = ((n, row) for n, row in itertools.chain(top, rows) if row and n > header.row)
        # A short first chunk, so that a look at the top of a large workbook is quick.
        size = TOP_ROWS
        while batch := dict(itertools.islice(body, size)):
            yield header.frame_of_rows(batch)
            size = max(1, typed.CHUNK_CELLS // len(header.names))


@contextlib.contextmanager
def _open(path: Path, *, results: bool) -> Iterator[openpyxl.Workbook]:
    with path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles that it drops.
            book = openpyxl.load_workbook(file, read_only=True, data_only=results)
        yield book


def _cells(book: openpyxl.Workbook, title: str) -> Iterator[tuple[Any, ...]]:
    book[title].reset_dimensions()  # Some programs state too few rows.
    return book[title].iter_rows()


def _choose(path: Path, book: openpyxl.Workbook, wanted: str | None) -> str:
    """Returns the title of the wanted sheet, or else of the only sheet with a table.

    A sheet with a single column is taken as notes, unless no sheet is wider.
    """
    if named := [s.title for s in book.worksheets if wanted and key(s.title) == key(wanted)]:
        return named[0]

    def width(title: str) -> int:
        top = itertools.islice(_cells(book, title), TOP_ROWS)
        return max((sum(cell.value is not None for cell in row) for row in top), default=0)

    widths = {s.title: width(s.title) for s in book.worksheets if s.sheet_state == "visible"}
    tables = [t for t, n in widths.items() if n > 1] or [t for t, n in widths.items() if n]
    if len(tables) > 1:
        advice = "Choose one with --sheet, and that of any --items with --items-sheet."
        raise InputError(f"{path} has the sheets {listed(tables)}. {advice}")
    return tables[0] if tables else book.worksheets[0].title


def _texts(path: Path, book: openpyxl.Workbook, title: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each row's number, and its cells up to the last filled one, as text.

    It refuses a sheet so empty that its blanks would take minutes.
    """
    blanks = width = 0
    with contextlib.ExitStack() as stack:
        results = None  # openpyxl gives formulas or their results, so results need a second reader.
        for number, row in enumerate(_cells(book, title), 1):
            limits.XLSX_ROWS.check(number, path)
            if formulas := [cell for cell in row if cell.data_type == "f"]:
                if results is None:
                    computed = stack.enter_context(_open(path, results=True))
                    results = enumerate(_cells(computed, title), 1)
                row = next(values for at, values in results if at == number)
            for formula in formulas:
                result = row[formula.column - 1]
                if result.value is None and result.data_type != "str":
                    raise InputError(
                        f"{path}, row {number}, column {formula.column_letter}: the formula has "
                        "no stored result. Open the file in a spreadsheet program and save it."
                    )
            texts = {place: _text(c) for place, c in enumerate(row) if c.value is not None}
            texts = {place: text for place, text in texts.items() if text.strip()}
            end = max(texts, default=-1) + 1
            width = max(width, end)
            # openpyxl pads a row up to its last cell, and a frame pads it to the widest row.
            if texts or len(row) > _BLANKS_A_CELL:
                blanks += max(len(row), width) - _BLANKS_A_CELL * len(texts)
                limits.XLSX_BLANKS.check(blanks, path)
            yield number, [texts.get(place, "") for place in range(end)]


def _text(cell: Any) -> str:
    """Returns a cell as text, keeping the two formats that change its meaning: 40% and 007."""
    if isinstance(cell.value, str):
        text = _ESCAPE.sub(lambda found: unescape(found[0]), cell.value)
        return re.sub("\r\n?", "\n", text)  # as in a text file
    if type(cell.value) in (int, float):
        shown = cell.number_format
        if "%" in shown and '"%' not in shown and "\\%" not in shown:
            return f"{cells.spell(float(decimal.Decimal(str(cell.value)) * 100))}%"
        if set(shown) == {"0"} and isinstance(cell.value, int):
            return str(cell.value).zfill(len(shown))
    return cells.spell(cell.value) or ""
