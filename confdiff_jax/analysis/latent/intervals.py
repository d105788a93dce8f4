"""How uncertain the judged items' scores are."""

import numpy as np

from confdiff_jax.analysis.latent.posterior import Hessian, Posterior
from confdiff_jax.analysis.latent.prior import ITEM_EFFECTS

_GAPS_AT_ONCE = 4_000_000
_GAPS_DRAWN, _FEWEST_DRAWS, _MOST_DRAWS = 8_000_000, 32, 256


def score_variances(posterior: Posterior, rng: np.random.Generator) -> np.ndarray:
    """Returns the posterior variance of each score minus the mean score.

    For a small fit that is exact. Otherwise each score's variance given everything else is exact,
    and only the remainder is estimated from draws (Sidén, Lindgren, Bolin and Villani, 2018). So a
    few draws are enough at any size.
    """
    basis, hessian = posterior.basis, Hessian(posterior)
    items, size = basis.items, max(len(hessian.slope), basis.width)
    if items * size <= _GAPS_AT_ONCE:
        centring = np.zeros((len(posterior.values), items), np.float32)
        centring[:items] = np.eye(items) - 1 / items
        targets = basis.transposed_times(centring)
        return np.sum(targets * hessian.solve(targets, accuracy=1e-3), axis=0, dtype=float)

    item_precision = 1 / posterior.variance_of(ITEM_EFFECTS)
    precision = hessian.value_curvature[:items] + item_precision
    count, at_once = np.clip(_GAPS_DRAWN // size, _FEWEST_DRAWS, _MOST_DRAWS), 8
    squares = np.zeros(items)
    for _ in range(count // at_once):
        draws = hessian.draws(at_once, rng)
        values = basis.times(draws)
        by_gap = hessian.curvature[:, None] * (hessian.jacobian @ values)
        from_prior = item_precision * draws[basis.spans[ITEM_EFFECTS]]
        gradient = (hessian.jacobian.T @ by_gap)[:items] + from_prior
        centred = values[:items] - values[:items].mean(axis=0)
        squares += np.sum((centred - gradient / precision[:, None]) ** 2, axis=1)
    # Centring subtracts twice each score's covariance with the mean, which is 1/n of its variance.
    return max(1 - 2 / items, 0) / precision + squares / (count // at_once * at_once)
