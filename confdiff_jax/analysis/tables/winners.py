"""Answers that name the winner: by a side's word, by its id, or by columns of 0 and 1."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from confdiff_jax.analysis.tables import cells, numbers, roles
from confdiff_jax.analysis.tables.columns import Column, key, refuse
from confdiff_jax.analysis.tables.table import Table

TIE = re.compile(
    r"(tie|tied|draw|equal|equally|same|both|neither)(\b.*|_.*)|about_(the_same|equal)"
    r"|no_(preference|difference)|neutral|="
)
_SIDES = {"a": -1, "left": -1, "first": -1, "1": -1, "b": 1, "right": 1, "second": 1, "2": 1}
_SIDES |= {"tie": 0, "draw": 0}
_WINS = r"winner|wins?|won|selected|chosen|picked|preferred|better|choice|beats"
_NOUNS = r"model|response|item|option|answer|text|image|picture|video|audio|side|output|choice"
_SIDE_WORD = re.compile(
    rf"(?:(?:{_NOUNS})_?)?(a|b|left|right|first|second|0|1|2)(?:(?:_is)?_(?:{_WINS}))?"
)


def side_in(text: str, *, from_zero: bool = False) -> int | None:
    """Returns -1, +1 or 0 for the first of a, b or a tie that a column's name mentions.

    >>> [side_in(t) for t in ("isASelected", "right_won", "winner_tie", "winner")]
    [-1, 1, 0, None]
    """
    words, sides = roles.words(text), _sides(from_zero)
    return next((sides[word] for word in words if word in sides), None)


def outcome_groups(table: Table) -> Iterator[list[str]]:
    """Yields each question's 0/1 columns, whose names say who won, such as `is_a_selected`."""
    seen: set[str] = set()
    for name in table:
        says_who_won = any(re.fullmatch(_WINS, word) for word in _other_words(name))
        if says_who_won and name not in seen and (group := outcomes_like(table, name)):
            seen |= set(group)
            yield group


def outcomes_like(table: Table, first: str) -> list[str]:
    """Returns this 0/1 column of a side, and any for the other side and for a tie."""
    alike = [n for n in table if _other_words(n) and _other_words(n) <= _other_words(first)]
    from_zero = _count_from_zero(alike)
    side = {name: side_in(name, from_zero=from_zero) for name in [*alike, first]}
    if not side[first] or _as_indicators(table[first]) is None:
        return []
    sided = (
        n for n in [*alike, first] if side[n] is not None and _as_indicators(table[n]) is not None
    )
    return list({side[name]: name for name in sided}.values())


def _other_words(name: str) -> set[str]:
    return set(roles.words(name)) - {"0", *_SIDES}


def _count_from_zero(names: Iterable[str]) -> bool:
    digits = {word for name in names for word in roles.words(name)} & {"0", "1", "2"}
    return "0" in digits and "2" not in digits


def _sides(from_zero: bool) -> dict[str, int]:
    return _SIDES | ({"0": -1, "1": 1} if from_zero else {})


def from_outcomes(table: Table, names: list[str]) -> np.ndarray:
    """Returns -1, 0, +1 or NaN for each row, from one of the `outcome_groups`."""
    sides = np.array([side_in(name, from_zero=_count_from_zero(names)) for name in names])
    indicators = np.stack([_as_indicators(table[name]) for name in names], axis=1)  # type: ignore[misc]
    if np.count_nonzero(sides) == 1:  # Unless it is a tie, 0 means that the other side won.
        is_tie = (indicators[:, sides == 0] == 1).any(axis=1)
        return np.where(is_tie, 0, sides.sum() * (2 * indicators[:, sides != 0][:, 0] - 1))
    marked = np.nansum(indicators, axis=1)
    refuse(table[names[0]], marked > 1, "more than one outcome is marked in this row.")
    is_blank = marked == 0 if 0 in sides else np.isnan(indicators).all(axis=1)
    return np.where(is_blank, np.nan, np.nan_to_num(indicators) @ sides)


def _as_indicators(column: Column) -> np.ndarray | None:
    """Returns 1, 0, a half for a tie, or NaN; and `None` if the column holds anything else."""
    indicators = numbers.if_numeric(column)
    if indicators is None:
        indicators = cells.mapped(column, lambda text: cells.TRUTHS.get(text.lower()))
    return indicators if np.isin(indicators[~np.isnan(indicators)], (0, 0.5, 1)).all() else None


def from_words(column: Column, column_pairs: Iterable[Sequence[Column]]) -> np.ndarray:
    """Returns -1, 0, +1 or NaN for each row, and infinity where it names no winner.

    A cell may hold a word such as "left", the name of one of the `column_pairs`, or the winner's
    value in one of them. The reading that explains the most cells is used for the whole column,
    since `a` could also be an id.
    """
    column_pairs = list(column_pairs)
    headings = {key(sides[side].name): 2 * side - 1 for sides in column_pairs for side in (0, 1)}

    def side(text: str) -> int | None:
        if key(text) not in headings and (found := _SIDE_WORD.fullmatch(key(text))):
            return _sides(_count_from_zero(headings)).get(found[1])
        return headings.get(key(text), 0 if TIE.fullmatch(key(text)) else None)

    readings = [*(from_ids(column, sides) for sides in column_pairs), cells.mapped(column, side)]
    return min(readings, key=lambda reading: np.isinf(reading).sum())


def from_ids(column: Column, sides: Sequence[Column]) -> np.ndarray:
    """Returns picks as `from_words` does, for cells that repeat the winning side's value."""
    written = cells.text(column)
    is_a, is_b = (cells.mask(pc.equal(written, cells.text(side))) for side in sides)
    neither = cells.mapped(column, lambda text: 0 if TIE.fullmatch(key(text)) else None)
    return np.where(is_a | is_b, 1.0 * is_b - is_a, neither)


def if_mostly_understood(column: Column, picks: np.ndarray) -> np.ndarray | None:
    """Returns the picks, or `None` if over a tenth of the filled cells name no winner.

    If only a few name none, they are probably typos, and are refused.
    """
    if np.isfinite(picks).sum() <= 0.9 * np.sum(~np.isnan(picks)):
        return None
    problem = "{} names neither side of its pair, nor a tie. Correct it, or leave it blank."
    refuse(column, np.isinf(picks), problem)
    return picks


def from_numbers(column: Column, *, is_named_winner: bool) -> np.ndarray | None:
    """Returns picks from the codes 0 and 1 for a and b, or None if the column has other values.

    A column that is named as a winner may use 1 and 2 instead.
    """
    values = numbers.if_numeric(column)
    if values is None:
        values = _as_indicators(column)
    seen = set() if values is None else set(np.unique(values[~np.isnan(values)]))
    if values is not None and seen == {0, 1}:
        return 2 * values - 1
    if values is not None and is_named_winner and 2 in seen and seen <= {0, 1, 2}:
        advice = "Give the codes for a, a tie and b in that order, such as --scale 1,0,2."
        refuse(column, values == 0, f"the winners are 0, 1 and 2. {advice}")
        return 2 * values - 3
    return None
