"""Parsing dates in the many forms that people and spreadsheets write them."""

import datetime
import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.analysis.tables import cells
from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.analysis.tables.origins import refuse

_TIME = r"((?:[T ,]+\d{1,2}:\d\d.*)?)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([/.-])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")
_CLEAR = re.compile(
    rf"(?:\d{{4}}[/.-]\d\d?[/.-]\d\d?|\d{{4}}-(?:0\d|1[012])|{_DAY}[ -]{_MONTH}[ ,-]+\d\d(?:\d\d)?"
    rf"|{_MONTH}(?: {_DAY},?)? \d{{4}}){_TIME}",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(rf"({_DAY}[ -]{_MONTH}[ ,-]+)(\d\d){_TIME}", re.IGNORECASE)
SERIAL = re.compile(r"[1-7]\d{4}(?:[.,]\d+)?")  # a spreadsheet's count of days: 1927 to 2119
_BIRTH = re.compile(r"birth|(^|_)(dob|born)(_|$)")
_LAST_SHORT_YEAR = 2049  # as in spreadsheets


def is_date(text: str) -> bool:
    """Returns whether text has the shape of a date."""
    return bool(_YEAR_LAST.fullmatch(text) or _CLEAR.fullmatch(text))


def order_shown(column: pd.Series) -> str:
    """Returns "dmy" or "mdy" if a date such as 31/01/2024 shows the order, and otherwise ""."""
    if pa.types.is_temporal(cells.arrow(column).type):
        return ""
    for text in cells.text(column).drop_null().unique().to_pylist():
        if parts := _YEAR_LAST.fullmatch(text):
            if int(parts[3]) > 12:
                return "mdy"
            if int(parts[1]) > 12:
                return "dmy"
    return ""


def parse(column: pd.Series, order: str, advice: str = "") -> np.ndarray:
    """Returns days since 1970 in UTC, with NaN where a value is missing."""
    values = cells.arrow(column)
    if cells.is_date(values.type):
        return _days(values)
    coded = cells.without_missing_words(cells.text(column)).dictionary_encode()
    latest = datetime.date.today().year if _BIRTH.search(key(column.name)) else _LAST_SHORT_YEAR
    texts = [_year_first(text, order, latest) for text in coded.dictionary.to_pylist()]
    refuse(
        column,
        cells.mask(pa.array([text is None for text in texts], pa.bool_()).take(coded.indices)),
        f"{{}} may have the day or the month first. Write dates as 2024-01-31, or fit with "
        f"--kind {column.name}=date-dmy or --kind {column.name}=date-mdy.",
    )
    distinct = np.array(texts, object)
    days = _convert(distinct, "ISO8601")
    if (are_left := np.isnan(days)).any():
        days[are_left] = _convert(distinct[are_left], "mixed")
    result = pa.array(days).take(coded.indices)
    expected = {"dmy": " with the day first", "mdy": " with the month first"}.get(order, "")
    problem = f"{{}} is not a date{expected}. {advice}".strip()
    refuse(column, cells.mask(pc.is_nan(result)), problem)
    return result.to_numpy(zero_copy_only=False)


def _full_year(short: int, latest: int) -> int:
    """Returns the last year up to `latest` that ends in these two digits."""
    return latest - (latest - short) % 100


def _year_first(text: str, order: str, latest: int) -> str | None:
    """Rewrites a date so that it is unambiguous.

    Returns "" if the text is not a date, and None if it could be two dates and no `order` is given.
    """
    if SERIAL.fullmatch(text):
        seconds = round(float(text.replace(",", ".")) * 24 * 60 * 60)
        return str(datetime.datetime(1899, 12, 30) + datetime.timedelta(seconds=seconds))
    if parts := _SHORT_YEAR.fullmatch(text):
        return f"{parts[1]}{_full_year(int(parts[2]), latest)}{parts[3]}"
    if not (parts := _YEAR_LAST.fullmatch(text)):
        return text if _CLEAR.fullmatch(text) else ""
    day, mark, month, year = int(parts[1]), parts[2], int(parts[3]), int(parts[4])
    if not order and mark != "." and day != month and max(day, month) <= 12:
        return None
    if order == "mdy" or (not order and month > 12):
        day, month = month, day
    if year < 100:
        year = _full_year(year, latest)
    return f"{year:04}-{month:02}-{day:02}{parts[5]}" if month <= 12 else ""


def _convert(texts: np.ndarray, form: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # about time zones given by name
        return _days(pa.array(pd.to_datetime(texts, format=form, utc=True, errors="coerce")))


def _days(moments: pa.Array) -> np.ndarray:
    seconds = moments.to_numpy(zero_copy_only=False).astype("datetime64[s]")
    return (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")
