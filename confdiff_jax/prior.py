"""The class prior: the label-noise rates that it implies, and estimates of it from pairs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from confdiff_jax._support.prior_bounds import PriorInterval, bounds, shrinkage

__all__ = [
    "PriorInterval",
    "Rates",
    "bounds",
    "flip_rates",
    "from_differences",
    "from_pcomp_share",
    "inverse_flip_rates",
    "shrinkage",
]


class Rates(NamedTuple):
    """One rate for each class."""

    positive: jax.Array
    negative: jax.Array


def flip_rates(prior: ArrayLike) -> Rates:
    """Returns ρ±, how often an item of each class lands on the wrong side of a Pcomp pair.

    ρ₊ = p/(1 + p) and ρ₋ = q/(1 + q), where p is the prior and q = 1 − p.

    >>> round(float(flip_rates(0.25).positive), 3)
    0.2
    """
    p = jnp.asarray(prior)
    q = 1 - p
    return Rates(p / (1 + p), q / (1 + q))


def inverse_flip_rates(prior: ArrayLike) -> Rates:
    """Returns φ±, the share of negatives among higher items, and of positives among lower ones.

    φ₊ = q²/T and φ₋ = p²/T, with T = 1 − pq.
    """
    p = jnp.asarray(prior)
    q = 1 - p
    return Rates(q**2 / (1 - p * q), p**2 / (1 - p * q))


def from_pcomp_share(share: ArrayLike, *, mostly_positive: ArrayLike) -> jax.Array:
    """Returns Feng et al.'s estimate of the prior: ½ ± √(share − ¾), or ½ if share is below ¾.

    Args:
        share: The share of random pairs that are not (negative, positive).
        mostly_positive: Whether the positive class is the larger one. The share cannot tell.

    >>> round(float(from_pcomp_share(0.84, mostly_positive=False)), 3)
    0.2
    """
    root = jnp.sqrt(jnp.clip(jnp.asarray(share) - 0.75, 0.0, 0.25))
    return 0.5 + jnp.where(mostly_positive, root, -root)


def from_differences(c: ArrayLike, *, mostly_positive: ArrayLike) -> jax.Array:
    """Returns Feng et al.'s estimate from ConfDiff pairs, for well-separated classes only.

    The sign of c reveals nothing, since it is positive for half of all pairs at any prior. Instead,
    a pair with |c| > ½ is taken to have one item of each class, and half of those pairs are
    (negative, positive).
    """
    mixed = jnp.mean(jnp.abs(jnp.asarray(c)) > 0.5)
    return from_pcomp_share(1 - mixed / 2, mostly_positive=mostly_positive)
