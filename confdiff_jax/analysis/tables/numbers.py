"""Parsing numbers as people write them, with either decimal mark.

Most numbers show which mark they use. Only ones like `1,234` and `1.234` are ambiguous. For those
the reader decides once for each file, and keeps the mark in its `Origin`, so that all chunks
are read alike.
"""

import contextlib
import math
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, origins
from confdiff_jax.analysis.tables.origins import refuse

UNKNOWN = "?"  # As a decimal mark: `1.234` is ambiguous too. With None, its point is decimal.

_SAMPLED_CELLS = 20_000
_SYMBOLS = str.maketrans("−–‒－＋．，％\xa0\u202f\u2009’", "----+.,%   '", "$€£¥₹")
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{mark}](\d*))?(?:[eE]([+-]?\d{{1,4}}))?"
    )
    for mark, group in (".,", ",.")
}
_SIGNED = re.compile(r"\((?P<owed>.+)\)|(?P<late>.+)-|(?P<sign>[+-]?) ?(?P<rest>.+)", re.DOTALL)
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_CODE = r"^[+-]?(0\d+|\d{16,})$"  # digits that a float would not give back


def readings(text: str) -> dict[str, float]:
    """Returns {decimal mark: value}, for each mark with which the text is a valid number.

    >>> readings("−1.234,5"), readings("0.5%"), readings("1,234"), readings("many")
    ({',': -1234.5}, {'.': 0.005}, {'.': 1234.0, ',': 1.234}, {})
    """
    text = text.translate(_SYMBOLS).strip()
    signed = _SIGNED.fullmatch(text.removesuffix("%").rstrip())
    found = {}
    for mark, digits in _DIGITS.items():
        parts = signed and digits.fullmatch(signed["owed"] or signed["late"] or signed["rest"])
        if signed and parts and (parts[1] or parts[2]):
            whole = re.sub(r"\D", "", parts[1])
            power = int(parts[3] or 0) - 2 * text.endswith("%")
            found[mark] = float(f"{'-' if signed['sign'] is None else signed['sign']}"
                                f"{whole}.{parts[2] or 0}e{power}")  # fmt: skip
    return found


def _value(text: str, decimal: str | None) -> float | None:
    """Returns the text's value, NaN if it is not a number, and `None` if it is ambiguous."""
    found = readings(text)
    if len(set(found.values())) > 1:
        return found.get(decimal or ("." if "." in text else UNKNOWN))
    return next(iter(found.values()), math.nan)


def respelt(text: str, decimal: str | None) -> str:
    """Returns a plain number in a standard spelling, and any other text unchanged.

    A value then compares equal whether its file stored it as text or as a float.

    >>> respelt("+1,5", ","), respelt("1e3", None), respelt("007", None), respelt("1,500", None)
    ('1.5', '1000', '007', '1,500')
    """
    value = _value(text, decimal) if _PLAIN.fullmatch(text) and not re.match(_CODE, text) else None
    return text if value is None or math.isinf(value) else cells.spell(value) or text


