"""An encoder for each kind of column.

Each is a dataclass whose fields are its saved state. `fit` builds it from a column, `width` is its
number of inputs, `write` fills an `(n, width)` array with them, and `describe` gives a line to
print.
"""

import collections
import dataclasses
import functools
import hashlib
import re
import unicodedata
import zlib
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.analysis.encoders.ngrams import Ngrams
from confdiff_jax.analysis.encoders.pixels import Picture
from confdiff_jax.analysis.encoders.scaling import Scaler, sample
from confdiff_jax.analysis.tables import cells, dates, limits, numbers, origins, roles, vectors
from confdiff_jax.analysis.tables.columns import key, listed, quote
from confdiff_jax.analysis.tables.distinct import distinct_rows

_ONE_HOT_LEVELS = 128
_CODE_BITS = 64
_WORDS = 384
_WORD_BUCKETS = 128
_DAYS_IN_CYCLES = (365.2425, 7.0, 1.0)
# Chinese and Japanese have no spaces, so each character is a word, as is each emoji.
WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0001faff]|[^\W\u3040-\u9fff]+")


def _advice(column: pd.Series) -> str:
    return f"Correct it, leave it blank, or fit with --kind {column.name}=category."


def _missing_note(scaler: Scaler) -> str:
    return ", some missing" if scaler.gaps else ""


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("a column's record contradicts itself")


@dataclasses.dataclass(frozen=True)
class Skipped:
    """A column that is not used, and why."""

    reason: str
    width = 0

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        """There is nothing to write."""

    def describe(self) -> str:
        return f"not used: {self.reason}"


@dataclasses.dataclass(frozen=True)
class Number:
    """A standardised number, with an indicator of missing values if the fit saw any."""

    scaler: Scaler

    def __post_init__(self) -> None:
        _require(len(self.scaler.centre) == 1)

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        return cls(Scaler.fit(numbers.parse(column, _advice(column))[:, None]))

    @property
    def width(self) -> int:
        return self.scaler.width

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        self.scaler.write(numbers.parse(column, _advice(column))[:, None], out)

    def describe(self) -> str:
        varies = self.scaler.spread[0] < np.finfo(float).max
        usual = f"around {self.scaler.centre[0]:g}" if varies else "with one value"
        return f"number, {usual}{_missing_note(self.scaler)}"


@dataclasses.dataclass(frozen=True)
class Boolean:
    """+1 or -1, and 0 where missing. With `gaps`, a second input marks the missing values."""

    gaps: bool

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        return cls(bool(np.isnan(cells.booleans(column, _advice(column))).any()))

    @property
    def width(self) -> int:
        return 1 + self.gaps

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        values = cells.booleans(column, _advice(column))
        out[:, 0] = np.nan_to_num(2 * values - 1)
        out[:, 1:] = np.isnan(values)[:, None]

    def describe(self) -> str:
        return "yes or no" + (", some missing" if self.gaps else "")


