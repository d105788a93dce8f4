"""How uncertain the judged items' scores are."""

import dataclasses

import numpy as np

from confdiff_jax.analysis.latent.effects import ItemEffects
from confdiff_jax.analysis.latent.posterior import Hessian, Posterior
from confdiff_jax.analysis.latent.prompts import PromptEffects

_GAPS_AT_ONCE = 4_000_000
_FIRMNESS = 4  # That a system varies as the others do counts as this many well-judged prompts.


def cautious(posterior: Posterior) -> Posterior:
    """Returns the posterior to take errors from, with each tuned variance at its upper 95% limit.

    The variances are estimates too, and one that came out too low would hide its effect's error.
    """
    basis = posterior.basis
    # The effective numbers of parameters are just these where the evidence is greatest.
    parameters = basis.by_effect(posterior.coefficients**2) / posterior.variances
    factor = np.exp(1.645 * np.sqrt(2 / (parameters + 1)) * basis.each("is_tuned"))
    widened = _for_erratic_systems(posterior)
    variances = posterior.variances * factor
    return dataclasses.replace(posterior, variances=variances, inverse=None, widened=widened)


def _for_erratic_systems(posterior: Posterior) -> np.ndarray | float:
    """Returns a factor on each coefficient's variance, above 1 for an erratic system's.

    Each system's sum of squares is compared with what the common variance would give it.
    """
    basis = posterior.basis
    effects = [e for e in basis.effects if isinstance(e, PromptEffects) and len(e.system)]
    if not effects:
        return 1.0
    widened = np.ones(basis.width, np.float32)
    curvature = np.r_[
        np.zeros(basis.score_width), Hessian(posterior).value_curvature[basis.items :]
    ]
    for effect in effects:
        span, variance = basis.spans[effect], posterior.variances[basis.effects.index(effect)]
        known = 1 - 1 / (1 + variance * curvature[span])  # The share that the answers show.
        squares = posterior.coefficients[span] ** 2
        excess = squares * known.sum() / (squares.sum() + 1e-12) - known
        of_systems = np.bincount(effect.system, excess) / (
            np.bincount(effect.system, known**2) + _FIRMNESS
        )
        widened[span] = 1 + np.maximum(of_systems, 0)[effect.system]
    return widened


def score_covariance(hessian: Hessian, most_work: float = _GAPS_AT_ONCE) -> np.ndarray | None:
    """Returns the covariance of the centred scores, or None if that would take too long."""
    basis, size = hessian.basis, hessian.basis.width
    if basis.items * max(size, 0 if hessian.is_tall else len(hessian.slope)) > most_work:
        return None
    targets = basis.of_scores(np.eye(basis.items, dtype=np.float32) - 1 / basis.items)
    return targets.T.astype(float) @ hessian.solve(targets, accuracy=1e-3)


def score_variances(posterior: Posterior, rng: np.random.Generator) -> np.ndarray:
    """Returns the posterior variance of each score minus the mean score.

    For a small fit that is exact. Otherwise each score's variance given everything else is exact,
    and only the remainder is estimated from draws (Sidén, Lindgren, Bolin and Villani, 2018). So a
    few draws are enough at any size.
    """
    basis, hessian = posterior.basis, Hessian(posterior)
    if (covariance := score_covariance(hessian)) is not None:
        return np.diag(covariance)

    items, size = basis.items, max(len(hessian.slope), basis.width)
    item_precision = 1 / posterior.variance_of(ItemEffects)
    precision = hessian.value_curvature[:items] + item_precision
    count, at_once = np.clip(2 * _GAPS_AT_ONCE // size, 32, 256), 8
    squares = np.zeros(items)
    for _ in range(count // at_once):
        draws = hessian.draws(at_once, rng)
        values = basis.times(draws)
        by_gap = hessian.curvature[:, None] * (hessian.jacobian @ values)
        from_prior = item_precision * draws[basis.columns(ItemEffects)]
        gradient = (hessian.jacobian.T @ by_gap)[:items] + from_prior
        centred = values[:items] - values[:items].mean(axis=0)
        squares += np.sum((centred - gradient / precision[:, None]) ** 2, axis=1)
    # Centring subtracts twice each score's covariance with the mean, which is 1/n of its variance.
    return max(1 - 2 / items, 0) / precision + squares / (count // at_once * at_once)
