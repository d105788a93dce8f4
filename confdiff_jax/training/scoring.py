"""Scoring any number of items with a trained network, outside training."""

import functools
from typing import Any

import jax
import numpy as np
from flax import linen as nn

from confdiff_jax.training import inputs, network

# Every call has this shape, so one compilation serves all batch sizes, and gives the same bits.
_CHUNK = 256


def scores(
    module: nn.Module,
    variables: network.Variables,
    items: np.ndarray,
    offset: Any,
    scale: Any,
    precision: str = "float32",
) -> np.ndarray:
    """Returns the module's `(n,)` scores of `(items - offset) * scale`."""
    constants = jax.device_put((variables, np.float32(offset), np.float32(scale)))
    found = np.empty(len(items), np.float32)
    for start in range(0, len(items), _CHUNK):
        part = items[start : start + _CHUNK]
        padded = np.zeros((_CHUNK, *items.shape[1:]), np.float32)
        padded[: len(part)] = part
        chunk_scores = _score(module, precision, *constants, padded)
        found[start : start + _CHUNK] = np.asarray(chunk_scores)[: len(part)]
    return found


@functools.partial(jax.jit, static_argnums=(0, 1))
def _score(
    module: nn.Module, precision: str, variables: Any, offset: Any, scale: Any, items: Any
) -> jax.Array:
    x = inputs.scaled(items, offset, scale)
    return network.apply(module, variables, x, precision=precision)[0]
