"""Converting cells to text, ids and booleans, whatever type they came with."""

import datetime
import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.analysis.tables.origins import refuse

TEXT = pa.large_string()
MISSING_WORDS = ("na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat", "?", "-", "–", "—")
TRUTHS = {"true": 1, "yes": 1, "t": 1, "y": 1, "false": 0, "no": 0, "f": 0, "n": 0}
# In 1,234 or 1.234, the mark may separate thousands or decimals.
GROUP_OR_FRACTION = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
# Chinese, Japanese and Thai have no spaces, and about two characters to a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
WORD = rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+"

_MISSING = pa.array(MISSING_WORDS, TEXT)
_BOOLEANS = TRUTHS | {"1": 1, "+1": 1, "0": 0, "-1": 0, "−1": 0}
_PADDING = " \t\r\n\x00\xa0\u2007\u202f\u3000\u200b\ufeff"
_PICTURE_START = re.compile(
    rb"(?s)\xff\xd8\xff|\x89PNG\r\n|RIFF....WEBP|II[*+]\0|MM\0[*+]|\0...ftyphei[cx]"
)


def in_threads(work: Callable[[Any], Any], columns: Iterable[Any]) -> list[Any]:
    """Returns `work(column)` for each. Arrow and NumPy let other threads run while they work."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, columns))


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_number_list(kind: pa.DataType) -> bool:
    return is_list(kind) and is_number(kind.value_type)


def is_date(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def is_binary(kind: pa.DataType) -> bool:
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def is_picture(value: bytes | None) -> bool:
    """Returns whether bytes start as a JPEG, PNG, WebP, TIFF or HEIC file does."""
    return bool(value and _PICTURE_START.match(value))


def short_code(value: bytes) -> str:
    """Returns a short hexadecimal stand-in for binary data, which is equal for equal bytes."""
    return "bytes:" + (value if len(value) <= 16 else hashlib.sha256(value).digest()[:16]).hex()


def whole_text(text: str) -> str:
    """Returns valid Unicode, with U+FFFD for each lone surrogate, such as half of an emoji."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def spell(value: object) -> str | None:
    """Returns a value as text, or None if it is missing.

    A float is written so that its point cannot be mistaken for a thousands separator.

    >>> spell(7.0), spell(1.234), spell(True), spell(datetime.datetime(2024, 1, 31))
    ('7', '1.2340', 'true', '2024-01-31')
    """
    match value:
        case str():
            return whole_text(value)
        case bytes() if is_picture(value):
            return short_code(value)
        case np.ndarray():
            return spell(value.tolist())
        case list() | tuple() | dict() | bool():
            return whole_text(json.dumps(value, ensure_ascii=False, default=str))
        case _ if pd.isna(value):
            return None
        case float():
            text = str(value).removesuffix(".0")
            return text + "0" if re.fullmatch(GROUP_OR_FRACTION, text) else text
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
    return str(value)


def arrow(column: pd.Series | list[Any]) -> pa.Array:
    """Returns a column as one Arrow array; as text, if its values have no type in common."""
    if isinstance(column, pd.Series) and column.dtype == np.float64 and not column.hasnans:
        return pa.array(column.to_numpy())  # Arrow's own search for NaN is far slower.
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        values = pa.array(map(spell, column), TEXT)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return decoded(values)


