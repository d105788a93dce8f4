"""Measuring predictions against true labels."""

import math

import numpy as np

from confdiff_jax._support.sample import quantile
from confdiff_jax.metrics import Estimate

_SHARED_ERROR = 2.0  # In simulations, 20 labels varied 1.4 times as much as independent ones.


def against_labels(
    predicted: np.ndarray, positive: np.ndarray, *, are_held_out: bool = False
) -> dict[str, Estimate | None]:
    """Returns accuracy, precision and recall with intervals, or None for one that is 0/0.

    If the labels `are_held_out` of one fit in turn, each prediction rests on the other labels. The
    errors are then correlated, the more so the fewer the labels, so the intervals are wider.
    """
    inflation = 1 + _SHARED_ERROR / math.sqrt(len(positive)) * are_held_out
    return {
        "accuracy": share(predicted == positive, inflation),
        "precision": share(positive[predicted], inflation),
        "recall": share(predicted[positive], inflation),
    }


def share(hits: np.ndarray, inflation: float = 1.0) -> Estimate | None:
    """Returns the share of true values with Wilson's 95% interval, or None if it is empty.

    `inflation` multiplies the variance.
    """
    if not len(hits):
        return None
    value, k = float(hits.mean()), inflation * quantile(0.95) ** 2 / len(hits)
    middle, margin = value + k / 2, math.sqrt(k * value * (1 - value) + k**2 / 4)
    low, high = (middle - margin) / (1 + k), (middle + margin) / (1 + k)
    return Estimate(value, min(max(low, 0.0), value), max(min(high, 1.0), value))
