"""Screening a study for what would mislead a fit: few or sorted pairs, leaks and contexts.

A leak is a column whose values give the answers away. A context is one whose groups the pairs do
not cross: if both items of every pair belong to one user, say, then anything that shifts all of a
user's probabilities cancels in the answers. Items can be ranked within such a group, not across.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax.analysis.encoders import Encoder, ItemRows, TableEncoder
from confdiff_jax.analysis.fitting.settings import MATCH
from confdiff_jax.analysis.tables import frames, numbers, roles
from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.analysis.tables.distinct import distinct_rows
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import Judgments

FEWEST_PAIRS, _FEW_PAIRS, _SORTED_SHARE = 10, 100, 0.8
_PAIRS_TO_TELL, _PAIRS_FOR_A_CONTEXT, _PAIRS_FOR_A_LEAK = 30, 2_000, 10_000
_MOST_LEVELS, _FEWEST_ITEMS_A_LEVEL = 12, 5
_LEAST_EXPLAINED, _LEAST_COVERED = 0.88, 2 / 3
_LEAST_AGREEMENT, _LEAST_AGREEMENT_BY_SIZE = 0.97, 0.995


class Grouping(NamedTuple):
    """How pairs relate to groups.

    Attributes:
        context: the columns that define groups which too few pairs cross. It is usually empty.
        is_informative: a mask of the pairs to assess the model on. If enough pairs cross groups, it
            has only those, since only they can show that a group's offset is wrong.
    """

    context: tuple[str, ...]
    is_informative: np.ndarray


def grouping_of(items: ItemRows, rows: np.ndarray, encoder: Encoder) -> Grouping:
    """Returns the grouping by columns in which a pair's items match far more than by chance."""
    everything = np.ones(len(rows), bool)
    if not isinstance(encoder, TableEncoder) or len(items.shape) > 2:
        return Grouping((), everything)
    items = (
        items
        if isinstance(items, pd.DataFrame)
        else frames.of_caller(pd.DataFrame(items, copy=False))
    )
    left_out = set(map(key, encoder.kinds)) - set(map(key, encoder.columns))
    some = rows[:: 1 + len(rows) // _PAIRS_FOR_A_CONTEXT]
    considered = (name for name in items if key(name) not in left_out)
    shared = [name for name in considered if _is_mostly_shared(_values(items[name], some))]
    crossing = everything.copy()
    for name in shared:
        crossing &= np.not_equal(*_values(items[name], rows).T)
    if shared and crossing.sum() < _PAIRS_TO_TELL:
        return Grouping(tuple(map(str, shared)), everything)
    return Grouping((), crossing)


def _values(column: pd.Series, rows: np.ndarray) -> np.ndarray:
    """Returns `(n, 2)` codes for a column's values on both sides, equal where the values are."""
    return distinct_rows([column.iloc[rows.ravel()]], rows.size)[0].reshape(-1, 2)


def _is_mostly_shared(values: np.ndarray) -> bool:
    same = np.mean(values[:, 0] == values[:, 1])
    chance = np.sum((np.bincount(values.ravel()) / values.size) ** 2)
    error = np.sqrt(chance * (1 - chance) / len(values))
    return bool(same - chance > max((1 - chance) / 2, 4 * error))


def find_leaks(table: pd.DataFrame, judgments: Judgments) -> list[str]:
    """Returns the names of the columns that each reproduce the answers almost exactly.

    Such a column differs within most pairs, and then nearly always orders the pair as the answer
    does, or nearly always the opposite way. A column of text counts only if it has few values, each
    shared by several items, since unique values could be fitted to any answers.
    """
    decided = np.flatnonzero((judgments.answer != 0) & (judgments.weight > 0))
    some = np.random.default_rng(0).choice(decided, min(len(decided), _PAIRS_FOR_A_LEAK), False)
    used, rows = np.unique(judgments.rows[some].ravel(), return_inverse=True)
    rows, answer = rows.reshape(-1, 2), judgments.answer[some]
    if len(np.unique(np.sort(rows), axis=0)) < _PAIRS_TO_TELL:
        return []
    items = table.take(used)
    columns = (items[name] for name in items if not roles.is_id_or_row_number(name))
    return [c.name for c in columns if _reproduces(_as_numbers(c, rows, answer), rows, answer)]


def _as_numbers(column: pd.Series, rows: np.ndarray, answer: np.ndarray) -> np.ndarray:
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
    if told_apart.sum() < _PAIRS_TO_TELL or size[told_apart].sum() < _LEAST_COVERED * size.sum():
        return False
    agrees, size = (points_to * answer > 0)[told_apart], size[told_apart]
    # A leaked label disagrees only with small answers, so agreement weighted by size is tried too.
    tests = (np.ones(len(size)), _LEAST_AGREEMENT), (size, _LEAST_AGREEMENT_BY_SIZE)
    # One extra disagreement keeps a few pairs that agree by luck from raising an alarm.
    return _follows_the_amounts(values, rows, answer) and any(
        max(weight @ agrees, weight @ ~agrees) >= least * (weight.sum() + weight.mean())
        for weight, least in tests
    )


def _follows_the_amounts(values: np.ndarray, rows: np.ndarray, answer: np.ndarray) -> bool:
    """Returns whether differences of the values, or of their ranks, explain the answers' sizes.

    A good real feature may get every sign right, but only a leak also gives the size. Answers that
    all have one size pass.
    """
    if np.ptp(np.abs(answer)) == 0:
        return True
    known = ~np.isnan(values[rows]).any(axis=1)
    both = np.stack([values / np.nanmax(np.abs(values)), np.searchsorted(np.sort(values), values)])
    gaps, c = np.diff(both[:, rows[known]])[..., 0], answer[known]
    return any((gap @ c) ** 2 >= _LEAST_EXPLAINED * (gap @ gap) * (c @ c) for gap in gaps)


def checked_pairs(answers: Judgments, method: str, seed: int) -> tuple[Judgments, Warnings]:
    """Warns of few or sorted pairs. The papers' risks need random sides, so get them swapped."""
    (pair, _), warnings = answers.distinct_pairs(), {}
    if (count := min(int(pair.max()) + 1, len(answers.first_of_each_source()))) < _FEW_PAIRS:
        warnings["few pairs"] = (
            f"{count} different pairs are very few. Expect a weak model and wide intervals below "
            f"{_FEW_PAIRS}; several hundred serve far better."
        )
    signs = np.sign(np.bincount(pair, np.sign(answers.answer)))  # A repeated pair counts once.
    excess, decided = abs(signs.sum()), np.count_nonzero(signs)
    is_uneven = excess > 4 * np.sqrt(decided) or excess == decided >= FEWEST_PAIRS
    if answers.are_from_sets or not is_uneven:
        return answers, warnings
    share = (1 + excess / decided) / 2
    start = "The pairs are sorted: one" if share >= _SORTED_SHARE else "One"
    said = f"{start} side is ahead in {share:.0%} of the pairs, far more than chance allows."
    remedy = "The fit needs no random order, and allows for any lean of the judges that it finds."
    if method != MATCH and answers.kind == "amounts":
        remedy = f"{method} needs random order, so sides were swapped at random."
        swap = np.random.default_rng([seed, 1]).random(len(answers)) < 0.5
        rows = np.where(swap[:, None], answers.rows[:, ::-1], answers.rows)
        answer = np.where(swap, -answers.answer, answers.answer)
        answers = dataclasses.replace(answers, rows=rows, answer=answer)
    return answers, warnings | {"sorted pairs": f"{said} {remedy}"}
