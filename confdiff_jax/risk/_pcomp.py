"""The Pcomp risks of Feng et al. (ICML 2021), which use only the order within a pair.

They assume pairs drawn at random among (+, +), (+, −) and (−, −), so they are biased on ConfDiff
pairs sorted by c.
"""

from typing import NamedTuple

import jax
from jax.typing import ArrayLike

from confdiff_jax.losses import Loss, logistic
from confdiff_jax.risk._batch import AxisName, jit, prepare, scalar
from confdiff_jax.risk._correction import absolute, corrected


class PcompTerms(NamedTuple):
    """Each class's part of the Pcomp risk. Both are non-negative in expectation."""

    positive: jax.Array
    negative: jax.Array


@jit
def pcomp_terms(
    higher: ArrayLike,
    lower: ArrayLike,
    prior: ArrayLike,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> PcompTerms:
    """The two terms whose sum is the unbiased Pcomp risk.

        positive = mean[ℓ₊(higher) − q ℓ₊(lower)]    negative = mean[ℓ₋(lower) − p ℓ₋(higher)]

    `higher` and `lower` are `(n,)` scores of each pair's more and less positive item.

    >>> from confdiff_jax.losses import hinge
    >>> [float(t) for t in pcomp_terms([1.0], [-1.0], 0.25, loss=hinge)]
    [-1.5, -0.5]
    """
    batch, (higher, lower) = prepare((higher, lower), where, weights, axis_name)
    p = scalar(prior)
    return batch.mean(
        PcompTerms(
            positive=loss(higher, +1) - (1 - p) * loss(lower, +1),
            negative=loss(lower, -1) - p * loss(higher, -1),
        )
    )


@jit
def pcomp_unbiased(
    higher: ArrayLike,
    lower: ArrayLike,
    prior: ArrayLike,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> jax.Array:
    """Pcomp-Unbiased: the sum of `pcomp_terms`."""
    terms = pcomp_terms(
        higher, lower, prior, where=where, weights=weights, axis_name=axis_name, loss=loss
    )
    return terms.positive + terms.negative


@jit
def pcomp_relu(
    higher: ArrayLike,
    lower: ArrayLike,
    prior: ArrayLike,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> jax.Array:
    """Pcomp-ReLU: Σ max(0, term), over `pcomp_terms`."""
    terms = pcomp_terms(
        higher, lower, prior, where=where, weights=weights, axis_name=axis_name, loss=loss
    )
    return corrected(terms, jax.nn.relu)


@jit
def pcomp_abs(
    higher: ArrayLike,
    lower: ArrayLike,
    prior: ArrayLike,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> jax.Array:
    """Pcomp-ABS: Σ |term|, over `pcomp_terms`."""
    terms = pcomp_terms(
        higher, lower, prior, where=where, weights=weights, axis_name=axis_name, loss=loss
    )
    return corrected(terms, absolute)
