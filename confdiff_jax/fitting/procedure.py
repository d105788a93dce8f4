"""The fit: hold items out to tune and to assess, then learn from every answer."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from confdiff_jax.assessment import warnings
from confdiff_jax.assessment.held_out_scores import HeldOutScores, ScoredLabels
from confdiff_jax.assessment.labels import share
from confdiff_jax.assessment.quality import Quality, assess
from confdiff_jax.errors import TrainingError
from confdiff_jax.fitting import adjustments, calibration, crowd
from confdiff_jax.fitting.adjustments import Adjustment
from confdiff_jax.fitting.calibration import Calibration
from confdiff_jax.fitting.cross_fitting import CrossFit, Folds, adjusted, judges_of, scores_at
from confdiff_jax.fitting.judges import Judges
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
        cut, quality = _cut_picks(problem, final, cross_fit(adjustment).held_out)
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
    labels = (
        held_out.labels if held_out and quality.learned and not problem.grouping.context else None
    )
    # People's amounts are often timid, and then only labels show how sure the model may be.
    if held_out and labels and calibration.slope_is_wrong(labels):
        cut, quality = _calibrate_amounts(problem, held_out, labels, quality)
        prior = problem.prior  # The calibration sets the level, from that of the folds.
    final = final_fit(adjustment, prior)
    _judged_scores(problem, final, most_pairs=100)
    return Fit(folds, judges, adjustment, cross_fit(adjustment), final, cut, quality)


def _folds_and_judges(problem: Problem) -> tuple[Folds, Judges]:
    features, others = problem.features, None
    if problem.judgments.judge_names:
        summaries = crowd.summaries_of(features, problem.seed)
        others = crowd.Crowd(len(features), summaries, problem.seed)
    return Folds(problem, others), judges_of(problem.judgments, others)


def _cut_picks(
    problem: Problem, final: Learned, held_out: HeldOutScores | None
) -> tuple[Calibration, Quality]:
    """Picks give a ranking. The prior cuts it, or else the labels, or else the median."""
    scores, prior = _judged_scores(problem, final, _MOST_PAIRS_TO_CUT_BY), problem.prior
    threshold = float(np.quantile(scores, 1 - (prior or 0.5)))
    if held_out is None or held_out.labels is None:
        quality = assess(held_out, prior, problem.grouping.context)
        return Calibration(1.0, threshold), quality.warning({} if prior else warnings.MEDIAN_CUT)

    labels, fixed = held_out.labels, threshold if prior else None
    calibrated = labels._replace(scores=calibration.cross_validated(labels, fixed))
    quality = assess(dataclasses.replace(held_out, labels=calibrated), prior)
    return calibration.from_labels(labels, fixed), _with_share_of(labels, quality, prior)


def _calibrate_amounts(
    problem: Problem, held_out: HeldOutScores, labels: ScoredLabels, quality: Quality
) -> tuple[Calibration, Quality]:
    cut, fixed = calibration.from_labels(labels), None
    if problem.prior:
        fixed = calibration.threshold_for_mean(held_out.scores, cut.slope, problem.prior)
        cut = cut._replace(threshold=fixed)
    # What the pairs alone say of the level and the scale no longer holds for this model.
    ranking = Quality(
        learned=True, prior=quality.prior, r_squared=quality.r_squared, agreement=quality.agreement
    )
    predicted = calibration.cross_validated(labels, fixed) >= 0
    quality = ranking.measured_on(predicted, labels.values > 0)
    return cut, _with_share_of(labels, quality, problem.prior)


def _with_share_of(labels: ScoredLabels, quality: Quality, prior: float | None) -> Quality:
    positives = share(labels.values > 0)
    assert positives is not None
    interval = (positives.low, positives.high)
    return dataclasses.replace(quality, prior=prior or positives.value, prior_interval=interval)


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
