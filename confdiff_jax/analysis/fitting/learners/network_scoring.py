"""Scoring items with a trained network."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np
from flax import linen as nn
from flax import traverse_util

from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners.learner import Arrays
from confdiff_jax.training import network, scoring


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkScorer:
    """Scores an item as the module's output with these variables, minus `threshold`."""

    module: nn.Module
    variables: Any
    threshold: float
    kind: ClassVar[str] = "network"

    def score(self, features: Features) -> np.ndarray:
        items, scaling = features.for_network().dense, (features.offset, features.scale)
        scores = scoring.scores(self.module, self.variables, items, *scaling)
        return scores - np.float32(self.threshold)

    def to_arrays(self) -> Arrays:
        weights = traverse_util.flatten_dict(self.variables, sep="/")
        return {**weights, "threshold": np.asarray(self.threshold)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, module: nn.Module, item_shape: tuple[int, ...]) -> Self:
        """Undoes `to_arrays`, and refuses weights whose shapes are not the module's."""
        weights = dict(arrays)
        threshold = float(weights.pop("threshold", 0.0))
        variables = traverse_util.unflatten_dict(weights, sep="/")
        network.check_weights(module, variables, item_shape)
        return cls(module, variables, threshold)
