"""Fitting with items held out, and scoring each item by the model that never saw it."""

import copy
import dataclasses
import functools

import numpy as np
from scipy.special import expit

from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting import calibration
from confdiff_jax.analysis.fitting.assessment.judges import flagged, judge_table
from confdiff_jax.analysis.fitting.learners.learner import Fold, Scorer
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.analysis.latent import observations
from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.scales import Scales
from confdiff_jax.held_out.adjustments import Adjustment
from confdiff_jax.held_out.scores import HeldOutScores, ScoredLabels
from confdiff_jax.judgments import Judgments, Labels

_ROWS_AT_ONCE, _ANSWERS_TO_ESTIMATE_JUDGES = 8_192, 50_000


class Folds:
    """A problem's folds. They share the tuning of one latent `model`, and so its judges."""

    def __init__(self, problem: Problem) -> None:
        self.problem, answers = problem, problem.judgments
        self.count = int(problem.fold_of_row.max()) + 1
        self.latent = functools.cache(self._latent)
        self.judges = typical = Judges.of(answers, Scales.typical(answers))
        self.judge_table, self.model = typical.table(answers), None
        if not problem.learner.is_network:
            self.model = self.latent(1.0)
        elif answers.has_several_judges or problem.model_judgments:  # Only to compare the judges.
            self.model = problem.sample(_ANSWERS_TO_ESTIMATE_JUDGES).fit(GRADES)
        if self.model:
            self.judges, self.judge_table = self.model.judges, judge_table(self.model)
            self.judge_table["answers"] = np.maximum(self.judge_table["answers"], typical.answers)
        problem.drop_labels_of(flagged(self.judge_table))

    def fold(
        self,
        number: int | None,
        adjustment: Adjustment,
        prior: float | None,
        weight: np.ndarray | float = 1.0,
    ) -> Fold:
        """Returns a fold, whose answers `weight` thins. Fold None holds nothing out."""
        problem, is_out = self.problem, self.problem.fold_of_row == number
        answers = _divided(self.judges.corrected(problem.judgments), adjustment.shrinkage)
        answers = dataclasses.replace(answers, weight=(answers.weight * weight).astype(np.float32))
        labels = problem.labels and problem.labels.take(~is_out[problem.labels.rows])
        for own in problem.model_judgments if problem.learner.is_network else ():
            share = self.judge_table["weight"].iloc[own.judge[0]]
            share = np.float32(share * min(1, len(problem.judgments) / len(own)))
            answers = answers.followed_by(dataclasses.replace(own, weight=own.weight * share))
        has_weight, is_held_out = answers.weight > 0, is_out[answers.rows].any(axis=1)
        watched = is_held_out & has_weight if (is_held_out & has_weight).any() else is_held_out
        train = answers.take(has_weight & ~is_held_out)
        held_out = None if number is None else answers.take(watched)

        @functools.cache
        def latent() -> LatentModel:
            model = self.latent(adjustment.shrinkage)
            kept, *of_models = (~is_out[m.answers.rows].any(axis=1) for m in (model, *model.models))
            others = self._level_and_labels(model, prior, labels)
            return model.given(weight * kept, of_models, others)

        to_train_on = problem.labels_to_train_on and labels
        return Fold(train, latent, held_out, prior, adjustment.start, to_train_on)

    def _latent(self, shrinkage: float) -> LatentModel:
        """Tunes the latent model to the answers, divided by the shrinkage."""
        problem, items, known = copy.copy(self.problem), len(self.problem.features), []
        problem.judgments = _divided(problem.judgments, shrinkage)
        if problem.prior:
            known.append(observations.of_level(problem.prior, problem.judgments, items))
        if labels := problem.labels_to_train_on:
            known.append(observations.of_labels(labels, 1.0, 0.0, items))
        score_prior = None if shrinkage == 1 else self.latent(1.0).prior
        return problem.fit(problem.meaning, score_prior, known)

    def _level_and_labels(
        self, model: LatentModel, prior: float | None, labels: Labels | None
    ) -> list[observations.Observations]:
        """Returns what a fold observes besides its answers."""
        scores, found = model.posterior.scores, []
        sample = scores[np.unique(model.answers.random_sample().rows)]
        if model.as_probabilities:
            # Pairs barely fix the mean probability. All folds get one, so their scores compare.
            level = prior or float(np.clip(expit(sample).mean(), 1e-3, 1 - 1e-3))
            found.append(observations.of_level(level, model.answers, len(scores)))
        if labels and len(labels.rows):
            scored = ScoredLabels(scores[labels.rows], labels.values)
            lines = calibration.Lines(scored, sample, self.problem.prior, model.as_probabilities)
            found.append(observations.of_labels(labels, *lines.best, len(scores)))
        return found


class CrossFit:
    """A model for each fold, with one adjustment, and their scores of what they held out.

    Attributes:
        held_out: the answers whose items were both held out, or None if there are none.
        labels: the labelled items that were held out, or None.
    """

    def __init__(self, folds: Folds, adjustment: Adjustment) -> None:
        self.folds, self.adjustment, problem = folds, adjustment, folds.problem
        each = [folds.fold(number, adjustment, problem.prior) for number in range(folds.count)]
        self.learned, self.labels = problem.learner.fit(problem.features, each), None
        if (labels := problem.labels) and (is_out := problem.fold_of_row[labels.rows] >= 0).any():
            self.labels = ScoredLabels(self._scores(labels.rows[is_out]), labels.values[is_out])
        self.held_out = self._held_out(problem, folds.judges)

    def _held_out(self, problem: Problem, judges: Judges) -> HeldOutScores | None:
        first, second = problem.fold_of_row[problem.judgments.rows].T
        # With a context, each fold's model gives each group an arbitrary offset, so both items must
        # be scored by the same model.
        comparable = first == second if problem.grouping.context else second >= 0
        # Judges are not weighted here, or those who happen to agree would count for more.
        turned = judges.turned(problem.judgments)
        usable = (first >= 0) & comparable & problem.grouping.is_informative & (turned.weight > 0)
        if not usable.any():
            return None
        turned, corrected = turned.take(usable), judges.corrected(problem.judgments.take(usable))
        answer = corrected.answer / np.float32(self.adjustment.shrinkage)
        return HeldOutScores(
            dataclasses.replace(turned, answer=answer).renumbered(problem.identity),
            self._scores(turned.rows),
            np.sign(turned.answer),
            labels=self.labels,
            was_still_improving=self.learned.was_still_improving,
        )

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        """Returns each row's score from the fold that held it out."""
        problem = self.folds.problem
        scores, fold = np.empty(rows.shape), problem.fold_of_row[rows]
        for number, scorer in enumerate(self.learned.scorers):
            scores[fold == number] = scores_at(scorer, problem.features, rows[fold == number])
        return scores


def _divided(answers: Judgments, shrinkage: float) -> Judgments:
    return dataclasses.replace(answers, answer=answers.answer / np.float32(shrinkage))


def scores_at(scorer: Scorer, features: Features, rows: np.ndarray) -> np.ndarray:
    """Returns the scores of these rows, each computed once, in chunks to copy few images."""
    distinct, place = np.unique(rows, return_inverse=True)
    parts = (distinct[at : at + _ROWS_AT_ONCE] for at in range(0, len(distinct), _ROWS_AT_ONCE))
    scores = np.concatenate([np.empty(0), *(scorer.score(features.take(part)) for part in parts)])
    return scores[place.reshape(rows.shape)]
