"""Inferring a column's kind, such as number, category, date or text."""

import functools
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.analysis.encoders import kinds
from confdiff_jax.analysis.encoders.kinds import Kind, Skipped
from confdiff_jax.analysis.encoders.pixels import Picture
from confdiff_jax.analysis.encoders.scaling import sample
from confdiff_jax.analysis.tables import cells, dates, media, numbers, pictures, roles, vectors
from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.analysis.tables.distinct import distinct_rows

KINDS: dict[str, Callable[[pd.Series], Kind]] = {
    "number": kinds.Number.fit,
    "category": kinds.Category.fit,
    "boolean": kinds.Boolean.fit,
    "date": kinds.Date.fit,
    "date-dmy": functools.partial(kinds.Date.fit, order="dmy"),
    "date-mdy": functools.partial(kinds.Date.fit, order="mdy"),
    "text": kinds.Text.fit,
    "embedding": kinds.Embedding.fit,
    "picture": Picture.fit,
}

_SAMPLE = 2000
_ENOUGH_TO_CALL_UNIQUE = 20


def infer(column: pd.Series, identity: np.ndarray | None = None) -> Kind:
    """Returns the column's inferred kind, fitted to it.

    `identity` numbers the items, where one has a row for each context. An id then repeats and looks
    like a category, so it is checked again with one row for each item.
    """
    feature = _infer(column)
    if identity is not None and isinstance(feature, kinds.Category):
        first = distinct_rows([identity, column], len(column))[1]
        is_constant_per_item = len(first) == len(np.unique(identity))
        if is_constant_per_item and isinstance(per_item := _infer(column.iloc[first]), Skipped):
            return per_item
    return feature


def _infer(column: pd.Series) -> Kind:
    """Fits the kind that most values have.

    A stray word among numbers is then reported as an error, and does not make the column a
    category.
    """
    name, values = key(column.name), cells.arrow(column)
    if roles.is_id_or_row_number(column.name):
        return Skipped("ids and row numbers are not features")
    if values.null_count == len(values):
        return Skipped("it is blank")
    if pictures.holds_pictures(column):
        is_constant = not values.null_count and _is_constant(values)
        return Skipped("it is the same for every item") if is_constant else Picture.fit(column)
    if pictures.names_pictures(column) and len(values.unique()) > len(values) / 2:
        return Skipped(f"its pictures are not there. {pictures.why_not_found(column)}")
    if media.holds_media(column):
        return Skipped("sound and video have no encoder")
    if cells.is_number_list(values.type):
        return kinds.Embedding.fit(column)
    if pa.types.is_duration(values.type) or pa.types.is_decimal(values.type):
        return kinds.Number.fit(column)
    is_typed = cells.is_number(values.type) or pa.types.is_boolean(values.type)
    is_date = cells.is_date(values.type)
    if not (is_typed or is_date):
        values = cells.text(column)
    if values.null_count in (0, len(values)) and _is_constant(values):
        return Skipped("it is the same for every item")
    if roles.IDENTIFIER.fullmatch(name):
        recurs = len(values.unique()) <= 0.9 * (len(values) - values.null_count)
        return kinds.Category.fit(column) if recurs else Skipped("it is an identifier")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return kinds.Category.fit(column)
    if _holds_date_serials(column):
        return kinds.Date.fit(column)
    if is_typed or is_date:
        typed = "date" if is_date else "number" if cells.is_number(values.type) else "boolean"
        return KINDS[typed](column)
    kind = _kind_of_text(values)
    return KINDS[kind](column) if kind else Skipped("nearly every value is new, like an identifier")


def _holds_date_serials(column: pd.Series) -> bool:
    """Returns whether a column has dates as a spreadsheet's counts of days, such as 45322."""
    if not {"date", "datetime", "timestamp", "dob"} & set(roles.words(column.name)):
        return False
    texts = cells.text(column.iloc[sample(len(column), _SAMPLE)]).drop_null().to_pylist()
    return bool(texts) and all(map(dates.SERIAL.fullmatch, texts))


def _is_constant(values: pa.Array) -> bool:
    return all(len(some.unique()) == 1 for some in (values[:100], values))


def _kind_of_text(values: pa.Array) -> str | None:
    """Returns the name of the kind that a column of text holds, or None for an identifier."""
    filled = cells.without_missing_words(values).drop_null()
    if not len(filled):
        return "category"
    some = filled.take(np.arange(len(filled))[sample(len(filled), _SAMPLE)])
    texts = some.to_pylist()

    def most(test: Callable[[str], object]) -> bool:
        return sum(bool(test(text)) for text in texts) > len(texts) / 2

    if {text.lower() for text in filled.unique()[:100].to_pylist()} <= cells.TRUTHS.keys():
        return "boolean"
    if most(re.compile(vectors.SHAPE).match):
        return "embedding"
    has_a_date = any(map(dates.is_date, texts))
    if has_a_date and most(lambda text: dates.is_date(text) or dates.SERIAL.fullmatch(text)):
        return "date"
    if most(numbers.readings) and not _are_codes(filled):
        return "number"
    distinct = len(filled.unique())
    words = np.mean([len(kinds.WORD.findall(t)) if _has_words(t) else 1 for t in texts])
    if (words >= 2 and distinct > len(filled) / 2) or (words >= 4 and distinct > 20):
        return "text"
    is_unique = distinct >= _ENOUGH_TO_CALL_UNIQUE and distinct > 0.9 * len(filled)
    return None if is_unique else "category"


def _are_codes(values: pa.Array) -> bool:
    """Returns whether digits are codes, like the postcode `02134`, and not numbers like `08`."""
    values = values.unique()
    is_often_padded = pc.match_substring_regex(values, r"^0\d\d$").true_count > len(values) / 4
    long = values.filter(pc.greater(pc.binary_length(values), 2 if is_often_padded else 3))
    return numbers.is_code(long) and not pc.match_substring_regex(values, r"\d[.,]\d").true_count


def _has_words(text: str) -> bool:
    """Returns whether text is a phrase, and not a code such as `AB-12-7`."""
    return " " in text or not text.isascii()
