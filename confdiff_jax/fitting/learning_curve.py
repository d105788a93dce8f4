"""Whether more pairs would help: the same folds, fitted on a quarter and on half of their pairs."""

from typing import NamedTuple

import numpy as np

from confdiff_jax._held_out import Sample
from confdiff_jax.assessment.held_out_scores import HeldOutScores
from confdiff_jax.fitting.adjustments import Adjustment
from confdiff_jax.fitting.cross_fitting import Folds
from confdiff_jax.judgments import Judgments
from confdiff_jax.learners.learner import Learned
from confdiff_jax.metrics import Estimate

SHARES = (0.25, 0.5, 1.0)
_ENOUGH_HELD_OUT_PAIRS = 1_000
_FEWEST_TRAINING_PAIRS = 20


class LearningCurve(NamedTuple):
    """How agreement with held-out answers grows with the number of training pairs.

    Attributes:
        agreements: one for each of `SHARES`, all on the same held-out pairs.
        gain, gain_error: what doubling the pairs added on average, and its standard error.
    """

    agreements: list[Estimate]
    gain: float
    gain_error: float


def learning_curve(folds: Folds, adjustment: Adjustment, learned: Learned) -> LearningCurve | None:
    """Returns the learning curve, or None if the pairs are too few.

    To save time, it refits only as many folds as it takes to hold out enough pairs.
    """
    problem = folds.problem
    last_fold = np.sort(folds.fold_of_row[problem.judgments.rows].max(axis=1))
    count = 1 + max(0, last_fold[last_fold >= 0][:_ENOUGH_HELD_OUT_PAIRS].max())
    if (
        min(len(folds.fold(number, adjustment).train) for number in range(count))
        < _FEWEST_TRAINING_PAIRS
    ):
        return None
    weights = [_thinning(problem.judgments, share, problem.seed) for share in SHARES[:-1]]
    smaller = [folds.fold(number, adjustment, each) for each in weights for number in range(count)]
    if not all(len(fold.train) for fold in smaller):
        return None
    # Only large data have a single fold. Its fits run one at a time, since side by side each would
    # hold a copy of the features.
    batches = [smaller] if folds.count > 1 else [[fold] for fold in smaller]
    fits = (problem.learner.fit(problem.features, some, learned.tuning) for some in batches)
    scorers = [scorer for fit in fits for scorer in fit.scorers]
    scorers += learned.scorers[:count]
    by_share = [
        held_out
        for start in range(0, len(scorers), count)
        if (held_out := folds.held_out_scores(scorers[start : start + count], adjustment))
    ]
    by_share = [held_out.drawn_at_random() or held_out for held_out in by_share]
    if not by_share or not np.any(by_share[0].order):
        return None
    answers, decided = by_share[0].answers, np.asarray(by_share[0].order) != 0
    sample = Sample(answers.weight[decided], answers.rows[decided])
    # From a quarter to all is two doublings.
    gains = (_is_right(by_share[-1]) - _is_right(by_share[0]))[decided] / 2
    agreements = [held_out.agreement() for held_out in by_share]
    return LearningCurve(agreements, sample.mean(gains), sample.variance(gains) ** 0.5)


def _thinning(answers: Judgments, share: float, seed: int) -> np.ndarray:
    """Returns a weight for each answer, which keeps a random `share` of them."""
    rng = np.random.default_rng(seed)
    if not answers.are_from_ratings:
        return 1.0 * (rng.permutation(len(answers)) < share * len(answers))
    # Samples ratings, since a sample of pairs would still use nearly every rating.
    ratings = answers.ratings()
    is_kept = rng.permutation(len(ratings.item)) < share * len(ratings.item)
    return is_kept[ratings.of_pair].all(axis=1) / share


def _is_right(held_out: HeldOutScores) -> np.ndarray:
    """Returns 1 for each pair in the judges' order, 0 for one against it, and ½ for a tie."""
    return (1 + np.sign(np.diff(held_out.scores)[:, 0]) * held_out.order) / 2
