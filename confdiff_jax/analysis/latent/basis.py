"""All the effects side by side, as one linear map from coefficients to latent values.

With g = Σ Fₖθₖ and θₖ ~ N(0, vₖ), the score is a Gaussian process whose kernel is Σ vₖFₖFₖᵀ.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from confdiff_jax.analysis.latent.effects import AnswerEffect, Effect


class Basis:
    """The latent values are each item's score, and then the coefficients of the answers' effects.

    Attributes:
        effects: the scores' dense ones, their sparse ones, and then those `of_answers`.
        spans: each effect's coefficients.
        effect_of_column: each coefficient's position in `effects`.
    """

    def __init__(self, of_scores: Sequence[Effect], of_answers: Sequence[AnswerEffect]) -> None:
        dense = [each for each in of_scores if not sparse.issparse(each.values)]
        wide = [each for each in of_scores if each not in dense]
        self.effects, self.of_answers = [*dense, *wide, *of_answers], of_answers
        widths = [each.values.shape[1] for each in self.effects]
        edges = itertools.pairwise(np.cumsum([0, *widths]))
        self.spans = dict(zip(self.effects, itertools.starmap(slice, edges), strict=True))
        self.effect_of_column = np.repeat(np.arange(len(widths), dtype=np.int16), widths)
        self.dense = np.hstack([each.values for each in dense], dtype=np.float32)
        for each in dense:  # So that they are not in memory twice.
            each.values = self.dense[:, self.spans[each]]
        self.sparse = sparse.hstack([each.values for each in wide], "csr", np.float32)
        self._transposed, self._squares = self.sparse.T, self.sparse.power(2).T
        self.items, self.width = len(self.dense), sum(widths)
        self.score_width = self.dense.shape[1] + self.sparse.shape[1]

    def each(self, attribute: str) -> np.ndarray:
        """Returns this attribute of every effect."""
        return np.array([getattr(each, attribute) for each in self.effects])

    def has(self, kind: type[Effect]) -> np.ndarray:
        """Returns a mask of the effects of this class."""
        return np.array([isinstance(each, kind) for each in self.effects])

    def columns(self, kind: type[Effect]) -> np.ndarray:
        """Returns a mask of the coefficients of the effects of this class."""
        return self.has(kind)[self.effect_of_column]

    def by_effect(self, values: np.ndarray) -> np.ndarray:
        """Returns each effect's sum of these values, which are for the coefficients."""
        return np.bincount(self.effect_of_column, values, len(self.effects))

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """Returns the latent values, for a vector of coefficients or for each of its columns."""
        ends = [self.dense.shape[1], self.score_width]
        dense, wide, others = np.split(coefficients.astype(np.float32, copy=False), ends)
        return np.concatenate([self.dense @ dense + self.sparse @ wide, others])

    def transposed_times(self, by_value: np.ndarray) -> np.ndarray:
        """Turns a gradient in the latent values into one in the coefficients."""
        by_item, others = np.split(by_value.astype(np.float32, copy=False), [self.items])
        return np.concatenate([self.dense.T @ by_item, self._transposed @ by_item, others])

    def of_scores(self, weights: np.ndarray) -> np.ndarray:
        """Turns `(items, sums)` weights on the scores into weights on the coefficients."""
        return self.transposed_times(np.pad(weights, ((0, self.width - self.score_width), (0, 0))))

    def sparse_curvature(self, by_value: np.ndarray) -> np.ndarray:
        """Turns a diagonal curvature in the latent values into that of all but the dense ones."""
        return np.concatenate([self._squares @ by_value[: self.items], by_value[self.items :]])
