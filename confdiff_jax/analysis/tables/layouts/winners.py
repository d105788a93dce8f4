"""Answers that name the winner: by a side's word, by its id, or by a column for each outcome."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from confdiff_jax.analysis.tables import cells, numbers, origins, roles
from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.analysis.tables.layouts.ambiguity import AmbiguousError

TIE = re.compile(
    r"(tie|tied|draw|equal|equally|same|both|neither)(\b.*|_.*)|about_(the_same|equal)"
    r"|no_(preference|difference)|neutral|="
)
SIDES = {"a": -1, "left": -1, "first": -1, "1": -1, "b": 1, "right": 1, "second": 1, "2": 1}
# What `--scale` takes, where items have names such as a and b.
WAYS = BY_ID, BY_SIDE = "ids", "sides"

_OUTCOMES = SIDES | {"0": -1, "tie": 0, "draw": 0}
_WINS = r"winner|wins?|won|selected|chosen|picked|preferred|better|choice|beats"
_NOUNS = r"model|response|item|option|answer|text|image|picture|video|audio|side|output|choice"
_SIDE_WORD = re.compile(
    rf"(?:(?:{_NOUNS})_?|(?=\D))(a|b|left|right|first|second|1|2)(?:(?:_is)?_(?:{_WINS}))?"
)
_ROWS_LOOKED_AT = 100


def side_named(text: str) -> int | None:
    """Returns -1, +1 or 0 for words that name a, b or a tie, and None for any others.

    >>> [side_named(text) for text in ("Left", "Response 2 is better", "tie (bothbad)", "2")]
    [-1, 1, 0, None]
    """
    found = _SIDE_WORD.fullmatch(key(text))
    return SIDES[found[1]] if found else 0 if TIE.fullmatch(key(text)) else None


def picks(column: pd.Series, sides: Sequence[Sequence[pd.Series]], way: object) -> np.ndarray:
    """Returns -1, 0, +1 or NaN for each row, and infinity where it names no winner.

    A cell may hold a side's word, or the name or the value of one of two columns in `sides`. The
    whole column is read in one of those ways, which is the given `way` if both would fit.
    """
    headings = {key(two[side].name): 2 * side - 1 for two in sides for side in (0, 1)}
    from_zero = any("0" in roles.words(heading) for heading in headings)

    def side(text: str) -> int | None:
        is_unclear = from_zero and "1" in roles.words(text)
        return headings.get(key(text), None if is_unclear else side_named(text))

    by_side = cells.mapped(column, side)
    top = slice(_ROWS_LOOKED_AT)
    likely = (two for two in sides if np.isin(_by_id(column, two, top), (-1, 1, np.nan)).any())
    by_id = min((_by_id(column, two) for two in likely), key=_misses, default=None)
    if by_id is None or way == BY_SIDE:
        return by_side
    is_like_codes = set(cells.distinct_texts(column)) <= {"0", "1", "2"}
    if way != BY_ID and is_like_codes:
        return by_side
    if way != BY_ID and _misses(by_id) == _misses(by_side) and (by_id * by_side < 0).any():
        problem = origins.about_first(column, by_id * by_side < 0, "{} may be an id or a side.")
        raise AmbiguousError(problem, [{"scale": BY_ID}, {"scale": BY_SIDE}])
    return by_id if way == BY_ID else min(by_id, by_side, key=_misses)


def _misses(found: np.ndarray) -> int:
    return int(np.isinf(found).sum())


def _by_id(column: pd.Series, two: Sequence[pd.Series], rows: slice = slice(None)) -> np.ndarray:
    written = cells.text(column.iloc[rows])
    is_a, is_b = (cells.mask(pc.equal(written, cells.text(side.iloc[rows]))) for side in two)
    neither = cells.mapped(column.iloc[rows], lambda text: 0 if TIE.fullmatch(key(text)) else None)
    return np.where(is_a | is_b, 1.0 * is_b - is_a, neither)


def outcome_groups(frame: pd.DataFrame, known: Iterable[str]) -> list[list[str]]:
    """Returns each question's columns of 0 and 1, whose names say which outcome they mark.

    A name must speak of winning, as `left_won` does. If it is `known` to hold answers, a column
    for each side is enough.
    """
    rest = {name: set(roles.words(name)) - set(_OUTCOMES) for name in frame}
    known, groups = set(known), []
    for name, words in rest.items():
        says_won = any(re.fullmatch(_WINS, word) for word in words)
        if (says_won or name in known) and not words & {"not", "worse", "worst", "lost", "loser"}:
            alike = [n for n in frame if rest[n] and rest[n] <= words and _outcome_word(n)]
            group = [n for n in alike if _indicators(frame[n]) is not None]
            sides = _outcomes(group)
            is_plain = says_won and not any(_outcome_word(n).isdigit() for n in group)
            is_whole = len(set(sides)) == len(sides) and sides.any() and name in group
            if is_whole and (is_plain or {-1, 1} <= set(sides)):
                groups.append(group)
    return [g for n, g in enumerate(groups) if not any(set(g) <= set(h) for h in groups[:n])]


def _outcome_word(name: str) -> str:
    found = [word for word in roles.words(name) if word in _OUTCOMES]
    return min(found, key=str.isdigit, default="")


def _outcomes(names: list[str]) -> np.ndarray:
    words = list(map(_outcome_word, names))
    return np.array([1 if word == "1" and "0" in words else _OUTCOMES[word] for word in words])


def from_outcomes(frame: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Returns -1, 0, +1 or NaN for each row, from one of the `outcome_groups`."""
    sides, marks = _outcomes(names), np.transpose([_indicators(frame[name]) for name in names])
    if np.count_nonzero(sides) == 1:  # Unless it is a tie, 0 means that the other side won.
        is_tie = (marks[:, sides == 0] == 1).any(axis=1)
        return np.where(is_tie, 0, sides.sum() * (2 * marks[:, sides != 0][:, 0] - 1))
    marked = np.nansum(marks, axis=1)
    origins.refuse(frame[names[0]], marked > 1, "more than one outcome is marked in this row.")
    is_blank = marked == 0 if 0 in sides else np.isnan(marks).all(axis=1)
    return np.where(is_blank, np.nan, np.nan_to_num(marks) @ sides)


def _indicators(column: pd.Series) -> np.ndarray | None:
    """Returns 1, 0, a half for a tie, or NaN; and `None` if the column holds anything else."""
    found = numbers.if_numeric(column)
    if found is None:
        found = cells.mapped(column, lambda text: cells.TRUTHS.get(text.lower()))
    return found if np.isin(found[~np.isnan(found)], (0, 0.5, 1)).all() else None
