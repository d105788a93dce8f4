"""Tuning the variances, the noise and the cut points to the evidence, the marginal likelihood.

That needs no held-out answers. The updates are MacKay's ("Bayesian interpolation", 1992).
"""

import dataclasses

import numpy as np
from scipy.special import expit

from confdiff_jax.analysis.latent.effects import FREE, AnswerEffect, Intercept, ItemEffects
from confdiff_jax.analysis.latent.posterior import Hessian, Posterior

_SETTLED_GAIN = 0.1  # Tuning stops when the log evidence rises by less than about this.
_MOMENTUM = 0.8
_MEAN_DEVIATION = 1.5  # The mean of the exponential prior on each effect's standard deviation.
# Small fits get more probes, since one probe of them is both cheap and noisy.
_PROBED_GAPS = 3_000


def tuned(posterior: Posterior, most_rounds: int, limits: np.ndarray | float = np.inf) -> Posterior:
    """Returns the posterior after some rounds of tuning. It is not quite at its mode.

    A variance that is only weakly seen moves a little in each round, so its steps gather momentum.
    No variance exceeds its limit.
    """
    step = np.zeros(len(posterior.variances))
    posterior = dataclasses.replace(posterior, variances=np.minimum(posterior.variances, limits))
    for _ in range(most_rounds):
        before = posterior.variances
        posterior, parameters = _round(posterior.maximised(most_steps=3))
        change = np.log(np.minimum(posterior.variances, limits) / before) * posterior.basis.each(
            "is_tuned"
        )
        momentum = np.clip(_MOMENTUM * step, -0.5, 0.5) * (step * change > 0)
        variances = np.minimum(posterior.variances * np.exp(momentum), limits)
        posterior = dataclasses.replace(posterior, variances=variances)
        answers, *others = posterior.observations
        noise = answers.care**2 * posterior.variance_of_answer_effects(known=AnswerEffect)
        observations = answers.with_likelihood(extra_noise=noise), *others
        posterior, step = (
            dataclasses.replace(posterior, observations=observations),
            change + momentum,
        )
        if parameters @ change**2 < _SETTLED_GAIN or np.abs(change).max() < 0.02:
            break
    return posterior


def _round(posterior: Posterior) -> tuple[Posterior, np.ndarray]:
    """Sets each variance to its coefficients' sum of squares, over their effective number.

    The prior on its root keeps it finite when the answers hold no upset. It also returns each
    effect's effective number of parameters.
    """
    basis, hessian, (answers, *others) = posterior.basis, Hessian(posterior), posterior.observations
    count = np.clip(_PROBED_GAPS // len(hessian.slope), 2, 32)
    parameters = hessian.effective_parameters(count, np.random.default_rng(0))
    firmness, expected = basis.each("firmness"), basis.each("expected_variance")
    variances = (basis.by_effect(posterior.coefficients**2) + firmness * expected) / (
        parameters + firmness + np.sqrt(posterior.variances) / _MEAN_DEVIATION
    )
    uncertainty = _uncertainty(posterior, hessian, parameters.sum())
    likelihood = dataclasses.replace(answers.likelihood, uncertainty=uncertainty)
    likelihood = likelihood.tuned(answers.gaps(posterior.values), parameters.sum())
    moved = dataclasses.replace(
        posterior,
        observations=(dataclasses.replace(answers, likelihood=likelihood), *others),
        variances=np.where(basis.each("is_tuned"), variances, posterior.variances),
        inverse=hessian.inverse,
    )
    if answers.through_sigmoid and not others:
        moved = _with_level_moved(moved, hessian, parameters @ ~basis.has(AnswerEffect))
    return moved, parameters


def _with_level_moved(posterior: Posterior, hessian: Hessian, parameters: float) -> Posterior:
    """Gives the intercept a prior that moves it one step toward where the evidence is greatest.

    The mode would leave a common class near a probability of ½, where the sigmoid is steep and fits
    noise. The evidence charges for that: half the log-determinant of the Hessian has a slope in the
    intercept of (1 − 2·probability) for each of the score's effective `parameters`.
    """
    basis, is_intercept = posterior.basis, posterior.basis.columns(Intercept)
    leverage = hessian.value_curvature[: basis.items] + 1e-12
    intercept = posterior.coefficients[is_intercept]
    slope = parameters * np.average(1 - 2 * expit(posterior.scores), weights=leverage)
    variance = 5 / (parameters + 1)  # So the step is at most 5 in log-odds.
    variances = np.where(basis.has(Intercept), variance, posterior.variances)
    mean = is_intercept * (intercept - variance * (slope + intercept / FREE))
    return dataclasses.replace(posterior, variances=variances, prior_mean=mean)


def _uncertainty(posterior: Posterior, hessian: Hessian, parameters: float) -> np.ndarray:
    """Returns the posterior variance of each answer's gap, roughly.

    Each latent value is taken by itself. The result is then scaled so that the answers' leverages
    add up to the effective number of parameters, as they must.
    """
    basis = posterior.basis
    of_items = np.full(basis.items, 1 / posterior.variance_of(ItemEffects))
    precision = np.r_[of_items, hessian.precision[basis.score_width :, 0]]
    rough = hessian.squares @ np.float32(1 / (hessian.value_curvature + precision))
    scaled = rough * np.float32(parameters / max(float(rough @ hessian.curvature), 1e-9))
    return scaled[: len(posterior.answers.likelihood.answer)]
