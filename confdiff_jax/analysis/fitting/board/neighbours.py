"""What it would take to tell two neighbours on a board apart."""

import math
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import ndtr

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.fitting.assessment.findings import PROMISED_CHANCE, Need
from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.analysis.latent.effects import AnswerEffect, FeatureViews, ItemViews
from confdiff_jax.analysis.latent.graph import design
from confdiff_jax.analysis.latent.posterior import Hessian, Posterior
from confdiff_jax.analysis.latent.prompts import PromptEffects


class _Doubt(NamedTuple):
    """Each gap's variance, and its parts from the prompts, the judges' tastes and the votes."""

    total: np.ndarray
    prompts: np.ndarray
    judges: np.ndarray
    votes: np.ndarray


def needs(fit: RankingFit, pairs: np.ndarray, prompts: int) -> list[Need]:
    """Returns the need of each of `(n, 2)` pairs of systems that are not clearly apart."""
    if not len(pairs):
        return []
    (_, of_people), *of_models = fit.sources_of_error
    doubt, votes = _doubt(of_people, pairs), fit.model.answers.count_given()
    total = doubt.total + sum(share**2 * _doubt(each, pairs).total for share, each in of_models)
    z_scores = np.abs(np.diff(of_people.scores[pairs])[:, 0]) / np.sqrt(total)
    # Few judges make their tastes' upper limit high, so what is lacking goes by the best estimate.
    likeliest = _doubt(fit.model.posterior, pairs)
    is_mostly_judges = likeliest.judges > likeliest.prompts
    each = zip(z_scores, doubt.judges / total, doubt.votes / total, is_mostly_judges, strict=True)
    return [_need(*figures, prompts=prompts, votes=votes) for figures in each]


def _need(
    z: float, of_judges: float, of_votes: float, is_mostly_judges: bool, *, prompts: int, votes: int
) -> Need:
    """Takes the shares of the gap's variance from the judges' tastes, and from the votes."""
    left = _variance_to_leave(z)
    if of_judges > left / 2:
        more_prompts = math.ceil(prompts * (1 / left - 1))
        return Need("judges" if is_mostly_judges else "prompts", more_prompts, None, True)
    more_prompts = math.ceil(prompts * (1 - left) / (left - of_judges))
    room = of_votes - (1 - left)  # What would be to spare, if votes were endless.
    if room < left / 4:
        return Need("prompts", more_prompts)
    return Need("votes", more_prompts, math.ceil(votes * (1 - left) / room))


def _variance_to_leave(z: float) -> float:
    """Returns the share of a gap's variance that may be left, if it is now `z` standard errors.

    More answers move the estimate by a normal amount, whose variance is what they remove. So the
    chance allows for the true gap being smaller than it looks, or the other way round.
    """

    def shortfall(left: float) -> float:
        needed, spread = quantile(0.95) * math.sqrt(left), math.sqrt(1 - left)
        return ndtr((z - needed) / spread) + ndtr((-z - needed) / spread) - PROMISED_CHANCE

    z = min(float(z), quantile(0.95))
    return scipy.optimize.brentq(shortfall, 1e-6, 1 - 1e-6)


def _doubt(posterior: Posterior, pairs: np.ndarray) -> _Doubt:
    """A gap's error is a sum over the coefficients and the answers, whose terms are independent."""
    basis, hessian = posterior.basis, Hessian(posterior)
    solved = hessian.solve(basis.of_scores(design(pairs, [-1, 1], basis.items).T.toarray()), 1e-3)
    by_coefficient = hessian.precision * solved**2
    by_answer = hessian.curvature[:, None] * hessian.to_gaps(solved) ** 2
    # An output that was judged once has no coefficient, and its effect is in the answer's noise.
    own = zip(basis.effects, posterior.variances, strict=True)
    lone = sum(variance * each.lone for each, variance in own if isinstance(each, PromptEffects))
    of_lone = np.minimum(hessian.curvature * lone, 1) @ by_answer
    of_prompts = basis.columns(PromptEffects) @ by_coefficient + of_lone
    of_judges = (basis.columns(ItemViews) | basis.columns(FeatureViews)) @ by_coefficient
    of_answers = basis.columns(AnswerEffect) @ by_coefficient + by_answer.sum(axis=0)
    total = by_coefficient.sum(axis=0) + by_answer.sum(axis=0)
    return _Doubt(total, of_prompts, of_judges, of_answers - of_prompts - of_judges)
