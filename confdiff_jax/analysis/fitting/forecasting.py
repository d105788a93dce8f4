"""What more answers would add to a model, from how far fits to two halves of them differ.

A learning curve of held-out agreement cannot tell: its steps are a point or two, and so is its
error. Two fits can be compared on any held-out items, with no answers about them, and how little
they agree shows how much of a score is noise. Halving the answers shows the noise that more pairs
would remove, and halving the items shows the rest, which only new items can.
"""

import math
from collections.abc import Sequence

import numpy as np

from confdiff_jax.analysis.fitting.assessment.forecast import Forecast, agreement_at
from confdiff_jax.analysis.fitting.cross_fitting import Folds, scores_at
from confdiff_jax.analysis.fitting.folds import fold_of_items
from confdiff_jax.analysis.fitting.learners.learner import Learned
from confdiff_jax.held_out.adjustments import Adjustment
from confdiff_jax.judgments import Judgments

_FEWEST_TRAINING_PAIRS = 5  # In each half.
_ANSWERS_FOR_ONE_FOLD = 4_000  # With fewer, fits are quick and noisy, so more folds are averaged.
_MOST_PAIRS_SCORED = 2_000
_LEAST_CORRELATION = 0.05
_PAIRS_FOR_EACH_ITEM = 3  # With fewer, halving the answers halves the items too.


def forecast(
    folds: Folds, adjustment: Adjustment, learned: Learned, agreement: float
) -> Forecast | None:
    """Returns the forecast for this held-out agreement, or None if the pairs are too few."""
    problem = folds.problem
    answers, rng = problem.judgments, np.random.default_rng(problem.seed)
    numbers = range(min(math.ceil(_ANSWERS_FOR_ONE_FOLD / len(answers)), folds.count))
    items = problem.held_out_together[answers.rows]

    splits = [_halves_of_answers(answers, rng) for _ in numbers]
    if (of_half := _noise_of_halves(folds, adjustment, learned, splits)) is None:
        return None
    # Each kind of noise falls in proportion to the data. These are for a fold's training data.
    from_pairs, from_items = of_half / 2, 0.0
    if items.size > _PAIRS_FOR_EACH_ITEM * len(np.unique(items)):
        splits = [_halves_of_items(items, rng) for _ in numbers]
        if (of_half := _noise_of_halves(folds, adjustment, learned, splits)) is not None:
            from_items = max(of_half - from_pairs / np.mean(splits), 0) / 2

    def agreement_with(pairs: float, items: float) -> float:
        """Takes multiples of all the pairs and items, of which a fold trains on only a part."""
        is_trained_on = folds.fold_of_row[answers.rows] != 0
        noise = from_pairs * is_trained_on.all(axis=1).mean() / pairs
        noise += from_items * is_trained_on.mean() / items
        return agreement_at(noise, measured=agreement, at_noise=from_pairs + from_items)

    now = agreement_with(1, 1)
    return Forecast(agreement_with(2, 1) - now, new_items=agreement_with(2, 2) - now)


def _noise_of_halves(
    folds: Folds, adjustment: Adjustment, learned: Learned, splits: Sequence[np.ndarray]
) -> float | None:
    """Returns the ratio of noise to signal in a half's scores. Each fold has its own split."""
    features, prior, gaps = folds.problem.features, folds.problem.prior, []
    halves = [folds.fold(n, adjustment, prior, h) for n, both in enumerate(splits) for h in both]
    if min(len(half.train) for half in halves) < _FEWEST_TRAINING_PAIRS:
        return None
    # Only large data have a single fold. Its fits run one at a time, since side by side each would
    # hold a copy of the features.
    batches = [halves] if folds.count > 1 else [[half] for half in halves]
    fits = (folds.problem.learner.fit(features, batch, learned.tuning) for batch in batches)
    scorers = [scorer for fit in fits for scorer in fit.scorers]
    for number in range(len(splits)):
        pairs, own = _held_out_pairs(folds, number), scorers[2 * number : 2 * number + 2]
        gaps.append(np.diff([scores_at(each, features, pairs) for each in own])[..., 0])
    first, second = np.hstack(gaps)
    correlation = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12)
    return float(1 / np.clip(correlation, _LEAST_CORRELATION, 1) - 1)


def _held_out_pairs(folds: Folds, number: int) -> np.ndarray:
    """Returns pairs of a fold's items: the judged ones if they stay within groups, or else any."""
    problem, is_out = folds.problem, folds.fold_of_row == number
    if problem.grouping.context:
        rows = problem.judgments.rows
        return rows[is_out[rows].all(axis=1)][:_MOST_PAIRS_SCORED]
    rows = np.flatnonzero(is_out)[:_MOST_PAIRS_SCORED]
    return np.random.default_rng(number).choice(rows, (_MOST_PAIRS_SCORED, 2))


def _halves_of_answers(answers: Judgments, rng: np.random.Generator) -> np.ndarray:
    """Returns `(2, n)` weights. Pairs that come from one answer of a judge's stay together."""
    if answers.are_from_ratings:
        ratings = answers.ratings()
        half = (rng.permutation(len(ratings.item)) % 2)[ratings.of_pair]
        # Half of the ratings leave a quarter of the pairs, which then count twice.
        return np.stack([2.0 * (half == side).all(axis=1) for side in (0, 1)])
    source = answers.source_numbers()
    half = (rng.permutation(source.max() + 1) % 2)[source]
    return np.stack([1.0 - half, half])


def _halves_of_items(items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns `(2, n)` weights, which keep the pairs that lie within each half of the items."""
    half = fold_of_items(items, int(items.max()) + 1, 2, rng)[items]
    return np.stack([1.0 * (half == side).all(axis=1) for side in (0, 1)])
