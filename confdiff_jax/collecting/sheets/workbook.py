"""The judges' sheet as xlsx: thumbnails, wrapped text, the scale in words and a drop-down.

It stays a plain table with its names in the first row, so that any program can fill it in.
"""

import functools
import io
import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.drawing.image import Image
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.utils.units import pixels_to_EMU, pixels_to_points
from openpyxl.worksheet.datavalidation import DataValidation

from confdiff_jax._support.files import atomic_path
from confdiff_jax.analysis.tables import cells, limits, pictures, roles
from confdiff_jax.analysis.tables.writing import for_spreadsheet, xlsx_cell
from confdiff_jax.judgments import AnswerKind

ANSWER = "diff"
SCALES: dict[AnswerKind, dict[str, str]] = {
    "amounts": {
        "-3": "a, much more",
        "-2": "a, more",
        "-1": "a, slightly more",
        "0": "about the same",
        "1": "b, slightly more",
        "2": "b, more",
        "3": "b, much more",
    },
    "picks": {"a": "the first", "tie": "about the same", "b": "the second"},
}
"""What a judge may enter, and what that means."""

_THUMBNAIL, _MARGIN = 200, 4  # in pixels
_PICTURE_WIDTH, _ANSWER_WIDTH, _QUESTION_WIDTH, _WIDE, _WIDEST = 30, 22, 24, 55, 110  # characters
_LINE, _TALLEST = 15, 409  # in points
_WRAPPED = Alignment("left", "top", wrap_text=True)
_ANSWER_STYLE = {
    "fill": PatternFill("solid", fgColor="FFF4DD"),
    "border": Border(bottom=Side("thin", color="B9C0CB")),
    "alignment": Alignment(horizontal="center", vertical="center"),
}
_UNSEEN_STYLE = {"number_format": ";;;"}  # A path such as ripe/1.jpg would give the answer away.
_HEADER_STYLE = {
    "font": Font("Calibri", 11, bold=True),
    "fill": PatternFill("solid", fgColor="EAF3FA"),
    "alignment": Alignment(wrap_text=True, vertical="bottom"),
}


def write_workbook(
    table: pa.Table,
    path: Path,
    shown: Mapping[str, pd.Series],
    answers: AnswerKind,
    folded: Collection[str],
) -> None:
    """Writes the pairs as xlsx, with the `folded` columns out of sight.

    `shown` maps a column's name to the pictures to draw over it.
    """
    limits.XLSX_ROWS.check(len(table) + 1, "The sheet")
    limits.XLSX_COLUMNS.check(table.num_columns, "The sheet")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
    sheet.sheet_properties.pageSetUpPr.fitToPage = True  # On paper, a pair stays on one page.
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    for number, name in enumerate(table.column_names, 1):
        sheet.column_dimensions[get_column_letter(number)].hidden = name in folded
    scale = [f"{entry}:  {words}" for entry, words in SCALES[answers].items()]
    with atomic_path(path) as partial:
        try:
            _add_thumbnails(sheet, table.column_names, shown)
            _add_drop_down(sheet, table, answers)
            _add_rows(sheet, table, shown, scale)
        finally:
            book.save(partial)  # Also on failure: only saving removes openpyxl's temporary file.


def _add_rows(
    sheet: Any, table: pa.Table, shown: Mapping[str, pd.Series], scale: list[str]
) -> None:
    """Writes the header and the rows, with widths and heights that fit their content."""

    def cell(value: object, style: Mapping[str, Any]) -> Any:
        styled = xlsx_cell(sheet, value)
        for name, setting in style.items():
            setattr(styled, name, setting)
        return styled

    names, safe = table.column_names, for_spreadsheet(table, typed=True)
    widths = [_PICTURE_WIDTH if name in shown else _width(name, table[name]) for name in names]
    for number, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(number)].width = width

    header = [cell(name, _HEADER_STYLE) for name in safe.column_names]
    # A number format displays the scale in the header, while the cell's value stays the plain name.
    header[names.index(ANSWER)].number_format = '@"\n' + "\n".join(scale) + '"'
    sheet.row_dimensions[1].height = _LINE * (1.5 + len(scale))
    sheet.append(header)

    special = {ANSWER: _ANSWER_STYLE} | dict.fromkeys(shown, _UNSEEN_STYLE)
    styles = [special.get(name, {"alignment": _WRAPPED}) for name in names]
    wrapped = [place for place, name in enumerate(names) if name not in shown]
    lowest = pixels_to_points(_THUMBNAIL + 2 * _MARGIN) if shown else 0
    body = zip(*(column.to_pylist() for column in safe.columns), strict=True)
    for number, row in enumerate(body, 2):
        # LibreOffice does not fit a row to its text on opening a file.
        lines = max(_lines(row[place], widths[place]) for place in wrapped)
        sheet.row_dimensions[number].height = min(max(lowest, _LINE * lines), _TALLEST)
        sheet.append([cell(value, style) for value, style in zip(row, styles, strict=True)])


def _lines(value: object, width: int) -> int:
    """Returns a generous estimate of how many lines a cell wraps to.

    Characters of three bytes in UTF-8, such as Chinese ones, count as twice as wide.
    """
    if not isinstance(value, str):
        return 1
    lengths = ((len(line) + len(line.encode())) / 2 for line in value.split("\n"))
    return sum(1 if length < width else math.ceil(1.1 * length / width) for length in lengths)


def _width(name: str, values: pa.ChunkedArray) -> int:
    if name in (ANSWER, roles.ASKED):
        return _ANSWER_WIDTH if name == ANSWER else _QUESTION_WIDTH
    longest = pc.max(pc.utf8_length(cells.as_text(values[:1000].combine_chunks()))).as_py() or 0
    # A row's height has a limit, so only a wider column can show a very long text.
    return min(max(longest, len(name), 8) + 2, _WIDEST, max(_WIDE, longest // 22))


def _add_drop_down(sheet: Any, table: pa.Table, answers: AnswerKind) -> None:
    scale = SCALES[answers]
    letter = get_column_letter(1 + table.column_names.index(ANSWER))
    drop_down = DataValidation(
        type="list",
        formula1=f'"{",".join(scale)}"',
        sqref=f"{letter}2:{letter}{len(table) + 1}",
        allow_blank=True,
        showInputMessage=True,
        prompt="; ".join(f"{entry} = {words}" for entry, words in scale.items()),
        showErrorMessage=True,
        errorStyle="warning",  # A judge may have been told to use another scale.
        error=f"The usual answers are {', '.join(scale)}.",
    )
    sheet.data_validations.append(drop_down)


def _add_thumbnails(sheet: Any, names: list[str], shown: Mapping[str, pd.Series]) -> None:
    """Anchors each thumbnail in its cell, so that it follows its row in a sort or a filter."""
    for name, column in shown.items():
        for position in range(len(column)):
            image = Image(io.BytesIO(pictures.thumbnail(column, position, _THUMBNAIL)))
            corner = functools.partial(AnchorMarker, col=names.index(name), row=position + 1)
            left, right, bottom = (
                pixels_to_EMU(_MARGIN + pixels) for pixels in (0, image.width, image.height)
            )
            image.anchor = TwoCellAnchor(
                "oneCell", corner(colOff=left, rowOff=left), corner(colOff=right, rowOff=bottom)
            )
            sheet.add_image(image)
