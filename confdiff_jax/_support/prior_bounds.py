"""Bounds on the prior from held-out pairs. `prior` exports them; this module needs no JAX."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.sample import HeldOut, quantile, sigmoid, vector

# How `bounds` splits its error rate among three intervals (Bonferroni). The anchors' share is set
# aside even when there are none, so that adding anchors never widens the result.
_WIDE_TAIL, _NARROW_TAIL, _ANCHORS = 0.65, 0.15, 0.2


class PriorInterval(NamedTuple):
    """The priors that the data allow."""

    low: float
    high: float


def bounds(
    g1: npt.ArrayLike,
    g2: npt.ArrayLike,
    c: npt.ArrayLike,
    *,
    mean_probability: float | None = None,
    mean_error: float = 0.0,
    rows: npt.ArrayLike | None = None,
    weights: npt.ArrayLike | None = None,
    judges: npt.ArrayLike | None = None,
    anchors: tuple[npt.ArrayLike, npt.ArrayLike] | None = None,
    confidence: float = 0.95,
) -> PriorInterval:
    """Returns a confidence interval for the prior, from held-out pairs. NumPy, not JAX.

    The method is this library's own. The prior is the average item's probability, and c measures
    how far below that the lowest-scored items lie. No probability is negative, so the prior is at
    least that gap. The highest-scored items bound it from above in the same way. This holds for any
    model, but is narrow only if the model finds items that are nearly certain to be of each class.

    Args:
        g1: `(n,)` scores of the first items, from a model that has not seen these pairs.
        g2: `(n,)` scores of the second items.
        c: `(n,)` confidence differences. Noise and shrinkage widen the interval.
        mean_probability: The model's mean probability on a larger sample of unseen items.
        mean_error: The standard error of `mean_probability`.
        rows: `(n, 2)` item numbers, needed where an item is in several pairs.
        weights: `(n,)` importance weights. Their scale does not matter.
        judges: `(n,)` a number for each pair's judge, or -1 if unknown. One judge's errors may
            be alike.
        anchors: Scores and 0/1 labels of held-out items. They must be a random sample: items
            picked for their class say nothing of the prior.
        confidence: How often, at least, the interval should hold the prior.

    >>> bounds([0.0] * 100, [0.0] * 100, [0.0] * 100)
    PriorInterval(low=0.0, high=1.0)
    """
    pairs = HeldOut.of(g1, g2, c, rows, weights, judges, mean_probability, mean_error)
    below, above = _tail_gap(pairs, confidence), _tail_gap(pairs.mirrored(), confidence)
    # The two bounds can cross, by chance or if c is exaggerated. Sorting them keeps the interval
    # wide in that case.
    least, most = sorted([below.value, 1 - above.value])
    low = max(min(least, 1.0) - below.margin, 0.0)
    high = min(max(most, 0.0) + above.margin, 1.0)
    if anchors is None:
        return PriorInterval(low, high)
    labelled = _from_anchors(pairs, *anchors, z=quantile(confidence, _ANCHORS))
    if labelled.low > high or labelled.high < low:  # They conflict, so cover both.
        return PriorInterval(min(low, labelled.low), max(high, labelled.high))
    return PriorInterval(max(low, labelled.low), min(high, labelled.high))


def shrinkage(
    g1: npt.ArrayLike,
    g2: npt.ArrayLike,
    c: npt.ArrayLike,
    prior: float | None = None,
    *,
    rows: npt.ArrayLike | None = None,
    weights: npt.ArrayLike | None = None,
    judges: npt.ArrayLike | None = None,
) -> float:
    """Estimates by what factor κ ≤ 1 the judges understate differences: c = κ · the true one.

    The method is this library's own. κ is the difference, as measured by c, between the lowest- and
    the highest-scored held-out items. That is the smallest κ that the data allow, and is right if
    both groups are certain of their class. Given the prior, one such group is enough.

    Cautious judges cannot be told from overlapping classes, for which c/κ exaggerates. If the
    difference is not significant, the result is 1. The arguments are as in `bounds`.
    """
    if prior is not None and not 0 < prior < 1:
        raise InputError(f"prior must be between 0 and 1, not {prior}.")
    pairs = HeldOut.of(g1, g2, c, rows, weights, judges)
    mean = pairs.sample.mean
    # Scaling the model's probabilities to match c minimises the variance of `implied`.
    slope = mean(pairs.c * pairs.predicted) / max(mean(pairs.predicted**2), 1e-12)
    pairs = dataclasses.replace(pairs, s=max(slope, 0.0) * pairs.s)
    # The mean probability cancels in the sum of the two gaps, so its error is left out.
    fixed = dataclasses.replace(pairs, known_mean=pairs.mean_probability)
    below, above = _tail_gap(fixed), _tail_gap(fixed.mirrored())
    spreads = [_Gap(below.value + above.value, math.hypot(below.margin, above.margin))]
    if prior is not None:
        for side, largest_gap in ((pairs, prior), (pairs.mirrored(), 1 - prior)):
            gap = _tail_gap(side)
            spreads.append(_Gap(gap.value / largest_gap, gap.margin / largest_gap))
    best = max(spreads, key=_Gap.lower_bound)
    return min(best.value, 1.0) if best.lower_bound() > 0 else 1.0


class _Gap(NamedTuple):
    """A difference of probabilities, with its margin of error."""

    value: float
    margin: float

    def lower_bound(self) -> float:
        return self.value - self.margin


def _tail_gap(pairs: HeldOut, confidence: float = 0.95) -> _Gap:
    """Returns how far the probability of the lowest-scored items lies below the average item's."""
    sample, implied = pairs.sample, pairs.implied
    # The noise is estimated from all pairs, since a small tail may show no spread by chance. The
    # items that a tail is paired with are ordinary ones. The last term allows for errors not yet
    # seen.
    noise = sample.mean((pairs.c - pairs.predicted) ** 2) / 2 + 4 / sample.items
    mean_variance = pairs.variance(np.zeros_like(implied), 1.0)

    def measure(tail: np.ndarray, z: float) -> _Gap:
        member = tail / sample.mean(tail)
        level = sample.mean(member * implied)
        observed = pairs.variance(member * (implied - level), -1.0)
        share = member * sample.weights / 2  # Each item's share of the tail.
        expected = noise * float(np.sum((share[1] - share[0]) ** 2)) + mean_variance
        skew = z**2 / 6 * float(share.max())  # Errors are rare and large, so far from normal.
        margin = sample.margin(max(observed, expected), z) + skew
        return _Gap(pairs.mean_probability - level, margin)

    # A longer tail has less variance, but includes items of higher probability. Its length is
    # chosen from the model's probabilities and not from the tail's answers, so the search costs no
    # confidence.
    z = quantile(confidence, _WIDE_TAIL)
    order = np.argsort(pairs.g, axis=None)
    weights = np.tile(sample.weights / 2, 2)[order]
    covered = np.cumsum(weights)
    count = covered * sample.items
    impurity = np.cumsum(weights * pairs.s.ravel()[order]) / covered
    wide = np.argmin(impurity + z * np.sqrt(noise / count) + z**2 / 6 / count)
    # An overconfident model takes too long a tail, so a quarter of it is tried as well.
    narrow = np.searchsorted(covered, covered[wide] / 4)
    return max(
        measure(pairs.g <= pairs.g.flat[order[wide]], z),
        measure(pairs.g <= pairs.g.flat[order[narrow]], quantile(confidence, _NARROW_TAIL)),
        key=_Gap.lower_bound,
    )


