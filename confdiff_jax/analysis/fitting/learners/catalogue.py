"""The learners by name, the choice of a default, and the loading of their saved scorers.

Any model that is not in `LEARNERS` is a network. Networks are imported only when one is needed,
since JAX is slow to load.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners.gaussian_process import ProcessScorer
from confdiff_jax.analysis.fitting.learners.learner import Arrays, Fold, Learned, Learner, Scorer
from confdiff_jax.analysis.fitting.learners.trees import Blend, Forest
from confdiff_jax.judgments import Judgments


class FromLatent:
    """The learner that makes one of the built-in scorers from each fold's latent model."""

    is_network = False

    def __init__(self, scorer: type[ProcessScorer | Forest | Blend], seed: int) -> None:
        self.name, self.description = scorer.kind, scorer.description
        self._scorer_of = functools.partial(scorer.of, seed=seed)

    def fit(self, features: Features, folds: Sequence[Fold], kept_epoch: int = 0) -> Learned:
        return Learned([self._scorer_of(features, fold) for fold in folds])


_BUILT_IN = ProcessScorer, Forest, Blend
LEARNERS: dict[str, Callable[[int], Learner]]
LEARNERS = {each.kind: functools.partial(FromLatent, each) for each in _BUILT_IN}
"""Each builds a learner from a seed."""
SCORERS: dict[str, Callable[[Arrays], Scorer]] = {each.kind: each.from_arrays for each in _BUILT_IN}
NETWORK = "network"
"""What a saved model calls its scorer, if that is a network."""
OWN_MODULE = "own module"
"""The name of a network that the user wrote."""

# A network's time grows more slowly with a table's items, and is the shorter from about this many.
_ITEMS_FOR_A_NETWORK = 250_000
_SMALLEST_IMAGE_TO_CONVOLVE = 24


def default_model(features: Features, judgments: Judgments, *, must_be_network: bool) -> str:
    """Returns a model's name. It ignores the answers' values, so held-out figures stay fair."""
    suits_network = features.are_images or len(np.unique(judgments.rows)) >= _ITEMS_FOR_A_NETWORK
    if must_be_network or (suits_network and not features.blocks):
        shape = features.dense.shape[1:]
        is_image = len(shape) in (2, 3) and min(shape[:2]) >= _SMALLEST_IMAGE_TO_CONVOLVE
        return "convnet" if is_image else "mlp"
    return "blend" if judgments.kind == "amounts" and not features.blocks else "gp"


def open_scorer(kind: str, arrays: Arrays, blank: Features, network: Any) -> Scorer:
    """Rebuilds a scorer, and checks that it takes features like `blank`.

    `network` is the name or the module of the network, if the scorer is one.
    """
    if kind == NETWORK:
        from confdiff_jax import models
        from confdiff_jax.analysis.fitting.learners.network_scoring import NetworkScorer

        shape = blank.for_network().dense.shape[1:]
        return NetworkScorer.from_arrays(arrays, models.build(network), shape)
    if kind not in SCORERS:
        raise InputError(f"The model needs the scorer {kind!r}, which is not registered here.")
    scorer = SCORERS[kind](arrays)
    if not np.isfinite(scorer.score(blank)).all():
        raise ValueError("its scores are not finite")
    return scorer
