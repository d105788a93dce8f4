"""The latent model: tuned once to all the answers, and then conditioned on any part of them.

Judge j sees the gap between items a and b as

    care_j · (g(b) − g(a) + the effects of that judge and of the sides)

where the score g is a sum of effects too. For differences of probabilities, sigmoid(g) takes its
place. The answer is a likelihood on that gap.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from confdiff_jax.analysis.latent import amounts, effects, evidence, prompts, scales
from confdiff_jax.analysis.latent.amounts import Meaning
from confdiff_jax.analysis.latent.basis import Basis
from confdiff_jax.analysis.latent.effects import AnswerEffect, Intercept, OutsideScores, SideBiases
from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.likelihoods import GAP_PER_ANSWER, likelihood_for
from confdiff_jax.analysis.latent.observations import Observations, of_answers
from confdiff_jax.analysis.latent.posterior import Posterior
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.analysis.latent.profiles import Profiles
from confdiff_jax.analysis.latent.scales import Scales
from confdiff_jax.analysis.latent.units import Unit, unit_of
from confdiff_jax.judgments import Judgments

GRADES = Meaning("grades", "a ranking needs no probabilities")

_OPEN = Meaning("undecided", "that is still to be decided")
_FIRST_ROUNDS, _JUDGE_ROUNDS, _LAST_ROUNDS = 2, 3, 6
_SETTLED = 0.07  # A change in the judges' influence that is not worth another round.
_GROUPS = 5  # Each of these groups of answers, or of judges, is predicted from the others.


@dataclasses.dataclass(frozen=True, eq=False)
class LatentModel:
    """People's answers, what they mean, their judges, and the posterior of the items' scores.

    Attributes:
        meaning: of amounts. It is None for picks.
        models: the same model of each model judge's answers alone. Their scores are an effect in
            the people's score, so only people's answers decide how much each counts.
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
        more_effects: Sequence[AnswerEffect] = (),
    ) -> "LatentModel":
        """Tunes the model, and decides the `meaning` of amounts unless that is given.

        `on_probabilities` are more observations, which apply if the scores are log-odds.
        """
        models = [cls.fit(prior, each, GRADES) for each in model_answers]
        of_judges = effects.of_judges(answers, prior.components)
        of_outputs = prompts.of_outputs(answers, [(m.answers, m.posterior) for m in models])
        basis = _basis(prior, models, [*of_judges, *of_outputs, *more_effects])
        profiles = Profiles(answers, prior.components) if answers.has_several_judges else None

        def start(own: Scales, as_probabilities: bool = False) -> Posterior:
            likelihood = likelihood_for(answers, as_probabilities=as_probabilities)
            observed = of_answers(answers, basis, own, likelihood, as_probabilities)
            others = on_probabilities if as_probabilities else ()
            return Posterior.start(basis, (observed, *others))

        own, predicted = Scales.typical(answers), np.zeros(len(answers))
        if profiles:
            own, predicted = _scales(answers, profiles, start)

        @functools.cache
        def graded() -> Posterior:
            """Tuning starts afresh, since it would be slow to undo what it made of bad judges."""
            return evidence.tuned(start(own), _FIRST_ROUNDS + _LAST_ROUNDS)

        meaning = None if answers.kind == "picks" else meaning or _OPEN
        if meaning and meaning.as_probabilities:
            limits = _limits_on_probabilities(graded()) if profiles else np.inf
            posterior = evidence.tuned(start(own, True), _FIRST_ROUNDS, limits)
        if meaning is _OPEN:
            group = np.arange(len(answers)) % _GROUPS
            scores = posterior.scores_without(group)[answers.rows, group[:, None]]
            meaning = amounts.decide(Judges.of(answers, own).corrected(answers), scores)
        if meaning and meaning.as_probabilities:
            posterior = evidence.tuned(posterior, _LAST_ROUNDS, limits).maximised()
        else:
            posterior = graded().maximised()
        if profiles and answers.outputs is not None:  # Judges of other prompts are no other camp.
            profiles = Profiles(answers.about_outputs(), np.empty((answers.outputs.max() + 1, 0)))
        judges = Judges.of(answers, own, _leans(posterior, answers), predicted, profiles)
        return cls(
            prior, answers, meaning, judges, posterior, models, posterior.scores.std() + 1e-6
        )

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
        basis = _basis(self.prior, models, tuned.basis.of_answers) if models else tuned.basis
        variances = np.where(
            basis.each("is_tuned"), tuned.variances, basis.each("expected_variance")
        )
        keeps_all = all(np.all(each) for each in (weight, *model_weights))
        coefficients = tuned.coefficients * keeps_all
        start = Posterior(basis, (answers, *others), variances, coefficients, tuned.inverse)
        return dataclasses.replace(self, posterior=start.maximised(), models=models)

    def scores_without(self, group: np.ndarray) -> np.ndarray:
        """Returns `(n, 2)` scores for each answer, as if its group of answers were missing."""
        return self.posterior.scores_without(group)[self.answers.rows, group[:, None]]

    def expected_answers(self, scores: np.ndarray) -> np.ndarray:
        """Returns what a new judge of the median care would answer, for `(n, 2)` scores."""
        noise = float(np.mean(self.posterior.variance_of_answer_effects()))
        gaps = np.diff(GAP_PER_ANSWER * expit(scores) if self.as_probabilities else scores)[:, 0]
        return self.posterior.answers.likelihood.expected(gaps, noise)

    @functools.cached_property
    def unit(self) -> Unit:
        return unit_of(self.answers, self.judges, self.posterior)

    @functools.cached_property
    def unit_of_wins(self) -> Unit:
        """The unit in which a gap is the log-odds of being put ahead, for any kind of answer."""
        return unit_of(self.answers, self.judges, self.posterior, of_wins=True)

    def outside_slopes(self) -> np.ndarray:
        """Returns what one standard deviation of each outside score adds to an item's."""
        return self.posterior.coefficients[self.posterior.basis.columns(OutsideScores)]

    def errors_from_models(self) -> list[tuple[float, Posterior]]:
        """Returns each model judge's posterior, and how much of its error the scores take on."""
        return [
            (float(share), model.posterior)
            for effect, slopes in self.posterior.split(self.posterior.coefficients).items()
            if isinstance(effect, prompts.ModelViews)
            for share, model in zip(slopes * effect.reach, self.models, strict=True)
        ]

    def for_new_items(self) -> dict[effects.Effect, np.ndarray]:
        """Returns the coefficients of each effect of the prior that can score a new item.

        No model judge has seen that item, so their scores come from its features too.
        """
        found = self.posterior.split(self.posterior.coefficients)
        found = {each: found[each] for each in self.prior.effects if each.reaches_new_items}
        for model, slope in zip(self.models, self.outside_slopes(), strict=False):
            for each, own in model.for_new_items().items():
                centre = model.posterior.scores.mean() * isinstance(each, Intercept)
                found[each] = found[each] + slope / model.spread * (own - centre)
        return found


