"""The interfaces of a learner and a scorer, and the records that they take and return."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.judgments import Judgments, Labels

Arrays = dict[str, np.ndarray]


class Fold(NamedTuple):
    """The data and the settings for fitting one model.

    Attributes:
        train: the answers to learn from, as a typical judge would have given them.
        latent: returns the latent model, given this fold's answers and labels.
        held_out: the rest of the answers, from which a network chooses when the final fit stops.
            It is None in the final fit.
        prior: the share of positives, if it is known.
        start: the logit that training starts from.
        labels: labelled items for a network to train on as well.
    """

    train: Judgments
    latent: Callable[[], LatentModel]
    held_out: Judgments | None = None
    prior: float | None = None
    start: float = 0.0
    labels: Labels | None = None


class Scorer(Protocol):
    """A fitted function of an item's features.

    For differences of probabilities, the score is the log-odds of being positive. Otherwise only
    gaps matter, but the scorers of all folds must have the same offset, so that they compare.
    """

    kind: ClassVar[str]
    """The key of its loader in `catalogue.py`."""

    def score(self, features: Features) -> np.ndarray:
        """Returns a score for each item."""

    def to_arrays(self) -> Arrays:
        """Returns all that must be saved, as arrays of numbers."""


class Learned(NamedTuple):
    """A scorer for each fold. The rest is for a learner that works in epochs."""

    scorers: Sequence[Scorer]
    epochs: int = 0
    kept_epoch: int = 0
    seconds_per_epoch: float = 0.0
    was_still_improving: bool = False


class Learner(Protocol):
    """Fits all folds at once, so that they can share work or train side by side.

    Attributes:
        name, description: what the summary calls it, and the report: "gp", "a Gaussian process".
        is_network: it trains in epochs from `Fold.start`, and has no use for `Fold.latent`.
    """

    name: str
    description: str
    is_network: bool

    def fit(self, features: Features, folds: Sequence[Fold], kept_epoch: int = 0) -> Learned:
        """Fits each fold. A final fit stops after the `kept_epoch` of the held-out one."""


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    """Returns the arrays with `prefix/` before each name, to save one part of a scorer."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Arrays) -> Arrays:
    """Returns the arrays whose names start with `prefix/`, with that taken off."""
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
