"""Scoring items with a trained network."""

import dataclasses
import functools
from typing import Any, ClassVar, Self

import jax
import numpy as np
from flax import linen as nn
from flax import traverse_util

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners.learner import Arrays
from confdiff_jax.training import inputs, network

# Every call has this shape, so one compilation serves all batch sizes, and gives the same bits.
_CHUNK = 256


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkScorer:
    """Scores an item as the module's output with these variables, minus `threshold`."""

    module: nn.Module
    variables: Any
    threshold: float
    kind: ClassVar[str] = "network"

    def score(self, features: Features) -> np.ndarray:
        scaling = np.float32(features.offset), np.float32(features.scale)
        constants, scores = jax.device_put((self.variables, *scaling)), []
        for part in features.for_network().in_parts(_CHUNK):
            padded = np.zeros((_CHUNK, *part.dense.shape[1:]), np.float32)
            padded[: len(part)] = part.dense
            scores.append(np.asarray(_score(self.module, *constants, padded))[: len(part)])
        return np.concatenate(scores, dtype=np.float32) - np.float32(self.threshold)

    def to_arrays(self) -> Arrays:
        weights = traverse_util.flatten_dict(self.variables, sep="/")
        return {**weights, "threshold": np.asarray(self.threshold)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, module: nn.Module, item_shape: tuple[int, ...]) -> Self:
        """Undoes `to_arrays`, and refuses weights whose shapes are not the module's."""
        weights = dict(arrays)
        threshold = float(weights.pop("threshold", 0.0))
        expected = jax.eval_shape(
            lambda: network.initial_variables(module, jax.random.key(0), item_shape)
        )
        leaves = traverse_util.flatten_dict(expected, sep="/")
        if jax.tree.map(np.shape, leaves) != jax.tree.map(np.shape, weights):
            raise InputError(f"The saved weights do not fit the module {type(module).__name__}.")
        return cls(module, traverse_util.unflatten_dict(weights, sep="/"), threshold)


@functools.partial(jax.jit, static_argnums=0)
def _score(module: nn.Module, variables: Any, offset: Any, scale: Any, items: Any) -> jax.Array:
    return network.apply(module, variables, inputs.scaled(items, offset, scale))[0]
