"""The score as a weighted sum of basis functions, in parts that each have one prior variance.

With g = Σ Fₖθₖ and θₖ ~ N(0, vₖ), the score is a Gaussian process whose kernel is Σ vₖFₖFₖᵀ.
"""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse


class Part(NamedTuple):
    """A group of coefficients that share one prior variance.

    Attributes:
        values: `(items, width)` the basis functions' values at every item, dense or sparse.
        variance: what the prior variance is expected to be. It stays that unless it `is_tuned`.
    """

    values: Any
    variance: float
    is_tuned: bool = True


class Basis:
    """Maps coefficients to the latent values: each item's score, and then the judges' effects.

    The coefficients of the dense parts come first, then those of the sparse parts, and then the
    judges' effects, each of which is its own value.

    Attributes:
        spans: each part's coefficients, by its name.
        expected_variances, is_tuned: for each part, in the order of `spans`.
        part_of_column: each coefficient's part, as a position in `spans`.
    """

    def __init__(self, items: int, parts: Mapping[str, Part]) -> None:
        self.items = items
        self.spans: dict[str, slice] = {}
        self.expected_variances, self.is_tuned = np.empty(0), np.empty(0, bool)
        self.part_of_column = np.empty(0, np.int16)
        dense = {name: part for name, part in parts.items() if not sparse.issparse(part.values)}
        wide = {name: part for name, part in parts.items() if name not in dense}
        self._append(dense | wide)
        self.dense = np.hstack([part.values for part in dense.values()], dtype=np.float32)
        self.sparse = sparse.hstack([part.values for part in wide.values()], "csr", np.float32)
        self._transposed, self._squares = self.sparse.T, self.sparse.power(2).T

    @property
    def width(self) -> int:
        return len(self.part_of_column)

    def with_effects(self, effects: Mapping[str, Part]) -> Self:
        """Returns a copy with the judges' effects. Only the width of their `values` is used."""
        extended = copy.copy(self)
        extended._append(effects)
        return extended

    def with_values(self, name: str, values: np.ndarray) -> Self:
        """Returns a copy in which a dense part has other values."""
        changed = copy.copy(self)
        changed.dense = self.dense.copy()
        changed.dense[:, self.spans[name]] = values
        return changed

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """Returns the latent values, for a vector of coefficients or for each of its columns."""
        ends = np.cumsum([self.dense.shape[1], self.sparse.shape[1]])
        dense, wide, effects = np.split(coefficients.astype(np.float32, copy=False), ends)
        return np.concatenate([self.dense @ dense + self.sparse @ wide, effects])

    def transposed_times(self, by_value: np.ndarray) -> np.ndarray:
        """Turns a gradient in the latent values into one in the coefficients."""
        by_item, effects = np.split(by_value.astype(np.float32, copy=False), [self.items])
        return np.concatenate([self.dense.T @ by_item, self._transposed @ by_item, effects])

    def sparse_curvature(self, by_value: np.ndarray) -> np.ndarray:
        """Turns a diagonal curvature in the latent values into that of all but the dense parts."""
        return np.concatenate([self._squares @ by_value[: self.items], by_value[self.items :]])

    def _append(self, parts: Mapping[str, Part]) -> None:
        for name, (values, variance, is_tuned) in parts.items():
            own = np.full(values.shape[1], len(self.spans), np.int16)
            self.spans = self.spans | {name: slice(self.width, self.width + len(own))}
            self.part_of_column = np.append(self.part_of_column, own)
            self.expected_variances = np.append(self.expected_variances, variance)
            self.is_tuned = np.append(self.is_tuned, is_tuned)
