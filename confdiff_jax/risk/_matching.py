"""Risks that fit the answer to each pair directly, and so need no prior."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from confdiff_jax.losses import Loss, logistic
from confdiff_jax.risk._batch import AxisName, jit, prepare, scalar


@jit
def confdiff_match(
    g1: ArrayLike,
    g2: ArrayLike,
    c: ArrayLike,
    prior: ArrayLike | None = None,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
) -> jax.Array:
    """Difference matching (ours): mean[(s(g2) − s(g1) − c)²] + (mean s − p)².

    The mean of s is over both sides, and without a prior that term is left out. With exact c and
    p, the expected risk vanishes only where s is P(+|x).

    >>> float(confdiff_match([0.0], [0.0], [0.5])), float(confdiff_match([0.0], [0.0], [0.5], 0.25))
    (0.25, 0.3125)
    """
    batch, (g1, g2, c) = prepare((g1, g2, c), where, weights, axis_name)
    s1, s2 = jax.nn.sigmoid(g1), jax.nn.sigmoid(g2)
    residual = jnp.square(s2 - s1 - c)
    if prior is None:
        return batch.mean(residual)
    mismatch, offset = batch.mean((residual, (s1 + s2) / 2 - scalar(prior)))
    return mismatch + jnp.square(offset)


@jit
def bradley_terry(
    g1: ArrayLike,
    g2: ArrayLike,
    c: ArrayLike,
    *,
    margin: ArrayLike = 0.0,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> jax.Array:
    """The pairwise logistic loss: mean[r ℓ₊(g2 − g1 − margin) + (1 − r) ℓ₋(g2 − g1 + margin)].

    r = (1 + c)/2 is the chance that the second item wins, so c is ±1 for a pick and 0 for a tie. It
    is clipped to [−1, 1], beyond which the risk would have no minimum. `margin` is the lead that
    the winner should have, as a scalar or `(n,)`. It learns a ranking, and no threshold.

    >>> round(float(bradley_terry([0.0], [3.0], [1.0], margin=3.0)), 3)
    0.693
    """
    margin = margin if jnp.asarray(margin).ndim else jnp.full(jnp.asarray(c).shape, margin)
    batch, (g1, g2, c, margin) = prepare((g1, g2, c, margin), where, weights, axis_name)
    r, lead = (1 + jnp.clip(c, -1, 1)) / 2, g2 - g1
    return batch.mean(r * loss(lead - margin, +1) + (1 - r) * loss(lead + margin, -1))
