"""What more answers would add to a model, from how far fits to two halves of them differ.

A learning curve of held-out agreement cannot tell: its steps are a point or two, and so is its
error. Two fits can be compared on any held-out items, with no answers about them, and how little
they agree shows how much of a score is noise. Halving the answers shows the noise that more pairs
would remove, and halving the items shows the rest, which only new items can.
"""

import math
from collections.abc import Sequence

import numpy as np

from confdiff_jax.analysis.fitting.assessment.findings import Forecast, agreement_at
from confdiff_jax.analysis.fitting.cross_fitting import CrossFit, scores_at
from confdiff_jax.analysis.fitting.folds import fold_of_items
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.judgments import Judgments

_FEWEST_TRAINING_PAIRS = 5  # In each half.
_ANSWERS_FOR_ONE_FOLD = 4_000  # With fewer, fits are quick and noisy, so more folds are averaged.
_MOST_PAIRS_SCORED = 2_000
_LEAST_CORRELATION = 0.05
_PAIRS_FOR_EACH_ITEM = 3  # With fewer, halving the answers halves the items too.


def forecast(fit: CrossFit, agreement: float) -> Forecast | None:
    """Returns the forecast for this held-out agreement, or None if the pairs are too few."""
    problem = fit.folds.problem
    answers, rng = problem.judgments, np.random.default_rng(problem.seed)
    numbers = range(min(math.ceil(_ANSWERS_FOR_ONE_FOLD / len(answers)), fit.folds.count))
    items = problem.held_out_together[answers.rows]

    splits = [_halves_of_answers(answers, rng) for _ in numbers]
    if (of_half := _noise_of_halves(fit, splits)) is None:
        return None
    # Each kind of noise falls in proportion to the data. These are for a fold's training data.
    from_pairs, from_items = of_half / 2, 0.0
    if items.size > _PAIRS_FOR_EACH_ITEM * len(np.unique(items)):
        splits = [_halves_of_items(items, rng) for _ in numbers]
        if (of_half := _noise_of_halves(fit, splits)) is not None:
            from_items = max(of_half - from_pairs / np.mean(splits), 0) / 2

    def agreement_with(pairs: float, items: float) -> float:
        """Takes multiples of all the pairs and items, of which a fold trains on only a part."""
        is_trained_on = problem.fold_of_row[answers.rows] != 0
        noise = from_pairs * is_trained_on.all(axis=1).mean() / pairs
        noise += from_items * is_trained_on.mean() / items
        return agreement_at(noise, measured=agreement, at_noise=from_pairs + from_items)

    now = agreement_with(1, 1)
    return Forecast(agreement_with(2, 1) - now, new_items=agreement_with(2, 2) - now)


def _noise_of_halves(fit: CrossFit, splits: Sequence[np.ndarray]) -> float | None:
    """Returns the ratio of noise to signal in a half's scores. Each fold has its own split."""
    folds, problem, gaps = fit.folds, fit.folds.problem, []
    weights = ((number, half) for number, both in enumerate(splits) for half in both)
    halves = [folds.fold(number, fit.adjustment, problem.prior, half) for number, half in weights]
    if min(len(half.train) for half in halves) < _FEWEST_TRAINING_PAIRS:
        return None
    # Only large data have a single fold. Its fits run one at a time, since side by side each would
    # hold a copy of the features.
    batches = [halves] if folds.count > 1 else [[half] for half in halves]
    scorers = (s for batch in batches for s in problem.learner.fit(problem.features, batch).scorers)
    for n, scorer in enumerate(scorers):
        gaps.append(np.diff(scores_at(scorer, problem.features, _held_out_pairs(problem, n // 2))))
    first, second = (np.concatenate(gaps[side::2])[:, 0] for side in (0, 1))
    correlation = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12)
    return float(1 / np.clip(correlation, _LEAST_CORRELATION, 1) - 1)


def _held_out_pairs(problem: Problem, number: int) -> np.ndarray:
    """Returns pairs of a fold's items: the judged ones if they stay within groups, or else any."""
    is_out = problem.fold_of_row == number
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
