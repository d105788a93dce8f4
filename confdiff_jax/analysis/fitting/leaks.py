"""Finding leaks: columns whose values give the answers away."""

import numpy as np

from confdiff_jax.analysis.tables import numbers, roles
from confdiff_jax.analysis.tables.columns import Column, key
from confdiff_jax.analysis.tables.distinct import distinct_rows
from confdiff_jax.analysis.tables.table import Table
from confdiff_jax.judgments import Judgments

_PAIRS_LOOKED_AT = 10_000
_FEWEST_PAIRS = 30
_MOST_LEVELS = 12
_FEWEST_ITEMS_A_LEVEL = 5
_LEAST_EXPLAINED = 0.88
_LEAST_COVERED = 2 / 3
_LEAST_AGREEMENT, _LEAST_AGREEMENT_BY_SIZE = 0.97, 0.995


def find_leaks(table: Table, judgments: Judgments) -> list[str]:
    """Returns the names of the columns that each reproduce the answers almost exactly.

    Such a column differs within most pairs, and then nearly always orders the pair as the answer
    does, or nearly always the opposite way. A column of text counts only if it has few values, each
    shared by several items, since unique values could be fitted to any answers.
    """
    decided = np.flatnonzero((judgments.answer != 0) & (judgments.weight > 0))
    some = np.random.default_rng(0).choice(decided, min(len(decided), _PAIRS_LOOKED_AT), False)
    used, rows = np.unique(judgments.rows[some].ravel(), return_inverse=True)
    rows, answer = rows.reshape(-1, 2), judgments.answer[some]
    if len(np.unique(np.sort(rows), axis=0)) < _FEWEST_PAIRS:
        return []
    items = table.take(used)
    names = (name for name in items if not roles.is_id_or_row_number(name))
    return [
        name for name in names if _reproduces(_as_numbers(items[name], rows, answer), rows, answer)
    ]


def _as_numbers(column: Column, rows: np.ndarray, answer: np.ndarray) -> np.ndarray:
    """Returns a number for each item: its value, or how many categories its own beats, net."""
    is_code = roles.IDENTIFIER.fullmatch(key(column.name))
    if not is_code and (values := numbers.if_numeric(column)) is not None:
        return values
    level, first = distinct_rows([column], len(column))
    if len(first) > min(_MOST_LEVELS, len(column) / _FEWEST_ITEMS_A_LEVEL):
        return np.zeros(len(column))
    lead = np.zeros((len(first), len(first)))
    np.add.at(lead, (level[rows[:, 1]], level[rows[:, 0]]), answer)
    return np.sign(lead - lead.T).sum(axis=1)[level]


def _reproduces(values: np.ndarray, rows: np.ndarray, answer: np.ndarray) -> bool:
    """Returns whether the items' values order the pairs almost exactly as the answers do."""
    a, b = values[rows.T]
    points_to = 1 * (b > a) - 1 * (b < a)
    size, told_apart = np.abs(answer), points_to != 0
    if told_apart.sum() < _FEWEST_PAIRS or size[told_apart].sum() < _LEAST_COVERED * size.sum():
        return False
    agrees = (points_to * answer > 0)[told_apart]
    if not _follows_the_amounts(values, rows, answer):
        return False
    # A leaked label disagrees only with small answers, so agreement weighted by size is tried too.
    return (
        _agreement(agrees, np.ones(len(agrees))) >= _LEAST_AGREEMENT
        or _agreement(agrees, size[told_apart]) >= _LEAST_AGREEMENT_BY_SIZE
    )


def _follows_the_amounts(values: np.ndarray, rows: np.ndarray, answer: np.ndarray) -> bool:
    """Returns whether differences of the values, or of their ranks, explain the answers' sizes.

    A good real feature may get every sign right, but only a leak also gives the size. Answers that
    all have one size pass.
    """
    size = np.abs(answer)
    if size.min() == size.max():
        return True
    known = ~np.isnan(values[rows]).any(axis=1)
    place = np.searchsorted(np.sort(values), values).astype(float)
    gaps = (
        np.diff(each[rows[known]])[:, 0] for each in (values / np.nanmax(np.abs(values)), place)
    )
    answer = answer[known]
    return any(
        (gap @ answer) ** 2 >= _LEAST_EXPLAINED * (gap @ gap) * (answer @ answer) for gap in gaps
    )


def _agreement(agrees: np.ndarray, weight: np.ndarray) -> float:
    """Returns the weighted share on the majority's side, counting one extra disagreement.

    The extra one keeps a few pairs that agree by luck from raising an alarm.
    """
    return max(weight[agrees].sum(), weight[~agrees].sum()) / (weight.sum() + weight.mean())
