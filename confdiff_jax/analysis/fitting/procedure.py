"""The fit: hold items out, learn from everything, calibrate, and then assess."""

import dataclasses
import functools
from typing import Literal

import numpy as np

from confdiff_jax._support import progress
from confdiff_jax._support.errors import InputError, TrainingError
from confdiff_jax.analysis.fitting import calibration
from confdiff_jax.analysis.fitting.assessment.claims import assess_fit
from confdiff_jax.analysis.fitting.assessment.disputes import contradictions
from confdiff_jax.analysis.fitting.assessment.findings import Forecast
from confdiff_jax.analysis.fitting.assessment.influence import Influence
from confdiff_jax.analysis.fitting.assessment.model_judges import ModelCheck, checks
from confdiff_jax.analysis.fitting.calibration import Calibration
from confdiff_jax.analysis.fitting.cross_fitting import CrossFit, Folds, scores_at
from confdiff_jax.analysis.fitting.forecasting import forecast
from confdiff_jax.analysis.fitting.learners.learner import Learned
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.analysis.fitting.score_scale import ScoreScale
from confdiff_jax.analysis.latent import amounts
from confdiff_jax.analysis.latent.amounts import Meaning
from confdiff_jax.analysis.latent.likelihoods import GAP_PER_ANSWER
from confdiff_jax.analysis.latent.model import GRADES
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.analysis.latent.solving import threads_for
from confdiff_jax.held_out import adjustments, warnings
from confdiff_jax.held_out.adjustments import Adjustment
from confdiff_jax.held_out.scores import HeldOutScores
from confdiff_jax.held_out.warnings import Warnings

_MOST_PAIRS_SCORED = 50_000
_FAR_FROM_THE_PRIOR = 0.1

LevelSource = Literal["prior", "labels", "pairs", "median"]
"""What fixes the share of positives. Only a model that an earlier release stored has "median"."""


