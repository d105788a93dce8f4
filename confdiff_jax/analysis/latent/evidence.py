"""Tuning the variances, the noise and the cut points to the evidence, the marginal likelihood.

That needs no held-out answers. The updates are MacKay's ("Bayesian interpolation", 1992).
"""

import dataclasses

import numpy as np
from scipy.special import expit

from confdiff_jax.analysis.latent.observations import ITEM_VIEWS
from confdiff_jax.analysis.latent.posterior import Hessian, Posterior
from confdiff_jax.analysis.latent.prior import INTERCEPT, ITEM_EFFECTS

_SEED = 0
# Tuning stops when the evidence, or every variance's logarithm, changes by less than about this.
_SETTLED_GAIN, _SETTLED_CHANGE = 0.1, 0.02
_MOMENTUM = 0.8
_STEPS_IN_A_ROUND = 3
_SPREAD_PER_PARAMETER = 1.5
_LEVEL_STEP = 5.0  # In log-odds, at most, in a round.
# Small fits are simulated more often, since one simulation of them is both cheap and noisy.
_SIMULATED_GAPS, _FEWEST_SIMULATIONS, _MOST_SIMULATIONS = 3_000, 2, 32


def tuned(posterior: Posterior, most_rounds: int) -> Posterior:
    """Returns the posterior after some rounds of tuning. It is not quite at its mode.

    A variance that is only weakly seen moves a little in each round, so its steps gather momentum.
    """
    step = np.zeros(len(posterior.variances))
    for _ in range(most_rounds):
        before = posterior.variances
        posterior, parameters = _round(posterior.maximised(_STEPS_IN_A_ROUND))
        change = np.log(posterior.variances / before) * posterior.basis.is_tuned
        momentum = np.clip(_MOMENTUM * step, -0.5, 0.5) * (step * change > 0)
        variances = posterior.variances * np.exp(momentum)
        posterior = with_blur(dataclasses.replace(posterior, variances=variances))
        step = change + momentum
        if parameters @ change**2 < _SETTLED_GAIN or np.abs(change).max() < _SETTLED_CHANGE:
            break
    return posterior


def with_blur(posterior: Posterior) -> Posterior:
    """Returns the posterior with the views that have no coefficient added to the answers' noise."""
    answers, *others = posterior.observations
    answers = answers.with_likelihood(blur=answers.unrepeated * posterior.variance_of(ITEM_VIEWS))
    return dataclasses.replace(posterior, observations=(answers, *others))


def _round(posterior: Posterior) -> tuple[Posterior, np.ndarray]:
    """Sets each part's variance so that simulated fits have coefficients as large as the real fit.

    A part's expected variance counts as one more observed coefficient, which steadies small fits.
    An exponential prior on its root keeps it finite when the answers hold no upset.
    It also returns each part's effective number of parameters.
    """
    basis, hessian, (answers, *others) = posterior.basis, Hessian(posterior), posterior.observations
    count = np.clip(_SIMULATED_GAPS // len(hessian.slope), _FEWEST_SIMULATIONS, _MOST_SIMULATIONS)
    simulated = hessian.simulated_fits(count, np.random.default_rng(_SEED))

    def by_part(values: np.ndarray) -> np.ndarray:
        return np.bincount(basis.part_of_column, values, len(basis.spans))

    parameters = by_part(np.mean(simulated**2, axis=1)) / posterior.variances
    variances = (by_part(posterior.coefficients**2) + basis.expected_variances) / (
        parameters + 1 + np.sqrt(posterior.variances) / _SPREAD_PER_PARAMETER
    )
    variances = np.where(basis.is_tuned, variances, posterior.variances)

    uncertainty = _uncertainty(posterior, hessian, parameters.sum())
    likelihood = dataclasses.replace(answers.likelihood, uncertainty=uncertainty)
    likelihood = likelihood.tuned(answers.gaps(posterior.values), parameters.sum())
    moved = dataclasses.replace(
        posterior,
        observations=(dataclasses.replace(answers, likelihood=likelihood), *others),
        variances=variances,
        inverse=hessian.inverse,
    )
    if answers.through_sigmoid and not others:
        of_score = parameters[: list(basis.spans).index(ITEM_VIEWS)].sum()
        moved = _with_level_moved(moved, hessian, of_score)
    return moved, parameters


def _with_level_moved(posterior: Posterior, hessian: Hessian, parameters: float) -> Posterior:
    """Gives the intercept a prior that moves it one step toward where the evidence is greatest.

    The mode would leave a common class near a probability of ½, where the sigmoid is steep and fits
    noise. The evidence charges for that: half the log-determinant of the Hessian has a slope in the
    intercept of (1 − 2·probability) for each of the score's effective `parameters`.
    """
    basis, part = posterior.basis, list(posterior.basis.spans).index(INTERCEPT)
    leverage = hessian.value_curvature[: basis.items] + 1e-12
    intercept = posterior.coefficients[basis.spans[INTERCEPT]]
    slope = parameters * np.average(1 - 2 * expit(posterior.scores), weights=leverage)
    slope += intercept / basis.expected_variances[part]
    variances, mean = posterior.variances.copy(), np.zeros(basis.width)
    variances[part] = _LEVEL_STEP / (parameters + 1)
    mean[basis.spans[INTERCEPT]] = intercept - variances[part] * slope
    return dataclasses.replace(posterior, variances=variances, prior_mean=mean)


def _uncertainty(posterior: Posterior, hessian: Hessian, parameters: float) -> np.ndarray:
    """Returns the posterior variance of each answer's gap, roughly.

    Each latent value is taken by itself. The result is then scaled so that the answers' leverages
    add up to the effective number of parameters, as they must.
    """
    basis = posterior.basis
    effects = len(hessian.value_curvature) - basis.items
    precision = np.r_[
        np.full(basis.items, 1 / posterior.variance_of(ITEM_EFFECTS)),
        hessian.precision[basis.width - effects :, 0],
    ]
    rough = hessian.squares @ np.float32(1 / (hessian.value_curvature + precision))
    scaled = rough * np.float32(parameters / max(float(rough @ hessian.curvature), 1e-9))
    return scaled[: len(posterior.answers.likelihood.answer)]