def _basis(
    prior: ScorePrior, models: Sequence[LatentModel], of_answers: Sequence[AnswerEffect]
) -> Basis:
    """Returns all the effects, with the model judges' scores, standardised, among them."""
    if models:
        scores = np.transpose([model.posterior.scores / model.spread for model in models])
        if models[0].answers.outputs is not None:
            # A line fits any two systems, so there a slope would only weaken the prior.
            scores *= np.sqrt(1 - 2 / len(scores))
        prior = prior.plus(OutsideScores(scores - scores.mean(axis=0)))
    return Basis(prior.effects, of_answers)


def _scales(
    answers: Judgments, profiles: Profiles, start: Callable[[Scales], Posterior]
) -> tuple[Scales, np.ndarray]:
    """Estimates the judges and the scores in turn, with any amounts taken as grades.

    It also returns the gap that the other judges imply for each answer.
    """

    def log_evidence(own: Scales) -> float:
        """Leaves out the Hessian's determinant, which turning a judge round hardly changes."""
        best = start(own).maximised()
        return -best.loss_at(best.coefficients, best.values)

    judge = pd.factorize(answers.judge)[0]
    # A judge's answers are left out together, so that nobody confirms themselves.
    group = np.argsort(np.argsort(-np.bincount(judge), kind="stable"))[judge] % _GROUPS
    own = scales.first_guess(answers, profiles, log_evidence)
    posterior = start(own)
    for _ in range(_JUDGE_ROUNDS):
        posterior = evidence.tuned(posterior, 1)
        likelihood = posterior.answers.likelihood
        gaps = _shared_gaps(posterior, answers, posterior.coefficients_without(group), group)
        fitted = _shared_gaps(posterior, answers, posterior.coefficients[:, None], 0 * group)
        # The doubt about those gaps is what the judge's own answers removed, and what is left.
        moved = (fitted - gaps) ** 2
        doubt = (np.bincount(judge, moved) / np.bincount(judge))[judge]
        unknown = posterior.variance_of_answer_effects(known=prompts.SharedEffect)
        doubt += np.mean(likelihood.uncertainty) + unknown
        before, own = own, scales.estimate(answers, profiles, likelihood, gaps, doubt)
        if np.std((own.influence - before.influence)[answers.judge]) < _SETTLED:
            break
        observed = of_answers(answers, posterior.basis, own, likelihood, False)
        posterior = dataclasses.replace(posterior, observations=(observed,))
    return own.with_tastes_kept(), gaps


def _shared_gaps(
    posterior: Posterior, answers: Judgments, coefficients: np.ndarray, column: np.ndarray
) -> np.ndarray:
    """Returns the gaps that all judges see alike, each from its `column` of the coefficients."""
    gaps = np.diff(posterior.basis.times(coefficients)[answers.rows, column[:, None]])[:, 0]
    more = posterior.gaps_from(prompts.SharedEffect, coefficients)
    return gaps + (more[np.arange(len(gaps)), column] if more.ndim else 0)


def _limits_on_probabilities(graded: Posterior) -> np.ndarray:
    """Returns the most that the answers' effects may vary: as much as in this fit of grades.

    They do not go through the sigmoid, so where that fits badly, they would take over the score.
    """
    gaps = graded.answers.gaps(graded.values)
    slope = GAP_PER_ANSWER * (gaps @ graded.answers.likelihood.answer) / (gaps @ gaps + 1e-12)
    return np.where(graded.basis.has(AnswerEffect), slope**2 * graded.variances + 1e-6, np.inf)


def _leans(posterior: Posterior, answers: Judgments) -> np.ndarray:
    """Returns what the side biases add to each expected answer."""
    observed, likelihood, basis = posterior.answers, posterior.answers.likelihood, posterior.basis
    unbiased = basis.times(posterior.coefficients * ~basis.columns(SideBiases))
    expected = functools.partial(likelihood.expected, boldness=likelihood.boldness)
    fitted = expected(observed.gaps(posterior.values)) - expected(observed.gaps(unbiased))
    # A guess is all lean, unless the file puts the winners on one side.
    mixed = next(each.mixed for each in basis.effects if isinstance(each, SideBiases))
    attention = likelihood.weight / answers.weight
    return attention * fitted + (1 - attention) * mixed * answers.answer