class Fit:
    """The final model, and the cross-validation that measured its quality.

    Attributes:
        calibration: the line from score to log-odds.
        called_positive: the share of the judged items that the model labels 1.
    """

    def __init__(self, problem: Problem) -> None:
        """Tunes the latent model, fits the folds and the final model, calibrates and assesses."""
        self.problem = problem
        with (
            threads_for(len(problem.features)),
            progress.bar("Fitting", 3, show=problem.shows_progress) as update,
        ):
            update(0, "judges and answers")
            self.folds = Folds(problem)
            update(1, "held-out items")
            self.cross_fit, prior = _cross_validated(self.folds)
            held_out, kept_epoch = self.cross_fit.held_out, self.cross_fit.learned.kept_epoch
            update(2, "final model")
            everything = self.folds.fold(None, self.cross_fit.adjustment, prior)
            self.final = problem.learner.fit(problem.features, [everything], kept_epoch)
            scores = _judged_scores(problem, self.final)
            model = None if problem.learner.is_network else everything.latent()
            self.meaning = model.meaning if model else _meaning_for_network(problem, held_out)
            self.scale = ScoreScale.of(problem, model, scores, held_out)
            update(3, "")

        self.calibration, predicted, found = self._calibrated(scores)
        quality = assess_fit(
            held_out and dataclasses.replace(held_out, expected_answers=self.scale.gaps),
            self.cross_fit.labels,
            predicted,
            problem.prior,
            problem.grouping.context,
            self.meaning and self.meaning.amounts_are,
        )
        quality = quality.warning(found if quality.learned else {})
        self.quality = quality if self.level_from else quality.without_cut()
        share = float(np.mean(self.calibration(scores) >= 0))
        self.called_positive = share if self.level_from else None

    @property
    def level_from(self) -> LevelSource | None:
        """What backs the probabilities and labels. With nothing, the model gives only scores."""
        problem, labels = self.problem, self.cross_fit.labels
        if problem.prior:
            return "prior"
        if labels and np.ptp(labels.values):
            return "labels"
        are_probabilities = self.meaning and self.meaning.amounts_are == "probabilities"
        # Pairs that stay within groups say nothing of how many in a group are positive.
        return "pairs" if are_probabilities and not problem.grouping.context else None

    def refuse_opposed_labels(self) -> None:
        """Either the labels or the answers are the wrong way round, and nothing shows which."""
        if self.quality.labels_are_opposed:
            raise InputError(self.quality.withheld)

    @functools.cached_property
    def forecast(self) -> Forecast | None:
        """What more answers would add. It needs more fits, so it is computed on first use."""
        if not (self.quality.learned and self.quality.agreement):
            return None
        with threads_for(len(self.problem.features)):
            return forecast(self.cross_fit, self.quality.agreement.value)

    @functools.cached_property
    def model_checks(self) -> list[ModelCheck]:
        problem, model = self.problem, self.folds.model
        if problem.model_judgments and problem.learner.is_network:  # Its model is of a sample.
            model = problem.fit(GRADES, ScorePrior.of(len(problem.features)))
        return checks(model, problem.items, problem.item_rows) if model else []

    def influence(self) -> Influence:
        with threads_for(len(self.problem.features)):
            answers = self.folds.judges.turned(self.problem.judgments)
            return Influence(self.problem, self.final.scorers[0], answers)

    def contradictions(self) -> np.ndarray:
        problem, answers = self.problem, self.problem.judgments
        # With a context, such as the user, one item's rows may rightly differ, so they stay apart.
        answers = answers if problem.grouping.context else answers.renumbered(problem.identity)
        with threads_for(len(problem.features)):
            return contradictions(answers, self.folds.judges)

    def _calibrated(self, scores: np.ndarray) -> tuple[Calibration, np.ndarray | None, Warnings]:
        """Returns the line, its held-out call on any labels, and warnings."""
        prior, held_out, labels = self.problem.prior, self.cross_fit.held_out, self.cross_fit.labels
        are_log_odds = self.meaning is not None and self.meaning.as_probabilities
        if labels and np.ptp(labels.values):
            sample = held_out and held_out.drawn_at_random()
            population = np.r_[labels.scores, sample.scores.ravel() if sample else scores]
            lines = calibration.Lines(labels, population, prior, are_log_odds)
            return lines.best, lines.held_out_probabilities() >= 0.5, {}
        if are_log_odds:
            return Calibration(), None, {}
        are_grades = self.meaning and not self.scale.through_sigmoid
        slope = GAP_PER_ANSWER * self.scale.unit if are_grades else 1.0
        line = Calibration(slope, calibration.threshold_for_share(scores, prior or 0.5))
        reached = float(np.mean(scores > line.threshold))
        if prior and abs(reached - prior) > _FAR_FROM_THE_PRIOR:
            return line, None, warnings.tied_scores(prior, reached)
        return line, None, {}


def _cross_validated(folds: Folds) -> tuple[CrossFit, float | None]:
    """Returns the folds' fit with the best adjustment, and the prior for the final fit."""
    problem, cross_fit = folds.problem, functools.cache(functools.partial(CrossFit, folds))
    is_network = problem.learner.is_network
    if problem.judgments.kind == "picks" or not (is_network or folds.latent(1.0).as_probabilities):
        return cross_fit(Adjustment()), problem.prior
    ((adjustment, prior, held_out),) = adjustments.decide(
        lambda tried, stage: [cross_fit(each).held_out for each in tried],
        1,
        prior=problem.prior,
        rescale=problem.settings.rescale,
        depends_on_start=is_network,
        context=problem.grouping.context,
    )
    if problem.labels and not problem.prior:
        # The labels' line is fitted to the folds' scores, so the final model keeps their level.
        prior = held_out.mean_probability if held_out and is_network and prior else None
    return cross_fit(adjustment), prior


def _meaning_for_network(problem: Problem, held_out: HeldOutScores | None) -> Meaning | None:
    """Decides from the network's own scores, since it may see what the kernels cannot."""
    if problem.judgments.kind == "picks":
        return None
    if problem.meaning is None and held_out:
        return amounts.decide(held_out.answers, held_out.scores)
    return problem.meaning or Meaning("undecided", "no pair could be held out")


def _judged_scores(problem: Problem, final: Learned) -> np.ndarray:
    """Returns the final scores of both items of the random pairs, and checks them."""
    rows = problem.judgments.random_sample().rows[:_MOST_PAIRS_SCORED]
    scores = scores_at(final.scorers[0], problem.features, rows.ravel())
    if not np.isfinite(scores).all():
        name = problem.learner.name
        raise TrainingError(f"The model {name!r} gives NaN or infinite scores. Try another model.")
    return scores
