"""Measuring predictions against true labels."""

import math

import numpy as np

from confdiff_jax._support.sample import quantile
from confdiff_jax.metrics import Estimate


def against_labels(predicted: np.ndarray, positive: np.ndarray) -> dict[str, Estimate | None]:
    """Returns accuracy, precision and recall with intervals, or None for one that is 0/0."""
    return {
        "accuracy": share(predicted == positive),
        "precision": share(positive[predicted]),
        "recall": share(predicted[positive]),
    }


def share(hits: np.ndarray) -> Estimate | None:
    """Returns the share of true values with Wilson's 95% interval, or None if it is empty."""
    if not len(hits):
        return None
    value, k = float(hits.mean()), quantile(0.95) ** 2 / len(hits)
    middle, margin = value + k / 2, math.sqrt(k * value * (1 - value) + k**2 / 4)
    low, high = (middle - margin) / (1 + k), (middle + margin) / (1 + k)
    return Estimate(value, min(max(low, 0.0), value), max(min(high, 1.0), value))
