"""The effects that an item's score is the sum of."""

from typing import NamedTuple, Self

import numpy as np

from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.latent.effects import (
    MINOR,
    USUAL,
    Effect,
    Intercept,
    ItemEffects,
    OutsideScores,
)
from confdiff_jax.analysis.latent.kernels import Kernel, kernels_for, principal_components
from confdiff_jax.analysis.latent.reliance import weigh_encoders
from confdiff_jax.judgments import Judgments


class ScorePrior(NamedTuple):
    """`components` are the features in a few dimensions, in which judges have views."""

    effects: tuple[Effect, ...]
    components: np.ndarray

    @classmethod
    def of(
        cls,
        items: int,
        features: Features | None = None,
        seed: int = 0,
        item_variance: float = MINOR,
        answers: Judgments | None = None,
    ) -> Self:
        """Returns the features' kernels, an effect of each item, and an intercept.

        `item_variance` is what the items' effects are expected to be beside features. The `answers`
        say how far to rely on any pretrained encoder.
        """
        kernels, components = [], np.empty((items, 0))
        if features is not None:
            kernels = kernels_for(features, np.random.default_rng(seed))
            if answers is not None:
                weigh_encoders(kernels, features, answers)
            components = principal_components(features, seed)
        own = ItemEffects(items, item_variance if kernels else USUAL)
        return cls((*kernels, own, Intercept(items)), components.astype(np.float32))

    @classmethod
    def around(cls, scores: np.ndarray, item_variance: float) -> Self:
        """Returns the prior of scores that are a multiple of these, plus item effects."""
        effects = ItemEffects(len(scores), item_variance), OutsideScores(scores[:, None])
        return cls(effects, np.empty((len(scores), 0), np.float32))

    @property
    def kernels(self) -> list[Kernel]:
        return [each for each in self.effects if isinstance(each, Kernel)]

    def plus(self, *effects: Effect) -> Self:
        return self._replace(effects=(*self.effects, *effects))