def _from_anchors(
    pairs: HeldOut, scores: npt.ArrayLike, labels: npt.ArrayLike, *, z: float
) -> PriorInterval:
    """Returns Wilson's interval for the share of positive labels.

    The model's probabilities serve as a control variate, if that lowers the variance.
    """
    s = sigmoid(vector("The anchors' scores", scores))
    y = vector("The anchors' labels", labels, len(s))
    if not np.isin(y, (0, 1)).all():
        raise InputError("The anchors' labels must be 0 or 1.")
    sample, count = pairs.sample, len(y)
    # Var(y − s) = pq − E[c·Δs − Δs²/2], so the pairs tell how much variance subtracting s saves.
    gains = pairs.predicted * (pairs.c - pairs.predicted / 2)
    gain = sample.mean(gains) - sample.margin(sample.variance(gains), z)
    variance_saved = gain / count - pairs.variance(np.zeros_like(pairs.s), 1.0)
    centre = y.mean() + (pairs.mean_probability - s.mean() if variance_saved > 0 else 0.0)

    def root(sign: int) -> float:
        """Solves (share − p)² = z²(pq/count − variance_saved) for p, corrected for continuity."""
        share, k = min(max(centre + sign / (2 * count), 0.0), 1.0), z**2 / count
        square = k * share * (1 - share) + k**2 / 4 - (1 + k) * z**2 * max(variance_saved, 0.0)
        return float(np.clip((share + k / 2 + sign * math.sqrt(max(square, 0.0))) / (1 + k), 0, 1))

    return PriorInterval(root(-1), root(+1))
