"""A ranking's reliabilities. Each is given only where a second way of measuring bears it out.

The overall one estimates the squared correlation of the scores with the true ones. The other two
are what studies of comparative judgement report (Kinnear, Jones and Davies, 2025). They come from a
plain Bradley-Terry fit with no prior, which sees only who won, and drifts where pairs are sparse.
"""

import math

import numpy as np
from scipy.special import expit

from confdiff_jax.analysis.latent.graph import design
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.judgments import Judgments

_ADJUSTMENT = 0.3  # Moves each item's wins toward half, so that an unbeaten one has a finite score.
_MOST_STEPS, _SETTLED, _DAMPING = 200, 2e-3, 0.7
_FEWEST_ITEMS = 3
_MOST_HALVINGS, _PAIRS_IN_ALL_HALVINGS = 100, 60_000
_PENALTY = 0.25  # A wide prior, which only stops the drift.
_FEWEST_COMPARISONS = 8  # For each item, on average.
_MOST_DISAGREEMENT, _MOST_EXCESS = 0.2, 0.15
_LARGEST_ERROR = 0.09  # A standard error: the figure is then 0.15 too high once in twenty times.


def overall_and_ssr(model: LatentModel, drawn: np.ndarray) -> tuple[float | None, float | None]:
    """Returns the overall reliability, and the scale separation one: 1 − mean(se²) / var(score).

    `drawn` has a row of centred scores, and then rows of their posterior draws. Both figures are
    checked against halves of the prompts, the judges or the answers, which rest on no model.
    """
    answers = model.judges.turned(model.answers)
    has_judges = answers.judge.min() >= 0 and np.ptp(answers.judge) > 0
    parts = answers.judge if has_judges else answers.source_numbers()
    parts = parts if answers.prompts is None else answers.prompts[:, 1]
    of_a_half = max(split_half(answers, parts, _PENALTY) or 0, 0)
    halves = 2 * of_a_half / (1 + of_a_half)

    drawn = drawn / (np.linalg.norm(drawn, axis=1, keepdims=True) + 1e-12)
    squares = np.maximum(drawn[1:] @ drawn[0], 0) ** 2
    is_sound = squares.std() <= _LARGEST_ERROR and halves >= squares.mean() - _MOST_DISAGREEMENT
    overall = min(float(squares.mean()), halves) if is_sound else None

    are_few = 2 * model.answers.weight.sum() < _FEWEST_COMPARISONS * len(np.unique(answers.rows))
    if are_few or answers.prompts is not None:  # It would take a prompt's votes as independent.
        return overall, None
    scores, information = _bradley_terry(model.answers, np.ones((len(answers), 1)))
    spread = max(np.var(scores[information > 0], ddof=1), 1e-12)
    ssr = float(max(1 - np.mean(1 / information[information > 0]) / spread, 0))
    is_too_high = overall is not None and ssr > overall + _MOST_EXCESS
    return overall, None if is_too_high or abs(ssr - halves) > _MOST_DISAGREEMENT else ssr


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
    for fits in np.arange(2 * count).reshape(2, -1).T:
        both = scores[(information[:, fits] > 0).all(axis=1)][:, fits]
        if len(both) >= _FEWEST_ITEMS and np.ptp(both, axis=0).min() > _SETTLED:
            correlations.append(np.corrcoef(both.T)[0, 1])
    return float(np.median(correlations)) if correlations else None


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

    by_pair, is_used = design(pair[:, None], 1, len(rows)).T, is_used.astype(np.float32)
    weights = answers.weight, answers.weight * np.sign(oriented)
    asked, b_leads = (by_pair @ (each[:, None] * is_used) for each in weights)
    gaps = design(rows, [-1, 1], rows.max() + 1)
    lead, either = gaps.T.tocsr(), abs(gaps.T.tocsr())
    is_judged = (played := either @ asked) > 0
    net_wins = lead @ b_leads * (1 - 2 * _ADJUSTMENT / np.maximum(played, 1))
    scores = np.zeros(played.shape, np.float32)
    for _ in range(_MOST_STEPS):
        chance = expit(gaps @ scores)
        information = either @ (asked * chance * (1 - chance))
        # The adjusted wins need not add up to the answers, so all scores drift: that is removed.
        slope = net_wins / 2 - lead @ (asked * (chance - 0.5)) - penalty * scores
        step = np.clip(slope / np.maximum(information + penalty, 1e-6), -1, 1)
        step = is_judged * (step - step.sum(axis=0) / np.maximum(is_judged.sum(axis=0), 1))
        scores += _DAMPING * step.astype(np.float32)
        if np.sqrt(np.mean(step**2)) < _SETTLED:
            break
    return scores, np.maximum(information, 1e-6) * is_judged