def decimal_mark(columns: Iterable[pa.Array], chosen: str | None, usual: str | None) -> str | None:
    """Returns a file's decimal mark, or None if nothing shows it.

    The evidence is, in order: the other values in a column that has ambiguous ones, the `chosen`
    mark from `--decimal`, and then all the columns. The `usual` mark is that of the file's format.
    """
    texts = [values for values in columns if cells.is_text(values.type)]
    samples = [values[: 1 + _SAMPLED_CELLS // len(texts)].drop_null() for values in texts]
    unclear = rf"^\s*{cells.GROUP_OR_FRACTION}\s*$"
    ambiguous = [some for some in samples if pc.match_substring_regex(some, unclear).true_count]

    def mark_shown_by(columns: list[pa.Array]) -> str | None:
        # Text with several points is more often an IP address or a version than 1.000.000.
        written = {text for some in columns for text in some.to_pylist() if len(text) < 40}
        marked = (text for text in written if "," in text or text.count(".") == 1)
        marks = {mark for found in map(readings, marked) if len(found) == 1 for mark in found}
        return marks.pop() if len(marks) == 1 else None

    if mark := mark_shown_by(ambiguous) or chosen:
        return mark
    mark = mark_shown_by(samples)
    have_points = [pc.match_substring(some, ".") for some in ambiguous]
    if mark == "," and usual == "." and (have_points := [h for h in have_points if h.true_count]):
        # Between commas, "3,7" may be a list. Only counts would mix 950 with 1.250.
        return UNKNOWN if any(has.false_count for has in have_points) else None
    return mark or (usual if usual == UNKNOWN else None)


def plain(values: pa.Array, decimal: str | None) -> pa.Array | None:
    """The fast path: returns text as floats if Arrow can cast all of it, and otherwise None."""
    if decimal in (",", UNKNOWN) and pc.match_substring(values, ".").true_count:
        return None
    if decimal == ",":
        values = pc.replace_substring(values, ",", ".")
    for clean in (lambda v: v, cells.without_missing_words):
        with contextlib.suppress(pa.ArrowInvalid):
            clean(values[:32]).cast(pa.float64())  # A failing cast is slow, so fail early.
            return clean(values).cast(pa.float64())
    return None


def is_code(values: pa.Array) -> bool:
    """Returns whether any text has digits that a float would lose, as `007` does."""
    return pc.match_substring_regex(values, _CODE).true_count > 0


def compact(values: pa.Array, decimal: str | None) -> pa.Array:
    """Returns text as floats, which take far less memory, if nothing is lost that way."""
    floats = plain(values, decimal)
    if floats is None or floats.null_count == len(floats):
        return values
    whole = pc.equal(pc.floor(floats), floats)
    return values if is_code(values.filter(whole).unique()) else floats


def parse(column: pd.Series, advice: str = "") -> np.ndarray:
    """Returns a column as finite float64, with NaN where a value is missing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        result = column.values.astype(np.float64, copy=False)
    else:
        result = _as_floats(column, advice).to_numpy(zero_copy_only=False)
    refuse(column, np.isinf(result), "{} is not a finite number. Correct it, or leave it blank.")
    return result


def _as_floats(column: pd.Series, advice: str) -> pa.Array:
    values, decimal = cells.arrow(column), origins.decimal(column)
    if pa.types.is_duration(values.type):
        floats = pa.array(values.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    elif any(
        test(values.type) for test in (cells.is_number, pa.types.is_boolean, pa.types.is_decimal)
    ):
        floats = values.cast(pa.float64(), safe=False)
    elif not cells.is_text(values.type) or (floats := plain(values, decimal)) is None:
        floats = _parse_distinct(column, decimal, advice)
    return floats


def if_numeric(column: pd.Series) -> np.ndarray | None:
    """Returns what `parse` does, or `None` for a column that holds anything but numbers."""
    try:
        parse(column.iloc[:32])  # Text is slow to parse, so fail early.
        return parse(column)
    except InputError:
        return None


def portable(column: pd.Series) -> pa.Array:
    """Returns a column's values in a form that is safe to put into another file.

    Text such as `1,234` depends on its own file's decimal mark, so such a column is parsed to
    floats.
    """
    values = cells.arrow(column)
    if cells.is_text(values.type) and origins.decimal(column):
        filled = cells.without_missing_words(values).drop_null()
        unclear = pc.match_substring_regex(filled, r"[1-9][.,]\d{3}|\d0[.,]\d{3}").true_count
        if unclear and all(map(readings, filled.unique().to_pylist())):
            return pa.array(parse(column), from_pandas=True)
    return values


def _parse_distinct(column: pd.Series, decimal: str | None, advice: str) -> pa.Array:
    coded = cells.without_missing_words(cells.text(column)).dictionary_encode()
    distinct = [_value(text, decimal) for text in coded.dictionary.to_pylist()]
    floats = pa.array(distinct, pa.float64()).take(coded.indices)
    refuse(column, cells.mask(pc.is_nan(floats)), f"{{}} is not a number. {advice}".strip())
    refuse(
        column,
        cells.mask(pc.and_(floats.is_null(), coded.is_valid())),
        "{} may have a decimal mark or a thousands separator. Pass --decimal . or --decimal ,",
    )
    return floats