def decoded(values: pa.Array) -> pa.Array:
    """Undoes dictionary encoding and widens float16, which few of Arrow's functions take."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    return values.cast(pa.float32()) if pa.types.is_float16(values.type) else values


def for_pandas(values: pa.Array) -> np.ndarray | pd.arrays.ArrowExtensionArray:
    """Returns an Arrow array in a form for a DataFrame, without loss or Python objects."""
    if pa.types.is_floating(values.type):
        return values.to_numpy(zero_copy_only=False)
    return pd.arrays.ArrowExtensionArray(values)


def with_values(column: pd.Series, values: pa.Array) -> pd.Series:
    """Returns the same cells with new values, such as after parsing."""
    changed = pd.Series(for_pandas(values), column.index, name=column.name, copy=False)
    changed.attrs = column.attrs
    return changed


def at(column: pd.Series, position: int) -> Any:
    """Returns one cell as a Python value, or None for a blank."""
    return arrow(column.iloc[position : position + 1])[0].as_py()


def as_text(values: pa.Array) -> pa.Array:
    """Returns values as trimmed text, with null for a blank."""
    if not (is_text(values.type) or pa.types.is_integer(values.type)):
        values = each_distinct(values, spell)
    if not _is_unspaced_ascii(values := values.cast(TEXT)):
        values = pc.utf8_trim(values, _PADDING)
    offsets = np.frombuffer(values.buffers()[1] or b"", np.int64)
    has_no_blank = (offsets[1:] > offsets[:-1]).all()
    return values if has_no_blank else blank(values, pc.equal(pc.binary_length(values), 0))


def _is_unspaced_ascii(values: pa.Array) -> bool:
    """Most ids and codes are, and need no work. One look at their bytes is far quicker."""
    return bool(np.frombuffer(values.buffers()[2] or b"", np.int8).min(initial=127) > ord(" "))


def text(column: pd.Series) -> pa.Array:
    """Returns a column as trimmed text, normalised (NFC) so that accents compare equal."""
    values = as_text(arrow(column))
    if _is_unspaced_ascii(values) or not pc.string_is_ascii(values).false_count:
        return values
    return each_distinct(values, lambda value: unicodedata.normalize("NFC", value))


def each_distinct(values: pa.Array, convert: Callable[[Any], str | None]) -> pa.Array:
    """Returns `convert(value)` for each value, calling it once for those that repeat."""
    if not (is_text(values.type) or values.type == pa.float64()):
        return pa.array(map(convert, values.to_pylist()), TEXT)
    coded = values.dictionary_encode()
    return pa.array(map(convert, coded.dictionary.to_pylist()), TEXT).take(coded.indices)


def join(parts: Sequence[pa.Array]) -> pa.Array:
    """Concatenates pieces of a column. Mixed numbers become floats, and other mixtures text."""
    if len(parts) == 1:
        return parts[0]
    kinds = {part.type for part in parts if part.null_count < len(part)} or {parts[0].type}
    if len(kinds) > 1 and all(map(is_number, kinds)):
        kinds = {pa.float64()} if all(map(_fits_a_float, parts)) else kinds
    if len(kinds) > 1:
        return pa.concat_arrays([as_text(part) for part in parts])
    kind = kinds.pop()
    return pa.concat_arrays(
        [p.cast(kind) if p.null_count < len(p) else pa.nulls(len(p), kind) for p in parts]
    )


def _fits_a_float(values: pa.Array) -> bool:
    return not pa.types.is_integer(values.type) or not _beyond_15_digits(values).any()


def _beyond_15_digits(values: pa.Array) -> np.ndarray:
    return np.abs(values.to_numpy(zero_copy_only=False)) >= 1e15


def mask(flags: pa.Array) -> np.ndarray:
    """Returns Arrow booleans as a NumPy mask, false where null."""
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)


def blank(values: pa.Array, where: pa.Array) -> pa.Array:
    """Returns the values with null in the given places."""
    return pc.if_else(where, None, values) if where.true_count else values


def without_missing_words(values: pa.Array) -> pa.Array:
    """Returns text with null in place of the `MISSING_WORDS`, such as `NA`."""
    return blank(values, pc.is_in(pc.ascii_lower(values), _MISSING))


def lookup(values: pa.Array, known: pa.Array | Sequence[str]) -> np.ndarray:
    """Returns each text's position among the known ones, or -1."""
    known = known if isinstance(known, pa.Array) else pa.array(known, TEXT)
    return pc.index_in(values, known).fill_null(-1).to_numpy()


def numbered(names: pa.Array) -> tuple[np.ndarray, tuple[str, ...]]:
    """Returns each name's number, or -1 for a blank, and the names. Case does not count."""
    coded = names.dictionary_encode()
    spellings = coded.dictionary.to_numpy(zero_copy_only=False)
    number = pd.factorize(np.array([key(name) for name in spellings], object))[0]
    first = spellings[np.unique(number, return_index=True)[1]]
    spelling = coded.indices.fill_null(-1).to_numpy()
    return np.append(number, -1).astype(np.int32)[spelling], tuple(first)


def distinct_texts(column: pd.Series) -> list[str]:
    """Returns each text of a column once, without blanks and words such as `NA`."""
    values = arrow(column)
    values = as_text(values if is_list(values.type) else values.unique())
    return without_missing_words(values).drop_null().unique().to_pylist()


def mapped(column: pd.Series, meaning: Callable[[str], float | None]) -> np.ndarray:
    """Returns `meaning(text)` for each cell, calling it once for each distinct text.

    Where it gives None, the result is NaN for a word such as `NA`, and otherwise infinity, which
    marks a cell that was not understood. A blank is NaN.
    """
    coded = text(column).dictionary_encode()
    found = [
        (np.nan if word.lower() in MISSING_WORDS else np.inf) if value is None else value
        for word in coded.dictionary.to_pylist()
        for value in [meaning(word)]
    ]
    return np.array([*found, np.nan], float)[coded.indices.fill_null(-1).to_numpy()]


def holds_booleans(column: pd.Series) -> bool:
    """Returns whether `booleans` can read a column."""
    words = (re.sub(r"[.,]0+$", "", text.lower()) for text in distinct_texts(column))
    return all(word in _BOOLEANS for word in words)


def ids(column: pd.Series) -> pd.Series:
    """Returns a column of ids as text, and refuses a blank one.

    `007` and `7` are different ids, `NA` is a valid one, and the float 7.0 becomes `7`.
    """
    values = arrow(column)
    if pa.types.is_floating(values.type):
        refuse(column, _beyond_15_digits(values), "the id {} has lost digits. Store ids as text.")
    values = text(column)
    refuse(column, mask(values.is_null()), "the id is blank.")
    return with_values(column, values)


def booleans(column: pd.Series, advice: str = "") -> np.ndarray:
    """Returns 1, 0 or NaN for yes/no, true/false, 1/0 and +1/-1."""
    values = without_missing_words(pc.utf8_lower(text(column)))
    found = lookup(pc.replace_substring_regex(values, r"[.,]0+$", ""), list(_BOOLEANS))
    problem = f"{{}} is not one of 0/1, -1/+1, yes/no or true/false. {advice}".strip()
    refuse(column, (found < 0) & mask(values.is_valid()), problem)
    return np.array([*_BOOLEANS.values(), np.nan])[found]
