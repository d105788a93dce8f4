"""Means over held-out pairs, and their margins of error. NumPy, not JAX."""

import dataclasses
import math
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from confdiff_jax._support.errors import InputError


def sigmoid(g: np.ndarray) -> np.ndarray:
    """Returns the sigmoid in float64, without overflow at either end."""
    return np.exp(-np.logaddexp(0, -np.asarray(g, np.float64)))


def quantile(confidence: float, share: float = 1.0) -> float:
    """Returns the z of a two-sided normal interval with this confidence.

    An interval that is one of several gets only `share` of the error rate, 1 − confidence.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence must be between 0 and 1, like 0.95, not {confidence}.")
    return -NormalDist().inv_cdf(share * (1 - confidence) / 2)


def vector(name: str, values: ArrayLike, length: int | None = None) -> np.ndarray:
    """Returns an argument as float64, and refuses it unless it is a finite, non-empty vector."""
    array = np.asarray(values, np.float64)
    if array.ndim != 1 or not len(array) or length not in (None, len(array)):
        raise InputError(f"{name} must have shape ({length or 'n ≥ 1'},), not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinite values.")
    return array


class Sample:
    """Weighted means over pairs, and their variances where pairs share an item or a judge.

    Attributes:
        weights: `(n,)`, summing to 1.
        items: The effective number of distinct items: 2n for independent pairs of equal weight.
    """

    def __init__(
        self, weights: np.ndarray, rows: np.ndarray | None, judges: np.ndarray | None = None
    ) -> None:
        self.weights = weights / weights.sum()
        count = len(weights)
        if rows is None:
            self._items, self._dyads = np.arange(2 * count).reshape(2, count), np.arange(count)
        else:
            self._items = np.unique(rows.T.ravel(), return_inverse=True)[1].reshape(2, count)
            keys = self._items.min(axis=0) * 2 * count + self._items.max(axis=0)
            self._dyads = np.unique(keys, return_inverse=True)[1]
        self.items = 4 / self._item_squares(self.weights)
        self._overlap = self._linked_products(self.weights)
        self._judges = None
        if judges is not None and len(np.unique(judges)) > 1:
            own = np.where(judges < 0, -1 - np.arange(count), judges)
            self._judges = np.unique(own, return_inverse=True)[1]

    def mean(self, values: np.ndarray) -> float:
        """Returns the weighted mean of `(n,)` values for pairs, or `(2, n)` for their items."""
        return float(np.mean(values @ self.weights))

    def variance(self, values: np.ndarray) -> float:
        """Returns the variance of `mean(values)`, clustered by item and by judge."""
        if self._overlap > 1 - 1e-9:  # All pairs are correlated, like a single observation.
            return math.inf
        terms = self.weights * (np.atleast_2d(values).mean(axis=0) - self.mean(values))
        # The clustered estimate is noisy and can be negative, so the plain one is its floor.
        plain = float(terms @ terms)
        by_item = max(self._linked_products(terms), plain) / (1 - self._overlap)
        if self._judges is None:
            return by_item
        # Two-way clustering (Cameron, Gelbach and Miller, 2011): judges add their excess variance.
        totals, shares = (np.bincount(self._judges, each) for each in (terms, self.weights))
        by_judge = float(totals @ totals) / max(1 - float(shares @ shares), 1e-9)
        return by_item + max(by_judge - plain, 0.0)

    def margin(self, variance: float, z: float, *, scale: float = 1.0) -> float:
        """Returns the half-width of an interval for a mean with this estimated variance.

        Two corrections widen it for small samples. One allows for rare items that the sample
        missed, whose values may be off by `scale`. The other, like Student's t, allows for the
        variance being an estimate.
        """
        room = 1 - z**2 / self.items
        unseen = (2 * scale / self.items) ** 2
        return z * math.sqrt((variance + unseen) / room) if room > 0 else math.inf

    def _item_squares(self, terms: np.ndarray) -> float:
        return float(np.sum(np.bincount(self._items.ravel(), np.tile(terms, 2)) ** 2))

    def _linked_products(self, terms: np.ndarray) -> float:
        """Returns Σ termᵢ·termⱼ over all pairs i and j that share one item or both."""
        return self._item_squares(terms) - float(np.sum(np.bincount(self._dyads, terms) ** 2))


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """A model's output on pairs that it was not trained on.

    Attributes:
        sample: The pairs' weights and shared items.
        g: `(2, n)` scores.
        s: `(2, n)` probabilities.
        c: `(n,)` confidence differences.
        known_mean: E s, where it was measured on other items.
        mean_error: The standard error of `known_mean`.
    """

    sample: Sample
    g: np.ndarray
    s: np.ndarray
    c: np.ndarray
    known_mean: float | None = None
    mean_error: float = 0.0

    @classmethod
    def of(
        cls,
        g1: ArrayLike,
        g2: ArrayLike,
        c: ArrayLike,
        rows: ArrayLike | None,
        weights: ArrayLike | None,
        judges: ArrayLike | None,
        mean_probability: float | None = None,
        mean_error: float = 0.0,
    ) -> Self:
        """Checks a caller's arguments, and drops the pairs without weight."""
        c = vector("c", c)
        g = np.stack([vector("g1", g1, len(c)), vector("g2", g2, len(c))])
        weights = np.ones(len(c)) if weights is None else vector("weights", weights, len(c))
        if weights.min() < 0 or not weights.any():
            raise InputError("weights must be non-negative, and not all zero.")
        if rows is not None and np.shape(rows) != (len(c), 2):
            raise InputError(f"rows must have shape ({len(c)}, 2), not {np.shape(rows)}.")
        if mean_probability is not None and not (0 <= mean_probability <= 1 and mean_error >= 0):
            raise InputError("mean_probability must be in [0, 1], and mean_error at least 0.")
        kept = weights > 0
        sample = Sample(
            weights[kept],
            None if rows is None else np.asarray(rows)[kept],
            None if judges is None else vector("judges", judges, len(c))[kept],
        )
        g = g[:, kept]
        return cls(sample, g, sigmoid(g), c[kept], mean_probability, mean_error)

    @property
    def predicted(self) -> np.ndarray:
        """`(n,)` the differences that the model predicts."""
        return self.s[1] - self.s[0]

    @property
    def mean_probability(self) -> float:
        """E s, the model's mean probability."""
        return self.sample.mean(self.s) if self.known_mean is None else self.known_mean

    @property
    def implied(self) -> np.ndarray:
        """`(2, n)` each item's probability as implied by c and the other item's probability.

        The two items are independent, so for any model its expectation given the item is P(+|x) − p
        + E s, where p is the prior. The better the model, the less it varies.
        """
        return np.stack([self.s[1] - self.c, self.s[0] + self.c])

    def variance(self, values: np.ndarray, slope: float) -> float:
        """Returns the variance of `sample.mean(values) + slope·mean_probability`."""
        if self.known_mean is None:
            return self.sample.variance(values + slope * self.s)
        return self.sample.variance(values) + (slope * self.mean_error) ** 2

    def mirrored(self) -> Self:
        """Returns the same pairs with the two classes exchanged."""
        mean = None if self.known_mean is None else 1 - self.known_mean
        return dataclasses.replace(self, g=-self.g, s=1 - self.s, c=-self.c, known_mean=mean)
