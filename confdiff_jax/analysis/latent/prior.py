"""The Gaussian-process prior of the items' scores."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.latent.basis import Basis, Part
from confdiff_jax.analysis.latent.kernels import Kernel, kernels_for, principal_components

ITEM_EFFECTS, INTERCEPT, OUTSIDE_SCORES = "item effects", "intercept", "outside scores"
LEVELS = "levels"

_ITEM_VARIANCE, _ITEM_VARIANCE_WITH_FEATURES = 1.0, 0.1
_INTERCEPT_VARIANCE, _MODEL_VARIANCE, _LEVEL_VARIANCE = 3.0**2, 1.5**2, 4.0**2


class ScorePrior(NamedTuple):
    """A score is a sum of kernels, an item effect, an intercept, and any outside scores.

    An item's effect is what its features do not explain. Outside scores are model judges'.

    Attributes:
        kernels: by the name of their part of the basis.
        components: the features in a few dimensions, in which judges' views are compared.
    """

    kernels: dict[str, Kernel]
    basis: Basis
    components: np.ndarray

    @classmethod
    def of(cls, items: int, features: Features | None, seed: int, model_judges: int = 0) -> Self:
        kernels, parts, components = {}, {}, np.empty((items, 0))
        if features is not None:
            found = kernels_for(features, np.random.default_rng(seed))
            kernels = {f"kernel {number}": kernel for number, kernel in enumerate(found)}
            parts = {name: kernel.part(features) for name, kernel in kernels.items()}
            components = principal_components(features, seed)
        variance = _ITEM_VARIANCE_WITH_FEATURES if kernels else _ITEM_VARIANCE
        parts |= _usual_parts(variance, np.zeros((items, model_judges)))
        return cls(kernels, Basis(items, parts), components.astype(np.float32))

    @classmethod
    def with_levels(cls, member: np.ndarray) -> Self:
        """Returns the prior with a free level for each group. `member` is `(items, groups)`."""
        count, levels = len(member), Part(member, _LEVEL_VARIANCE, is_tuned=False)
        parts = {ITEM_EFFECTS: _item_effects(count, _ITEM_VARIANCE), LEVELS: levels}
        return cls({}, Basis(count, parts), np.empty((count, 0), np.float32))

    @classmethod
    def around(cls, scores: np.ndarray, item_variance: float) -> Self:
        """Returns the prior of scores that are a multiple of these, plus item effects."""
        basis = Basis(len(scores), _usual_parts(item_variance, scores[:, None]))
        return cls({}, basis, np.empty((len(scores), 0), np.float32))


def _usual_parts(item_variance: float, outside_scores: np.ndarray) -> dict[str, Part]:
    items = len(outside_scores)
    return {
        ITEM_EFFECTS: _item_effects(items, item_variance),
        INTERCEPT: Part(np.ones((items, 1)), _INTERCEPT_VARIANCE, is_tuned=False),
        OUTSIDE_SCORES: Part(outside_scores, _MODEL_VARIANCE, is_tuned=False),
    }


def _item_effects(items: int, variance: float) -> Part:
    return Part(sparse.eye_array(items, dtype=np.float32, format="csr"), variance)
