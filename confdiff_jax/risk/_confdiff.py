"""The ConfDiff risks of Wang et al. (NeurIPS 2023).

`g1` and `g2` score the two items of independent pairs, and c = P(+|second) − P(+|first).
"""

from typing import NamedTuple

import jax
from jax.typing import ArrayLike

from confdiff_jax.losses import Loss, logistic
from confdiff_jax.risk._batch import AxisName, jit, prepare, scalar
from confdiff_jax.risk._correction import absolute, corrected


class ConfDiffTerms(NamedTuple):
    """The four terms of the ConfDiff risk. Each is non-negative in expectation."""

    a: jax.Array
    b: jax.Array
    c: jax.Array
    d: jax.Array


@jit
def confdiff_terms(
    g1: ArrayLike,
    g2: ArrayLike,
    c: ArrayLike,
    prior: ArrayLike,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> ConfDiffTerms:
    """The four terms whose sum is the unbiased risk.

        a = ½ mean[(p − c) ℓ₊(g1)]    b = ½ mean[(q − c) ℓ₋(g2)]
        c = ½ mean[(p + c) ℓ₊(g2)]    d = ½ mean[(q + c) ℓ₋(g1)]

    `g1`, `g2` and `c` are `(n,)`; `prior` and each term are scalars.

    >>> from confdiff_jax.losses import hinge
    >>> [float(t) for t in confdiff_terms([0.0], [0.0], [1.0], 0.25, loss=hinge)]
    [-0.375, -0.125, 0.625, 0.875]
    """
    batch, (g1, g2, c) = prepare((g1, g2, c), where, weights, axis_name)
    p = scalar(prior)
    q = 1 - p
    return batch.mean(
        ConfDiffTerms(
            a=(p - c) * loss(g1, +1) / 2,
            b=(q - c) * loss(g2, -1) / 2,
            c=(p + c) * loss(g2, +1) / 2,
            d=(q + c) * loss(g1, -1) / 2,
        )
    )


@jit
def confdiff_unbiased(
    g1: ArrayLike,
    g2: ArrayLike,
    c: ArrayLike,
    prior: ArrayLike,
    *,
    alpha: ArrayLike = 0.5,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> jax.Array:
    """The unbiased risk (Eq. 8 and 9): 2α(a + b) + 2(1 − α)(c + d), over `confdiff_terms`.

    Any α is unbiased, and ½ has the least variance.

    >>> round(float(confdiff_unbiased([-2.0], [2.0], [1.0], 0.5)), 3)
    -0.873
    """
    terms = confdiff_terms(
        g1, g2, c, prior, where=where, weights=weights, axis_name=axis_name, loss=loss
    )
    alpha = scalar(alpha)
    return 2 * alpha * (terms.a + terms.b) + 2 * (1 - alpha) * (terms.c + terms.d)


@jit
def confdiff_relu(
    g1: ArrayLike,
    g2: ArrayLike,
    c: ArrayLike,
    prior: ArrayLike,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> jax.Array:
    """ConfDiff-ReLU (Eq. 12): Σ max(0, term), over `confdiff_terms`.

    >>> round(float(confdiff_relu([-2.0], [2.0], [1.0], 0.5)), 3)
    0.19
    """
    terms = confdiff_terms(
        g1, g2, c, prior, where=where, weights=weights, axis_name=axis_name, loss=loss
    )
    return corrected(terms, jax.nn.relu)


@jit
def confdiff_abs(
    g1: ArrayLike,
    g2: ArrayLike,
    c: ArrayLike,
    prior: ArrayLike,
    *,
    where: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    axis_name: AxisName = None,
    loss: Loss = logistic,
) -> jax.Array:
    """ConfDiff-ABS (Eq. 12): Σ |term|, over `confdiff_terms`.

    >>> round(float(confdiff_abs([-2.0], [2.0], [1.0], 0.5)), 3)
    1.254
    """
    terms = confdiff_terms(
        g1, g2, c, prior, where=where, weights=weights, axis_name=axis_name, loss=loss
    )
    return corrected(terms, absolute)
