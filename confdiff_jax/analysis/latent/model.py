"""The latent model: tuned once to all the answers, and then conditioned on any part of them."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from confdiff_jax.analysis.latent import amounts, evidence, observations
from confdiff_jax.analysis.latent.amounts import Meaning
from confdiff_jax.analysis.latent.basis import Basis
from confdiff_jax.analysis.latent.judges import Judges, Panel
from confdiff_jax.analysis.latent.likelihoods import GAP_PER_ANSWER
from confdiff_jax.analysis.latent.observations import ITEM_VIEWS, Observations
from confdiff_jax.analysis.latent.posterior import Posterior
from confdiff_jax.analysis.latent.prior import INTERCEPT, ITEM_EFFECTS, OUTSIDE_SCORES, ScorePrior
from confdiff_jax.judgments import Judgments

GRADES = Meaning("grades", "a ranking needs no probabilities")

_FIRST_VIEW_VARIANCE = 0.5  # Tuning lowers a variance sooner than it raises one.
_FIRST_ROUNDS, _LAST_ROUNDS, _MOST_JUDGE_ROUNDS = 2, 6, 3
_GROUPS = 5


@dataclasses.dataclass(frozen=True, eq=False)
class LatentModel:
    """People's answers, what they mean, their judges, and the posterior of the items' scores.

    Attributes:
        meaning: of amounts. It is None for picks.
        models: the same model of each model judge's answers alone. Their scores enter the people's
            score as features, so only people's answers decide how much each counts.
        spread: the standard deviation of the scores, given all the answers.
    """

    prior: ScorePrior
    answers: Judgments
    meaning: Meaning | None
    judges: Judges
    posterior: Posterior
    models: Sequence["LatentModel"] = ()
    spread: float = 1.0

    @classmethod
    def fit(
        cls,
        prior: ScorePrior,
        answers: Judgments,
        meaning: Meaning | None = None,
        *,
        model_answers: Sequence[Judgments] = (),
        on_probabilities: Sequence[Observations] = (),
    ) -> "LatentModel":
        """Tunes the model, and decides the `meaning` of amounts unless that is given.

        `on_probabilities` are more observations, which apply if the scores are log-odds.
        """
        models = [cls.fit(prior, each, GRADES) for each in model_answers]
        is_open = answers.kind == "amounts" and meaning is None
        meaning = None if answers.kind == "picks" else meaning or Meaning("undecided", "")

        def started(judges: Judges, meaning: Meaning | None) -> "LatentModel":
            as_probabilities = bool(meaning and meaning.as_probabilities)
            likelihood = observations.likelihood_for(answers, as_probabilities=as_probabilities)
            observed, effects = observations.of_answers(
                answers, judges, likelihood, prior.components, as_probabilities
            )
            basis = _with_scores_of(models, prior.basis).with_effects(effects)
            variances = basis.expected_variances.copy()
            variances[basis.part_of_column[prior.basis.width :]] = _FIRST_VIEW_VARIANCE
            others = on_probabilities if as_probabilities else ()
            start = Posterior(basis, (observed, *others), variances, np.zeros(basis.width))
            posterior = evidence.tuned(start, _FIRST_ROUNDS)
            return cls(prior, answers, meaning, judges, posterior, models)

        if len(np.unique(answers.judge[answers.judge >= 0])) > 1:
            panel = Panel(answers, prior.components)
            model = started(panel.first_guess(), meaning)._with_judges_of(panel)
        else:
            model = started(Judges.typical(answers), meaning)
        if is_open:
            scores = model.scores_without(np.arange(len(answers)) % _GROUPS)
            meaning = amounts.decide(model.judges.corrected(answers), scores)
            model = dataclasses.replace(model, meaning=meaning)
            if not meaning.as_probabilities:
                model = started(model.judges, meaning)
        posterior = evidence.tuned(model.posterior, _LAST_ROUNDS).maximised()
        return dataclasses.replace(model, posterior=posterior, spread=posterior.scores.std() + 1e-6)

    @property
    def as_probabilities(self) -> bool:
        """Whether the answers are fitted as differences of probabilities."""
        return bool(self.meaning and self.meaning.as_probabilities)

    def given(
        self,
        weight: np.ndarray,
        model_weights: Sequence[np.ndarray] = (),
        others: Sequence[Observations] = (),
    ) -> Self:
        """Returns the model with the same tuning, given reweighted answers and any `others`.

        If any answer is left out, it starts from zero, so that nothing carries over from it.
        """
        models = [model.given(own) for model, own in zip(self.models, model_weights, strict=True)]
        tuned = self.posterior
        answers = tuned.answers.with_likelihood(weight=tuned.answers.likelihood.weight * weight)
        basis = _with_scores_of(models, tuned.basis)
        variances = np.where(basis.is_tuned, tuned.variances, basis.expected_variances)
        keeps_all = all(np.all(each) for each in (weight, *model_weights))
        coefficients = tuned.coefficients * keeps_all
        start = Posterior(basis, (answers, *others), variances, coefficients, tuned.inverse)
        return dataclasses.replace(self, posterior=start.maximised(), models=models)

    def scores_without(self, group: np.ndarray) -> np.ndarray:
        """Returns `(n, 2)` scores for each answer, as if its group of answers were missing."""
        return self.posterior.scores_without(group)[self.answers.rows, group[:, None]]

    def expected_answers(self, scores: np.ndarray) -> np.ndarray:
        """Returns what a new, typical judge would answer on average, for `(n, 2)` scores."""
        gaps = np.diff(GAP_PER_ANSWER * expit(scores) if self.as_probabilities else scores)[:, 0]
        has_views = np.count_nonzero(self.judges.answers) > 1
        views = 2 * self.posterior.variance_of(ITEM_VIEWS) * has_views
        return self.posterior.answers.likelihood.expected(gaps, views)

    def unit(self) -> float:
        """Returns the factor that makes a gap the log-odds of a pick, or the amount to expect."""
        if not self.answers.answer.any():  # Ties alone show no scale.
            return 1.0 if self.answers.kind == "picks" else 1 / GAP_PER_ANSWER
        scores = self.posterior.scores[self.answers.rows] + [0, 1e-3]  # Never all equal.
        gaps, expected = np.diff(scores)[:, 0], self.expected_answers(scores)
        if self.answers.kind == "picks":
            expected = 2 * np.arctanh(np.clip(expected, -1 + 1e-12, 1 - 1e-12))
        return float(gaps @ expected / (gaps @ gaps))

    def outside_slopes(self) -> np.ndarray:
        """Returns what one standard deviation of each outside score adds to an item's."""
        return self.posterior.coefficients[self.prior.basis.spans[OUTSIDE_SCORES]]

    def for_new_items(self) -> np.ndarray:
        """Returns the coefficients that score a new item, which has no item effect.

        No model judge has seen that item, so their scores come from its features too.
        """
        spans = self.prior.basis.spans
        coefficients = self.posterior.coefficients[: self.prior.basis.width].copy()
        for model, weight in zip(self.models, self.outside_slopes(), strict=False):
            own = model.for_new_items()
            own[spans[INTERCEPT]] -= model.posterior.scores.mean()
            coefficients += weight / model.spread * own
        coefficients[spans[ITEM_EFFECTS]] = 0
        return coefficients

    def _with_judges_of(self, panel: Panel) -> Self:
        """Estimates the judges and the scores in turn, until the flags settle."""
        judge = pd.factorize(self.answers.judge)[0]
        # A judge's answers are left out together, so that nobody confirms themselves.
        group = np.argsort(np.argsort(-np.bincount(judge), kind="stable"))[judge] % _GROUPS
        model = self
        for _ in range(_MOST_JUDGE_ROUNDS):
            judges = panel.estimate(model.expected_answers(model.scores_without(group)))
            old, *others = model.posterior.observations
            observed, _ = observations.of_answers(
                self.answers, judges, old.likelihood, self.prior.components, self.as_probabilities
            )
            moved = dataclasses.replace(model.posterior, observations=(observed, *others))
            is_settled = np.array_equal(judges.flag, model.judges.flag)
            posterior = evidence.tuned(evidence.with_blur(moved), 1)
            model = dataclasses.replace(model, judges=judges, posterior=posterior)
            if is_settled:
                break
        return model


def _with_scores_of(models: Sequence[LatentModel], basis: Basis) -> Basis:
    """Returns the basis with the model judges' scores, standardised, as its outside scores."""
    if not models:
        return basis
    scores = np.transpose([model.posterior.scores / model.spread for model in models])
    return basis.with_values(OUTSIDE_SCORES, scores - scores.mean(axis=0))
