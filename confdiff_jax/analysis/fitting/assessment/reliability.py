"""A ranking's reliabilities. Each is given only where a second way of measuring bears it out.

The overall one estimates the squared correlation of the scores with the true ones. The other two
are what studies of comparative judgement report (Kinnear, Jones and Davies, 2025). They come from a
plain Bradley-Terry fit with no prior, which sees only who won, and drifts where pairs are sparse.
"""

import math

import numpy as np
from scipy import sparse
from scipy.special import expit

from confdiff_jax.judgments import Judgments

GOOD_ENOUGH = 0.8
"""The scale separation reliability that the field asks for."""

_ADJUSTMENT = 0.3  # Moves each item's wins toward half, so that an unbeaten one has a finite score.
_MOST_STEPS, _SETTLED, _DAMPING = 200, 2e-3, 0.7
_FEWEST_ITEMS = 3
_MOST_HALVINGS, _PAIRS_IN_ALL_HALVINGS = 100, 60_000
_PENALTY = 0.25  # A wide prior, which only stops the drift.
_FEWEST_COMPARISONS = 8  # For each item, on average.
_MOST_DISAGREEMENT, _MOST_EXCESS = 0.2, 0.15
_LARGEST_ERROR = 0.09  # A standard error: the figure is then 0.15 too high once in twenty times.


def by_halves(answers: Judgments) -> float:
    """Returns the reliability that halves of the judges, or else of the answers, show.

    It rests on no model of the judges or the pairing, so it can check the other figures.
    """
    has_judges = answers.judge.min() >= 0 and np.ptp(answers.judge) > 0
    parts = answers.judge if has_judges else answers.source_numbers()
    of_a_half = max(split_half(answers, parts, _PENALTY) or 0, 0)
    return 2 * of_a_half / (1 + of_a_half)


def overall(scores: np.ndarray, draws: np.ndarray, halves: float) -> float | None:
    """Returns the lower of the posterior's reliability and the `halves`', if they roughly agree.

    `scores` and their `(draws, items)` posterior draws are centred.
    """
    correlations = draws @ scores / (np.linalg.norm(draws, axis=1) * np.linalg.norm(scores) + 1e-12)
    squares = np.maximum(correlations, 0) ** 2
    if squares.std() > _LARGEST_ERROR or halves < squares.mean() - _MOST_DISAGREEMENT:
        return None
    return min(float(squares.mean()), halves)


def scale_separation(answers: Judgments, halves: float, overall: float | None) -> float | None:
    """Returns 1 − mean(se²) / var(score), unless pairs are sparse or the other figures disagree."""
    if 2 * answers.weight.sum() < _FEWEST_COMPARISONS * len(np.unique(answers.rows)):
        return None
    scores, information = _bradley_terry(answers, np.ones((len(answers), 1)))
    is_judged = information > 0
    spread = np.var(scores[is_judged], ddof=1)
    found = float(max(1 - np.mean(1 / information[is_judged]) / max(spread, 1e-12), 0))
    if overall is not None and found > overall + _MOST_EXCESS:
        return None
    return found if abs(found - halves) <= _MOST_DISAGREEMENT else None


def split_half(answers: Judgments, part: np.ndarray, penalty: float = 0.0) -> float | None:
    """Returns the median correlation between the scores from two random halves of the parts.

    `part` has a number for each answer, such as its judge's. Returns None if no halves share enough
    items. Large studies are halved fewer times, since their halvings differ little.
    """
    parts, part = np.unique(part, return_inverse=True)
    if len(parts) < 2:
        return None
    pairs = answers.distinct_pairs()[0].max() + 1
    count = min(math.ceil(_PAIRS_IN_ALL_HALVINGS / pairs), _MOST_HALVINGS)
    is_first = np.tile(np.arange(len(parts)) % 2 == 0, (count, 1))
    half = np.random.default_rng(0).permuted(is_first, axis=1).T[part]
    scores, information = _bradley_terry(answers, np.hstack([half, ~half]), penalty)
    correlations = []
    for first, second in zip(range(count), range(count, 2 * count), strict=True):
        both = scores[(information[:, [first, second]] > 0).all(axis=1)][:, [first, second]]
        if len(both) >= _FEWEST_ITEMS and np.ptp(both, axis=0).min() > _SETTLED:
            correlations.append(np.corrcoef(both.T)[0, 1])
    return float(np.median(correlations)) if correlations else None


def answers_to_reach(goal: float, reliability: float, answers: int) -> int | None:
    """Returns how many more answers would reach the goal, by Spearman and Brown's formula.

    Returns None if the reliability is too low to extrapolate from.

    >>> answers_to_reach(0.8, 0.5, 100), answers_to_reach(0.8, 0.9, 100)
    (300, 0)
    """
    if reliability < 0.2:
        return None
    factor = goal * (1 - reliability) / (reliability * (1 - goal))
    return max(round(answers * (factor - 1)), 0)


def _bradley_terry(
    answers: Judgments, is_used: np.ndarray, penalty: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Returns `(items, fits)` scores and their information, which is 0 for an item not judged.

    Each column of `is_used` selects the answers of one fit. A tie is half a win. `penalty` is the
    precision of a normal prior.
    """
    pair, oriented = answers.distinct_pairs()
    rows = np.empty((pair.max() + 1, 2), int)
    rows[pair] = np.sort(answers.rows)

    def total(values: np.ndarray) -> np.ndarray:
        by_pair = sparse.csr_array((values.astype(np.float32), (pair, np.arange(len(pair)))))
        return by_pair @ is_used.astype(np.float32)

    asked, b_wins = total(answers.weight), total(answers.weight * (1 + np.sign(oriented)) / 2)
    pairs, shape = np.arange(len(rows)), (rows.max() + 1, len(rows))
    as_a, as_b = (
        sparse.csr_array((np.ones(len(pairs), np.float32), (side, pairs)), shape) for side in rows.T
    )
    either, lead = as_a + as_b, as_b - as_a
    played, won = either @ asked, as_a @ asked + lead @ b_wins
    is_judged = played > 0
    adjusted = won + _ADJUSTMENT * is_judged * (1 - 2 * won / np.maximum(played, 1))
    wanted, gaps = adjusted - as_a @ asked, lead.T.tocsr()
    scores = np.zeros(played.shape, np.float32)
    for _ in range(_MOST_STEPS):
        chance = expit(gaps @ scores)
        expected = asked * chance
        information = either @ (expected * (1 - chance))
        # The adjusted wins need not add up to the answers, so all scores drift: that is removed.
        slope = wanted - lead @ expected - penalty * scores
        step = np.clip(slope / np.maximum(information + penalty, 1e-6), -1, 1)
        step = is_judged * (step - step.sum(axis=0) / np.maximum(is_judged.sum(axis=0), 1))
        scores += _DAMPING * step.astype(np.float32)
        if np.sqrt(np.mean(step**2)) < _SETTLED:
            break
    return scores, np.maximum(information, 1e-6) * is_judged
