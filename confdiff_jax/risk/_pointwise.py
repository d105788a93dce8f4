"""Risks on single items."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from confdiff_jax.losses import Loss, logistic
from confdiff_jax.risk._batch import AxisName, jit, prepare, scalar


@jit
def supervised(
    g: ArrayLike,
    probability: ArrayLike,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> jax.Array:
    """The ordinary risk: mean[r ℓ₊(g) + (1 − r) ℓ₋(g)], where r is a 0/1 label or a confidence.

    >>> round(float(supervised([0.0, 0.0], [1, 0])), 3)
    0.693
    """
    batch, (g, r) = prepare((g, probability), where, weights, axis_name)
    return batch.mean(r * loss(g, +1) + (1 - r) * loss(g, -1))


@jit
def pconf(
    g: ArrayLike,
    confidence: ArrayLike,
    prior: ArrayLike,
    *,
    floor: ArrayLike = 0.01,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> jax.Array:
    """Pconf (Ishida et al., NeurIPS 2018): p·mean[ℓ₊(g) + ((1 − r)/r) ℓ₋(g)].

    The items are all positive, and r is their confidence, raised to at least `floor`. It is
    unbiased only where positives turn up wherever negatives do.

    >>> round(float(pconf([0.0], [0.5], 0.5)), 3)
    0.693
    """
    batch, (g, r) = prepare((g, confidence), where, weights, axis_name)
    r = jnp.maximum(r, scalar(floor))
    return scalar(prior) * batch.mean(loss(g, +1) + (1 - r) / r * loss(g, -1))
