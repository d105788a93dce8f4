"""Parsing `--scale`, mapping answers onto -1 to 1, and suggesting a scale if they do not fit."""

import csv
import math
import re
import shlex
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, numbers, winners
from confdiff_jax.analysis.tables.columns import Column, key, listed, quote, refuse
from confdiff_jax.analysis.tables.table import Table

_ROUNDING = 1e-6  # a difference of two float32 probabilities can be this far outside
_MOST_WORDS = 15
_SCALE_NAME = re.compile(r"(.+_)?(max|maximum|scale)(_.+)?")


class Scale(NamedTuple):
    """The range of the answers: `low` to `high`, ± each row's `column`, or `words` in order."""

    low: float = -1.0
    high: float = 1.0
    column: str | None = None
    words: tuple[str, ...] = ()


def parse(flag: float | str | None, table: Table) -> Scale:
    """Reads `--scale`: `3`, `1:7`, a column of the table, or `worse,same,better`."""
    text = str(1 if flag is None else flag)
    try:
        ends = [float(end.replace("−", "-")) for end in text.split(":")]
    except ValueError:
        if column := table.match(text):
            return Scale(column=column)
        words = tuple(word.strip() for word in next(csv.reader([text], skipinitialspace=True)))
        if len(words) < 2:
            raise table.missing(text, "--scale takes 3, 1:7, a column, or words.") from None
        if len(set(map(key, filter(None, words)))) < len(words):
            raise InputError(f"--scale has a blank or repeated word: {listed(words)}.") from None
        return Scale(0, len(words) - 1, words=words)
    low, high = (-ends[0], ends[0]) if len(ends) == 1 else ends[:2]
    if len(ends) > 2 or not -math.inf < low < high < math.inf:
        raise InputError(f"--scale must be a positive number, or LOW:HIGH rising, not {text}.")
    return Scale(low, high)


def points(column: Column, scale: Scale) -> np.ndarray:
    """Returns the answers as numbers: for a word its position in the scale, for a blank NaN."""
    if scale.words:
        places = {key(word): place for place, word in enumerate(scale.words)}
        found = cells.mapped(column, lambda text: places.get(key(text)))
        refuse(column, np.isinf(found), f"{{}} is not in --scale ({listed(scale.words)}).")
        return found
    try:
        return numbers.parse(column, "Leave the cell blank if it is not judged yet.")
    except InputError as error:
        words = cells.without_missing_words(cells.text(column)).drop_null().unique()
        if len(words) > _MOST_WORDS or any(map(numbers.readings, words.to_pylist())):
            raise
        raise InputError(f"{error} {_advice_on_words(words.to_pylist())}") from None


def _advice_on_words(words: list[str]) -> str:
    """Returns how to name a scale of these words, with the flag for each order if there are two."""

    def flag(scale: list[str]) -> str:
        return "--scale " + shlex.quote(",".join(f'"{w}"' if "," in w else w for w in scale))

    start = f"The answers are the words {listed(sorted(words), _MOST_WORDS)}."
    if len(words) == 2:
        first, second = sorted(words)
        return (
            f"{start} If {quote(first)} means a, pass {flag([first, second])}; if it means b, "
            f"pass {flag([second, first])}"
        )
    return (
        f"{start} Give them to --scale with commas between, from lowest (a far ahead) to highest "
        "(b far ahead), with any word that nobody chose."
    )


def differences(
    table: Table, column: Column, scale: Scale, notices: list[str], *, is_margin: bool
) -> np.ndarray:
    """Returns values from -1 to 1, with NaN for a pair that is not judged yet."""
    _check_middle(scale.words)
    written = points(column, scale)
    if np.isnan(written).all():
        return written
    middle, half = (scale.low + scale.high) / 2, (scale.high - scale.low) / 2
    if scale.column:
        ends = numbers.parse(table[scale.column])
        refuse(table[scale.column], ~(ends > 0) & ~np.isnan(written), "a scale must be above 0.")
        c = written / ends
    else:
        c = (written - middle) / half
    is_percent = np.zeros(len(c), bool)
    if cells.is_text(column.values.type) and not scale.words:  # A percentage has its own scale.
        is_percent = cells.mask(pc.match_substring_regex(column.values, "[%％]"))
        c = np.where(is_percent, 2 * written - 1 if middle else written, c)

    advice = _suggestion(table, written, scale, is_margin=is_margin)
    span = f"±{scale.column}" if scale.column else f"{scale.low:g} to {scale.high:+g}"
    most = f"{np.nanmax(np.abs(written)):g}"
    usual = f"Correct it, or pass --scale {most} if answers run from -{most} to +{most}."
    refuse(column, np.abs(c) > 1 + _ROUNDING, f"{{}} is outside {span}. {advice or usual}")
    if is_margin:
        refuse(column, c < 0, "{} is negative, but a margin says how far ahead the chosen is.")
    if advice:
        notices.append(
            f"{table.source}: read the answers on a scale of {span}, where 0 is a tie. {advice}"
        )
    if half >= 10 and np.nanmax(np.abs(written)) <= 1 and not is_percent.any():
        notices.append(f"{table.source}: no difference is beyond ±1. Check --scale.")
    return np.clip(c, -1, 1)


def _check_middle(words: tuple[str, ...]) -> None:
    """Refuses a scale of words whose tie is not in the middle."""
    ties = [word for word in words if winners.TIE.fullmatch(key(word))]
    if len(ties) == 1 and 2 * words.index(ties[0]) != len(words) - 1:
        raise InputError(
            f"--scale does not have {quote(ties[0])} in its middle. List every word of the "
            "scale in order, even one that nobody chose."
        )


def _suggestion(table: Table, written: np.ndarray, scale: Scale, *, is_margin: bool) -> str | None:
    """Returns advice where the answers suggest another form of scale than -S to +S."""
    if scale.column or scale.low != -scale.high:
        return None
    for name in filter(lambda name: _SCALE_NAME.fullmatch(key(name)), table):
        ends = numbers.if_numeric(table[name])
        if ends is not None and np.ptp(ends) > 0 and not (np.abs(written) > ends).any():
            return f"If each row has its own scale, pass --scale {shlex.quote(name)}."
    least, most = np.nanmin(written), np.nanmax(written)
    if is_margin or least < 0 or least == most:
        return None
    low = 1 if least >= 1 and most <= 11 else 0
    high = 100 if 11 < most <= 100 else math.ceil(most)
    return (
        f"No answer is negative. If {low} favours a and {high} favours b, pass --scale "
        f"{low}:{high}. With one number S, --scale means -S to +S."
    )
