"""`--scale`: reading answers on a scale that is known, and listing those that they could be on."""

import csv
import itertools
import math
import re
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, frames, numbers, roles
from confdiff_jax.analysis.tables.columns import key, listed, quote
from confdiff_jax.analysis.tables.layouts import winners
from confdiff_jax.analysis.tables.layouts.ambiguity import Flags
from confdiff_jax.analysis.tables.origins import refuse

_ROUNDING = 1e-6  # a difference of two float32 probabilities can be this far outside
_USUAL_RANGES = ((0, 1), (0, 4), (0, 10), (0, 100), (1, 4), (1, 5), (1, 6), (1, 7), (1, 10))
_OPPOSITES = {"a": "B", "left": "right", "first": "second"}
_OPPOSITES |= {"b": "A", "right": "left", "second": "first"}
_SIDE_IN_WORDS = re.compile(r"\b(A|B|(?i:left|right|first|second))\b")
_STRONG = r"\+|much|far|very|strong|clear|definite|significant"
_WEAK = r"slight|somewhat|little|bit|marginal|probabl"


class Scale(NamedTuple):
    """The range of the answers: `low` to `high`, ± each row's `column`, or `codes` in order."""

    low: float = -1.0
    high: float = 1.0
    column: str | None = None
    codes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, flag: float | str, frame: pd.DataFrame) -> Self:
        """Reads `3`, `1:7`, a column's name, or codes such as `1,0,2` or `worse,same,better`."""
        try:
            ends = [float(end.replace("−", "-")) for end in str(flag).split(":")]
        except ValueError:
            if column := frames.match(frame, str(flag)):
                return cls(column=column)
            codes = tuple(map(str.strip, next(csv.reader([str(flag)], skipinitialspace=True))))
            if len(codes) < 2:
                advice = "--scale takes 3, 1:7, a column, or codes in order."
                raise frames.missing(frame, str(flag), advice) from None
            if len(set(map(code_key, filter(None, codes)))) < len(codes):
                raise InputError(
                    f"--scale has a blank or repeated word: {listed(codes)}."
                ) from None
            return cls(0, len(codes) - 1, codes=codes)
        low, high = (-ends[0], ends[0]) if len(ends) == 1 else ends[:2]
        if len(ends) > 2 or not -math.inf < low < high < math.inf:
            raise InputError(f"--scale must be a positive number, or LOW:HIGH rising, not {flag}.")
        return cls(low, high)

    def points(self, column: pd.Series) -> np.ndarray:
        """Returns the answers as numbers: for a code its position, and for a blank NaN."""
        advice = "If it stands for no answer, say so (--blank)."
        if not self.codes:
            return numbers.parse(column, f"Words need their order (--scale). {advice}")
        places = {code_key(code): place for place, code in enumerate(self.codes)}
        found = cells.mapped(column, lambda text: places.get(code_key(text)))
        refuse(column, np.isinf(found), f"{{}} is not in the scale {listed(self.codes)}. {advice}")
        return found

    def differences(self, column: pd.Series, frame: pd.DataFrame) -> np.ndarray:
        """Returns values from -1 to 1, with NaN for a pair that is not judged yet."""
        ties = [code for code in self.codes if winners.side_named(code) == 0]
        if len(ties) == 1 and 2 * self.codes.index(ties[0]) != len(self.codes) - 1:
            raise InputError(
                f"--scale does not have {quote(ties[0])} in its middle. List every word of the "
                "scale in order, even one that nobody chose."
            )
        written, middle = self.points(column), (self.low + self.high) / 2
        half = numbers.parse(frame[self.column]) if self.column else (self.high - self.low) / 2
        if self.column:
            has_no_width = (np.nan_to_num(half) <= 0) & ~np.isnan(written)
            refuse(frame[self.column], has_no_width, "a scale must be above 0.")
        c = (written - middle) / half
        if cells.is_text(cells.arrow(column).type) and not self.codes:
            is_percent = cells.mask(pc.match_substring_regex(cells.arrow(column), "[%％]"))
            c = np.where(is_percent, 2 * written - 1 if middle else written, c)
        span = f"±{self.column}" if self.column else f"{self.low:g} to {self.high:+g}"
        advice = "Correct it, or give the right scale (--scale)."
        is_outside = (c > 1 + _ROUNDING) | (c < -1 - _ROUNDING)
        refuse(column, is_outside, f"{{}} is outside {span}. {advice}")
        return np.clip(c, -1, 1, out=c)


def code_key(code: str) -> str:
    """Returns a code in the form used to compare codes, in which 1.0 is 1."""
    return key(numbers.respelt(code.replace("−", "-"), None))


def possible(column: pd.Series, *, is_signed: bool = False) -> list[Flags]:
    """Returns the flags for each scale that these answers could be on.

    If the column's name says that it `is_signed`, negative answers settle the direction.
    """
    codes = sorted({code_key(text): text for text in cells.distinct_texts(column)}.values())
    values, found = numbers.if_numeric(column), []
    if values is not None and codes:
        least, most = np.nanmin(values), np.nanmax(values)
        signed = str(math.ceil(max(-least, most)))
        if is_signed and least < 0:
            return [{"scale": signed}]
        found = [{"scale": signed}] * (key(column.name) == roles.DIFF)
        if len(codes) > 3 or np.nan_to_num(values % 0.5).any():
            ranges = [signed] if least < 0 else _ranges(least, np.nanmean(values), most)
            return found + [{"scale": r} | way for r in ranges for way in ({}, {"reverse": True})]
    if len(codes) == 1:
        codes.append("1" if code_key(codes[0]) == "0" else "0")
    orders = [*_graded(codes), *(itertools.permutations(codes) if len(codes) <= 3 else ())]
    return [*found, *({"scale": ",".join(map(_quoted, o))} for o in orders if _suits(o))]


def _ranges(least: float, mean: float, most: float) -> list[str]:
    """Returns the usual ranges that fit. Sides are mostly random, so the tie is near the mean."""
    usual: list[tuple[float, float]]
    usual = [(low, high) for low, high in _USUAL_RANGES if low <= least <= most <= high]
    usual.sort(key=lambda ends: abs(sum(ends) / 2 - mean))
    centred = [ends for ends in usual if least < sum(ends) / 2 < most]
    return [f"{low:g}:{high:g}" for low, high in centred[:4] or [(least, most), *usual[:1]]]


def _quoted(code: str) -> str:
    return '"' + code.replace('"', '""') + '"' if re.search('[,"]', code) else code


def _suits(order: tuple[str, ...]) -> bool:
    """Returns whether each code that names an outcome is in that outcome's place."""
    places = np.sign(np.arange(len(order)) - (len(order) - 1) / 2)
    return all(winners.side_named(c) in (None, p) for c, p in zip(order, places, strict=True))


def _graded(codes: list[str]) -> list[tuple[str, ...]]:
    """Returns the order of words such as "A much more", with the mirror image of each."""
    graded: dict[int, str] = {}
    for code in codes:
        side = _SIDE_IN_WORDS.search(code)
        strength = 2 + len(re.findall(_STRONG, key(code))) - bool(re.search(_WEAK, key(code)))
        grade = winners.SIDES[side[0].lower()] * strength if side else 0
        if graded.setdefault(grade, code) != code or not (side or winners.side_named(code) == 0):
            return []
    for grade, code in list(graded.items()):
        mirrored = _SIDE_IN_WORDS.sub(lambda side: _OPPOSITES[side[0].lower()], code, count=1)
        graded.setdefault(-grade, mirrored)
    return [tuple(graded[grade] for grade in sorted(graded))] if codes else []
