"""Standardising numbers of any scale, robustly to outliers."""

import dataclasses
import functools
import math
from typing import Self

import numpy as np

_SAMPLE = 50_000
_CELLS_AT_ONCE = 250_000
_FURTHEST = 20.0  # after compression; about 20,000 spreads from the centre
_LEAST_STD = 0.25  # so that a rare value in a nearly constant column is not blown up


def sample(count: int, most: int = _SAMPLE) -> np.ndarray | slice:
    """Returns an index of at most `most` of `count` rows, which is the same on every call."""
    if count <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


@dataclasses.dataclass(frozen=True)
class Scaler:
    """Centres each column on its median, compresses its tails, then standardises it.

    The compression is arcsinh: linear near the centre and logarithmic far out. Its unit, `spread`,
    is the upper quartile of the distances from the median. A missing value becomes 0, and each
    column in `gaps` gets a second input that marks its missing values.

    All four statistics are rounded, since a quantile is one item's value, and since exact moments
    would give away an outlier, or all of a few items.
    """

    centre: list[float]
    spread: list[float]
    mean: list[float]
    std: list[float]
    gaps: list[int]

    def __post_init__(self) -> None:
        count = len(self.centre)
        if not count == len(self.spread) == len(self.mean) == len(self.std) > 0:
            raise ValueError("a scaler's lists differ in length")
        if min(self.spread + self.std) <= 0 or not set(self.gaps) <= set(range(count)):
            raise ValueError("a scaler's values are out of range")

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        """Fits to an (n, d) array, without copying it."""
        rows = sample(len(values))
        fitted = [_statistics(column, rows) for column in values.T]
        centre, spread, mean, std = np.transpose(fitted).tolist()
        return cls(centre, spread, mean, std, np.flatnonzero(np.isnan(values.min(0))).tolist())

    @property
    def width(self) -> int:
        return len(self.centre) + len(self.gaps)

    @functools.cached_property
    def statistics(self) -> np.ndarray:
        return np.array([self.centre, self.spread, self.mean, self.std])

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        """Fills (n, width) inputs from (n, d) values."""
        count = len(self.centre)
        step = 1 + _CELLS_AT_ONCE // count
        for start in range(0, len(values), step):
            scaled = standardised(values[start : start + step], self.statistics)
            absent = np.isnan(scaled)
            scaled[absent] = 0
            out[start : start + step, :count] = scaled
            out[start : start + step, count:] = absent[:, self.gaps]


def standardised(values: np.ndarray, statistics: np.ndarray) -> np.ndarray:
    """Applies a `Scaler`'s statistics, or those of several side by side."""
    centre, spread, mean, std = statistics
    return (_compress(values, centre, spread) - mean) / std


def _statistics(column: np.ndarray, rows: np.ndarray | slice) -> tuple[float, ...]:
    """Returns a column's centre and spread, and its mean and deviation after compression."""
    for values in (column[rows], column):  # Uses the whole column if the sample is constant.
        known = values[~np.isnan(values)].astype(np.float64)
        if len(known) and known.min() < known.max():
            break
    else:
        return 0.0, np.finfo(float).max, 0.0, 1.0
    median = np.quantile(known, 0.5, method="lower")
    with np.errstate(over="ignore"):
        distances = np.abs(known[known != median] - median)
    quartile = np.quantile(distances, 0.75, method="lower")
    spread = 2.0 ** np.clip(np.round(np.log2(quartile)), -1000, 1000)
    centre = median - math.remainder(median, spread / 2)
    compressed = _compress(known, centre, spread)
    step = 2 / len(known)  # About as far as one item can move a moment.
    mean, std = np.round(compressed.mean() / step) * step, np.ceil(compressed.std() / step) * step
    return centre, spread, mean, max(std, _LEAST_STD)


def _compress(
    values: np.ndarray, centre: np.ndarray | float, spread: np.ndarray | float
) -> np.ndarray:
    with np.errstate(over="ignore"):
        halved = ((values - centre) / spread / 2).astype(np.float32)
    return np.clip(2 * np.arcsinh(halved), -_FURTHEST, _FURTHEST)
