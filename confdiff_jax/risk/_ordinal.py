"""The cumulative logit, for answers on a scale of ordered grades."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from confdiff_jax._support.errors import InputError
from confdiff_jax.risk._batch import AxisName, jit, prepare, widen

_LEAST_GAP = 1e-4  # So that rounding to float32 does not make two cuts equal.


@jit
def ordinal(
    g1: ArrayLike,
    g2: ArrayLike,
    grade: ArrayLike,
    cuts: ArrayLike,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
) -> jax.Array:
    """The cumulative logit: −mean[log P(grade)], where P(grade ≤ k) = s(cuts[k] − (g2 − g1)).

    `grade` is `(n,)`, and counts from 0, which favours the first item most. `cuts` is `(K − 1,)`
    for K grades, and must rise: to learn them, use `rising_cuts`. Cuts that do not rise, or a grade
    that is not on the scale, give NaN.

    >>> round(float(ordinal([0.0], [0.0], [1], [-1.0, 1.0])), 3)
    0.772
    """
    batch, (g1, g2, grade) = prepare((g1, g2, grade), where, weights, axis_name)
    cuts = widen(cuts)
    if cuts.ndim != 1 or not cuts.size:
        raise InputError(f"cuts must have shape (K − 1,) for K ≥ 2 grades, not {cuts.shape}.")
    k, lead = grade.astype(int), g2 - g1
    lower, upper = jnp.pad(cuts, (1, 0))[k], jnp.pad(cuts, (0, 1))[k]
    has_lower, has_upper = k > 0, k < len(cuts)
    # s(u) − s(l) = s(u) · s(−l) · (1 − exp(l − u)), whose logarithm is finite at any score.
    log_widths = jnp.pad(jnp.log(-jnp.expm1(-jnp.diff(cuts))), 1)
    log_probability = (
        has_upper * jax.nn.log_sigmoid(upper - lead)
        + has_lower * jax.nn.log_sigmoid(lead - lower)
        + log_widths[k]
    )
    is_valid = (grade == jnp.clip(k, 0, len(cuts))) & (jnp.diff(cuts) > 0).all()
    return batch.mean(-log_probability * jnp.where(is_valid, 1, jnp.nan))


def rising_cuts(free: ArrayLike) -> jax.Array:
    """Turns any `(K − 1,)` numbers into cuts that rise, so that an optimiser cannot cross them.

    The first number is the cuts' mean, and the softplus of each other one is a gap, less 0.0001.

    >>> rising_cuts(jnp.zeros(3)).round(2)
    Array([-0.69,  0.  ,  0.69], dtype=float32)
    """
    free = widen(free)
    cuts = jnp.pad(jnp.cumsum(jax.nn.softplus(free[1:]) + _LEAST_GAP), (1, 0))
    return free[0] + cuts - cuts.mean()