@dataclasses.dataclass(frozen=True)
class Category:
    """One-hot inputs, or for many levels a hashed binary code. An unseen level is all 0."""

    levels: list[str]  # the commonest first; "" is a blank

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        counts = _levels(column).value_counts()
        limits.CATEGORIES.check(len(counts), f"The column {quote(column.name)}")
        order = [("counts", "descending"), ("values", "ascending")]
        return cls(counts.take(pc.sort_indices(counts, order)).field("values").to_pylist())

    def shared(self, column: pd.Series, identity: np.ndarray) -> "Category | Skipped":
        """Drops the levels that only one item has. `identity` gives each row's item number.

        Such a level may be a name, and says no more about a new item than an unseen one does.
        """
        found = cells.lookup(_levels(column), self._known)
        once_for_each_item = distinct_rows([identity, found], len(found))[1]
        counts = np.bincount(found[once_for_each_item], minlength=len(self.levels))
        levels = [level for level, count in zip(self.levels, counts, strict=True) if count > 1]
        return Category(levels) if levels else Skipped("no two items share a value")

    @property
    def width(self) -> int:
        return len(self.levels) if len(self.levels) <= _ONE_HOT_LEVELS else _CODE_BITS

    @functools.cached_property
    def _known(self) -> pa.Array:
        return pa.array(self.levels, cells.TEXT)

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """The inputs for each level, and a last row of zeros for an unseen one."""
        if len(self.levels) <= _ONE_HOT_LEVELS:
            return np.eye(len(self.levels) + 1, len(self.levels), dtype=np.float16)
        digests = b"".join(
            hashlib.blake2b(level.encode(), digest_size=_CODE_BITS // 8).digest()
            for level in self.levels
        )
        bits = np.unpackbits(np.frombuffer(digests, np.uint8)).reshape(-1, _CODE_BITS)
        return np.pad(np.array([-0.25, 0.25], np.float16)[bits], ((0, 1), (0, 0)))

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        levels = _levels(column)
        found = cells.lookup(levels, self._known)
        # A word such as `NA` counts as a blank, unless the fit saw it as a level.
        as_blank = cells.lookup(cells.without_missing_words(levels).fill_null(""), self._known)
        out[:] = self.codes[np.where(found < 0, as_blank, found)]

    def describe(self) -> str:
        return f"category, {len(self.levels):,} values: {listed(self.levels, 4)}"


def _levels(column: pd.Series) -> pa.Array:
    """Returns each cell's level in a standard spelling.

    Case and full-width characters do not count, and `1.50`, `+1,5` and the float 1.5 are one level.
    """
    coded = cells.arrow(column)
    coded = (coded if cells.is_number(coded.type) else cells.text(column)).dictionary_encode()
    levels = cells.as_text(coded.dictionary)
    mark = origins.decimal(column)
    texts = (unicodedata.normalize("NFKC", level) for level in levels.to_pylist())
    levels = pa.array([numbers.respelt(text, mark) for text in texts], cells.TEXT)
    levels = pc.replace_substring_regex(levels, r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2")
    is_id = roles.IDENTIFIER.fullmatch(key(column.name))  # In an id, case counts.
    return (levels if is_id else pc.utf8_lower(levels)).take(coded.indices).fill_null("")


@dataclasses.dataclass(frozen=True)
class Date:
    """A standardised time, with sines and cosines of its phase in the year, week and day.

    The phase in the day is included only if the column has `times`.
    """

    scaler: Scaler
    order: str  # of the day and month in 01/02/2024: "dmy", "mdy", or "" if never needed
    times: bool

    def __post_init__(self) -> None:
        _require(len(self.scaler.centre) == 1 and self.order in ("", "dmy", "mdy"))

    @classmethod
    def fit(cls, column: pd.Series, order: str = "") -> Self:
        order = order or dates.order_shown(column)
        days = dates.parse(column, order, _advice(column))
        return cls(Scaler.fit(days[:, None]), order, bool((days % 1 > 0).any()))

    @property
    def width(self) -> int:
        return self.scaler.width + 2 * (2 + self.times)

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        self.write_days(dates.parse(column, self.order, _advice(column))[:, None], out)

    def write_days(self, days: np.ndarray, out: np.ndarray) -> None:
        self.scaler.write(days, out[:, : self.scaler.width])
        angles = 2 * np.pi * (days / _DAYS_IN_CYCLES[: 2 + self.times] % 1)
        out[:, self.scaler.width :] = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))

    def describe(self) -> str:
        order = {"dmy": ", day first", "mdy": ", month first"}.get(self.order, "")
        return f"date{' and time' if self.times else ''}{order}{_missing_note(self.scaler)}"


@dataclasses.dataclass(frozen=True)
class Text:
    """A network's bag of words: an input for each common word, and hashed ones for the rest."""

    words: list[str]
    buckets: int

    def __post_init__(self) -> None:
        _require(0 < self.buckets <= 1 << 16)

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        texts = cells.text(column.iloc[sample(len(column))]).drop_null().unique().to_pylist()
        counts = collections.Counter(word for text in texts for word in _words(text))
        common = sorted((w for w, n in counts.items() if n > 1), key=lambda w: (-counts[w], w))
        return cls(common[:_WORDS], min(_WORD_BUCKETS, 1 + len(counts) - len(common[:_WORDS])))

    @property
    def width(self) -> int:
        return len(self.words) + self.buckets

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        own = {word: place for place, word in enumerate(self.words)}

        @functools.cache
        def place(word: str) -> int:
            return own.get(word, len(self.words) + zlib.crc32(word.encode()) % self.buckets)

        out[:] = 0
        for inputs, text in zip(out, cells.text(column).to_pylist(), strict=True):
            if places := [place(word) for word in _words(text or "")]:
                inputs[places] = min(1.0, 4 / len(places) ** 0.5)  # Caps the row's norm at 4.

    def describe(self) -> str:
        return f"free text, {len(self.words)} common words and the rest hashed"


def _words(text: str) -> set[str]:
    return set(WORD.findall(text.casefold()))


@dataclasses.dataclass(frozen=True)
class Embedding:
    """A list of numbers of fixed length, each standardised."""

    scaler: Scaler

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        return cls(Scaler.fit(vectors.parse(column)))

    @property
    def length(self) -> int:
        return len(self.scaler.centre)

    @property
    def width(self) -> int:
        return self.scaler.width

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        self.scaler.write(vectors.parse(column, self.length), out)

    def describe(self) -> str:
        return f"{self.length:,} numbers{_missing_note(self.scaler)}"


Kind = Skipped | Number | Boolean | Category | Date | Text | Ngrams | Embedding | Picture
