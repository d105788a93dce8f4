"""Scoring new items with a fitted model."""

import functools
from typing import Any

import jax
import numpy as np
from flax import linen as nn

from confdiff_jax.classifier.preparation import Preparation
from confdiff_jax.training import inputs, network

# Every call has this shape, so one compilation serves all batch sizes, and gives the same bits.
_CHUNK = 256


def scores_of(
    model: nn.Module, variables: Any, preparation: Preparation, items: np.ndarray
) -> np.ndarray:
    """Returns the model's score of each prepared item."""
    scores = np.empty(len(items), np.float32)
    constants = jax.device_put(
        (variables, np.float32(preparation.offset), np.float32(preparation.scale))
    )
    for start in range(0, len(items), _CHUNK):
        part = items[start : start + _CHUNK]
        padded = np.zeros((_CHUNK, *part.shape[1:]), np.float32)
        padded[: len(part)] = part
        scores[start : start + _CHUNK] = np.asarray(_score(model, *constants, padded))[: len(part)]
    return scores


@functools.partial(jax.jit, static_argnums=0)
def _score(model: nn.Module, variables: Any, offset: Any, scale: Any, items: Any) -> jax.Array:
    return network.apply(model, variables, inputs.scaled(items, offset, scale))[0]
