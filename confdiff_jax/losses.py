"""Elementwise binary losses `loss(score, label)`, with labels ±1."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

__all__ = ["LOSSES", "Loss", "hinge", "logistic", "sigmoid", "squared", "zero_one"]

Loss = Callable[[ArrayLike, ArrayLike], jax.Array]


def logistic(score: ArrayLike, label: ArrayLike) -> jax.Array:
    """log(1 + exp(−label·score)), finite at any score.

    >>> float(logistic(-1e4, 1))
    10000.0
    """
    return jax.nn.softplus(-jnp.multiply(label, score))


def sigmoid(score: ArrayLike, label: ArrayLike) -> jax.Array:
    """1 / (1 + exp(label·score)), a bounded and smooth 0-1 loss."""
    return jax.nn.sigmoid(-jnp.multiply(label, score))


def hinge(score: ArrayLike, label: ArrayLike) -> jax.Array:
    """max(0, 1 − label·score)."""
    return jax.nn.relu(1.0 - jnp.multiply(label, score))


def squared(score: ArrayLike, label: ArrayLike) -> jax.Array:
    """(1 − label·score)²."""
    return jnp.square(1.0 - jnp.multiply(label, score))


def zero_one(score: ArrayLike, label: ArrayLike) -> jax.Array:
    """1 for a wrong prediction, else 0. A score of 0 predicts positive, and NaN stays NaN.

    >>> float(zero_one(0.0, 1)), float(zero_one(0.0, -1))
    (0.0, 1.0)
    """
    wrong = jnp.greater_equal(score, 0) != jnp.greater(label, 0)
    return jnp.where(jnp.isnan(score), jnp.nan, wrong)


LOSSES: dict[str, Loss] = {
    "logistic": logistic,
    "sigmoid": sigmoid,
    "hinge": hinge,
    "squared": squared,
    "zero-one": zero_one,
}
