"""Estimates of a classifier's quality from held-out pairs, without labels. NumPy, not JAX.

The estimators are this library's own, not the papers'. They measure agreement with the judges as
they answered: a c that is clipped, shrunken or partly random makes a classifier look worse than it
is.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.sample import HeldOut, quantile

__all__ = ["Estimate", "Metrics", "agreement", "estimate", "explained_variance"]


class Estimate(NamedTuple):
    """A value with its confidence interval."""

    value: float
    low: float
    high: float

    def as_share(self) -> "Estimate":
        """Returns it with the interval cut to what a share can be, from 0 to 1."""
        return Estimate(self.value, max(self.low, 0.0), min(self.high, 1.0))


class Metrics(NamedTuple):
    """A classifier's quality on the population that the pairs were drawn from."""

    accuracy: Estimate
    error: Estimate
    precision: Estimate
    recall: Estimate


def estimate(
    g1: ArrayLike,
    g2: ArrayLike,
    c: ArrayLike,
    prior: float | tuple[float, float],
    *,
    mean_probability: float | None = None,
    mean_error: float = 0.0,
    rows: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    judges: ArrayLike | None = None,
    threshold: float = 0.5,
    confidence: float = 0.95,
) -> Metrics:
    """Estimates accuracy, error rate, precision and recall, each within [0, 1].

    Let s be the model's probability, p the prior and x′ the other item of x's pair. Then t(x) =
    s(x′) − c + p − E s is unbiased for P(+|x), so it can stand in for the label of x. A ratio whose
    denominator is 0, like precision when no item is predicted positive, is 0 with the interval [0,
    1]. The intervals come from the delta method, and include the error of E s.

    Args:
        g1: `(n,)` scores of the first items, from a model that has not seen these pairs.
        g2: `(n,)` scores of the second items.
        c: `(n,)` confidence differences.
        prior: A number, or a `(low, high)` interval such as `prior.bounds` gives. The values are
            then those at its middle, and the intervals hold for all of it.
        mean_probability: The model's mean probability on a larger sample of unseen items.
        mean_error: The standard error of `mean_probability`.
        rows: `(n, 2)` item numbers, needed where an item is in several pairs.
        weights: `(n,)` importance weights. Their scale does not matter.
        judges: `(n,)` a number for each pair's judge, or -1 if unknown. One judge's errors may
            be alike.
        threshold: The probability from which an item is predicted positive.
        confidence: How often each interval should hold the truth.

    >>> g1, g2, c = [9, -9, 9, -9], [9, 9, -9, -9], [0, 1, -1, 0]
    >>> round(estimate(g1, g2, c, prior=0.5).accuracy.value, 3)
    1.0
    """
    pairs = HeldOut.of(g1, g2, c, rows, weights, judges, mean_probability, mean_error)
    z = quantile(confidence)
    ends = np.asarray(prior, np.float64)
    if ends.shape not in ((), (2,)) or not np.all((ends >= 0) & (ends <= 1)):
        raise InputError(f"prior must be a number or a (low, high) pair in [0, 1], not {prior}.")
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold is a probability, so it cannot be {threshold}.")
    with np.errstate(divide="ignore"):  # Compares scores, because probabilities round to 0 and 1.
        positive = (pairs.g >= np.log(threshold) - np.log1p(-threshold)).astype(np.float64)

    def ratio(top: _Counted, bottom: _Counted) -> Estimate:
        # Each ratio is monotone in the prior, so the ends of its interval give the extremes.
        found = [_ratio(pairs, p, top, bottom, z) for p in np.unique([*ends.flat, ends.mean()])]
        middle = found[len(found) // 2]
        return Estimate(middle.value, min(e.low for e in found), max(e.high for e in found))

    error = ratio((1 - positive, positive), (1.0, 1.0))
    return Metrics(
        accuracy=Estimate(1 - error.value, 1 - error.high, 1 - error.low),
        error=error,
        precision=ratio((positive, 0.0), (positive, positive)),
        recall=ratio((positive, 0.0), (1.0, 0.0)),
    )


def explained_variance(
    g1: ArrayLike,
    g2: ArrayLike,
    c: ArrayLike,
    *,
    rows: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    judges: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Estimate:
    """Returns the held-out R² of the differences. Arguments are as in `estimate`.

    R² = 1 − mean[(s(g2) − s(g1) − c)²] / mean[c²], where s is the sigmoid.

    The model has shown that it learned something only if `low` is above 0. `low` is −inf if the
    pairs are too few to give a bound, or if every c is 0.

    >>> explained_variance([0.0, 0.0], [0.0, 0.0], [0.5, -0.5]).value
    0.0
    """
    pairs = HeldOut.of(g1, g2, c, rows, weights, judges)
    sample, z = pairs.sample, quantile(confidence)
    total = sample.mean(pairs.c**2)
    if total == 0:
        return Estimate(0.0, -math.inf, 1.0)
    # Not centred: the order within a pair is arbitrary, so the baseline predicts 0.
    before, after = pairs.c**2 / total, (pairs.predicted - pairs.c) ** 2 / total
    left = sample.mean(after)
    margin = sample.margin(sample.variance(after - left * before), z, scale=sample.mean(before**2))
    return Estimate(1 - left, 1 - left - margin, min(1 - left + margin, 1.0))


def agreement(
    g1: ArrayLike,
    g2: ArrayLike,
    c: ArrayLike,
    *,
    rows: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    judges: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Estimate:
    """Returns the share of pairs that the scores put in the judges' order.

    Arguments are as in `estimate`. Pairs with c = 0 are left out, and equal scores count half.
    Unlike accuracy, it is also meaningful for picks, and for pairs that never cross a group.

    >>> round(agreement([0, 0, 0, 0, 0], [1, 1, 1, -1, 1], [0.5, 0.2, -0.4, -0.1, 0]).value, 6)
    0.75
    """
    pairs = HeldOut.of(g1, g2, c, rows, weights, judges)
    sample, decided = pairs.sample, (pairs.c != 0).astype(float)
    share = sample.mean(decided)
    if share == 0:
        return Estimate(0.5, 0.0, 1.0)
    right = (1 + np.sign(pairs.g[1] - pairs.g[0]) * np.sign(pairs.c)) / 2 * decided
    value = sample.mean(right) / share
    variance = sample.variance((right - value * decided) / share)
    margin = sample.margin(variance, quantile(confidence), scale=1 / share)
    return Estimate(value, value - margin, value + margin).as_share()


# How much each item counts if it is truly positive, and if it is truly negative.
_Counted = tuple[np.ndarray | float, np.ndarray | float]


def _ratio(pairs: HeldOut, prior: float, top: _Counted, bottom: _Counted, z: float) -> Estimate:
    """Returns the ratio of two expected counts, with its interval by the delta method."""
    sample = pairs.sample
    t = pairs.implied + prior - pairs.mean_probability
    above, below = (t * positive + (1 - t) * negative for positive, negative in (top, bottom))
    divisor = sample.mean(below)
    if divisor < 1e-12:
        return Estimate(0.0, 0.0, 1.0)
    value = sample.mean(above) / divisor
    # An error in the mean probability shifts every t together, and adds variance by this slope.
    slope = np.broadcast_to(top[0] - top[1] - value * (bottom[0] - bottom[1]), t.shape)
    variance = pairs.variance(above - value * below, -sample.mean(slope))
    margin = sample.margin(variance, z) / divisor
    value = min(max(value, 0.0), 1.0)
    return Estimate(value, value - margin, value + margin).as_share()
