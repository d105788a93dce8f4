"""The fit: hold items out to tune and to assess, then learn from every answer."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from confdiff_jax.assessment.held_out_scores import HeldOutScores
from confdiff_jax.assessment.quality import Quality
from confdiff_jax.errors import TrainingError
from confdiff_jax.fitting import adjustments, crowd, cutting
from confdiff_jax.fitting.adjustments import Adjustment
from confdiff_jax.fitting.calibration import Calibration
from confdiff_jax.fitting.cross_fitting import CrossFit, Folds, adjusted, judges_of, scores_at
from confdiff_jax.fitting.judges import Judges
from confdiff_jax.fitting.learning_curve import LearningCurve, learning_curve
from confdiff_jax.fitting.problem import Problem
from confdiff_jax.learners.learner import Fold, Learned
from confdiff_jax.learners.posterior import threads_for

_MOST_PAIRS_TO_CUT_BY = 50_000


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    """The final model, and the held-out fit that its quality was measured on."""

    folds: Folds
    judges: Judges
    adjustment: Adjustment
    cross_fit: CrossFit
    final: Learned
    calibration: Calibration
    quality: Quality

    @functools.cached_property
    def learning_curve(self) -> LearningCurve | None:
        """The fits on fewer pairs, which are made only if they are asked for."""
        with threads_for(len(self.folds.problem.features)):
            return learning_curve(self.folds, self.adjustment, self.cross_fit.learned)


def fit(problem: Problem) -> Fit:
    """Estimates the judges, fits the folds, assesses them, and fits the final model."""
    with threads_for(len(problem.features)):
        return _fit(problem)


def _fit(problem: Problem) -> Fit:
    folds, judges = _folds_and_judges(problem)
    cross_fit = functools.cache(folds.cross_fit)

    def final_fit(adjustment: Adjustment, prior: float | None) -> Learned:
        answers = adjusted(problem.judgments, judges, adjustment)
        if not answers.weight.all():
            answers = answers.take(answers.weight > 0)
        everything = Fold(answers, None, prior, adjustment.start, problem.labels_to_train_on)
        tuning = cross_fit(adjustment).learned.tuning
        return problem.learner.fit(problem.features, [everything], tuning)

    if problem.judgments.kind == "picks":
        adjustment = Adjustment()
        final = final_fit(adjustment, problem.prior)
        scores = _judged_scores(problem, final, _MOST_PAIRS_TO_CUT_BY)
        cut, quality = cutting.cut_picks(problem, cross_fit(adjustment), scores)
        return Fit(folds, judges, adjustment, cross_fit(adjustment), final, cut, quality)

    def held_out_fit(tried: Sequence[Adjustment], stage: str) -> list[HeldOutScores | None]:
        return [cross_fit(each).held_out for each in tried]

    ((adjustment, prior, quality),) = adjustments.decide(
        held_out_fit,
        1,
        prior=problem.prior,
        rescale=problem.rescale,
        depends_on_start=problem.learner.depends_on_start,
        context=problem.grouping.context,
    )
    held_out, cut = cross_fit(adjustment).held_out, Calibration()
    has_one_level = quality.learned and not problem.grouping.context
    if held_out and has_one_level and cutting.labels_overrule(held_out, problem.prior):
        cut, quality = cutting.calibrate_amounts(held_out, quality, problem.prior)
        prior = problem.prior  # The calibration sets the level, from that of the folds.
    final = final_fit(adjustment, prior)
    _judged_scores(problem, final, most_pairs=100)  # Only to refuse scores that are not finite.
    return Fit(folds, judges, adjustment, cross_fit(adjustment), final, cut, quality)


def _folds_and_judges(problem: Problem) -> tuple[Folds, Judges]:
    features, others = problem.features, None
    if problem.judgments.judge_names:
        summaries = crowd.summaries_of(features, problem.seed)
        others = crowd.Crowd(len(features), summaries, problem.seed)
    return Folds(problem, others), judges_of(problem.judgments, others)


def _judged_scores(problem: Problem, final: Learned, most_pairs: int) -> np.ndarray:
    """Returns the scores of the sides of the random pairs, and refuses a model that has none."""
    rows = problem.judgments.random_sample().rows
    distinct, place = np.unique(rows[:: 1 + len(rows) // most_pairs], return_inverse=True)
    scores = scores_at(final.scorers[0], problem.features, distinct)
    if not np.isfinite(scores).all():
        raise TrainingError(
            f"The model {problem.learner.name!r} gives NaN or infinite scores. Try another model."
        )
    return scores[place.ravel()]
