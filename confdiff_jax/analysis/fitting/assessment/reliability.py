"""The two reliabilities of a ranking that studies of comparative judgement report.

Both follow Kinnear, Jones and Davies (2025), so that they compare with published figures. They come
from a plain Bradley-Terry fit with no prior, which sees only who won, and knows no judges.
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


def scale_separation(answers: Judgments) -> float:
    """Returns 1 − mean(se²) / var(score), or 0 if that is negative."""
    scores, information = _bradley_terry(answers, np.ones((len(answers), 1)))
    is_judged = information > 0
    spread = np.var(scores[is_judged], ddof=1)
    return float(max(1 - np.mean(1 / information[is_judged]) / max(spread, 1e-12), 0))


def split_half(answers: Judgments, rng: np.random.Generator) -> float | None:
    """Returns the median correlation between the scores from two random halves of the judges.

    Returns None if there are no two judges, or no halves that share enough items. Large studies
    are halved fewer times, since their halvings differ little.
    """
    answers = answers.take(answers.judge >= 0)
    judges, judge = np.unique(answers.judge, return_inverse=True)
    if len(judges) < 2:
        return None
    pairs = answers.distinct_pairs()[0].max() + 1
    count = min(math.ceil(_PAIRS_IN_ALL_HALVINGS / pairs), _MOST_HALVINGS)
    half = rng.permuted(np.tile(np.arange(len(judges)) % 2 == 0, (count, 1)), axis=1).T[judge]
    scores, information = _bradley_terry(answers, np.hstack([half, ~half]))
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


def _bradley_terry(answers: Judgments, is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns `(items, fits)` scores and their information, which is 0 for an item not judged.

    Each column of `is_used` selects the answers of one fit. A tie is half a win.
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
        step = np.clip((wanted - lead @ expected) / np.maximum(information, 1e-6), -1, 1)
        step = is_judged * (step - step.sum(axis=0) / np.maximum(is_judged.sum(axis=0), 1))
        scores += _DAMPING * step.astype(np.float32)
        if np.sqrt(np.mean(step**2)) < _SETTLED:
            break
    return scores, np.maximum(information, 1e-6) * is_judged
