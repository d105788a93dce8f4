"""Estimating the level: the mean probability of all items, which is the share of positives.

Adding a constant to every probability leaves their differences unchanged. So pairs only bound the
level, by the need for every probability to lie between 0 and 1.
"""

import dataclasses

import numpy as np

from confdiff_jax._support import prior_bounds
from confdiff_jax._support.prior_bounds import PriorInterval
from confdiff_jax._support.sample import sigmoid
from confdiff_jax.held_out.scores import HeldOutScores

_WIDE_INTERVAL = 0.2
_CONFIDENCE_TO_CONTRADICT = 0.99
_HARMLESS_PRIOR_ERROR = 0.02  # Even the judges' own mean confidence is usually this far off.


def prior_interval(held_out: HeldOutScores, confidence: float = 0.95) -> PriorInterval:
    """Returns a confidence interval for the prior, from the pairs and any labels."""
    options = {**held_out.known_mean, **held_out.dependence, "anchors": held_out.labels}
    return prior_bounds.bounds(*held_out.columns, confidence=confidence, **options)


def estimated_prior(held_out: HeldOutScores, interval: PriorInterval) -> float:
    """Returns an estimate of the prior: the model's mean probability, clipped to the interval.

    With labels, the mean of (label − probability) is added to it. That correction is shrunk toward
    0 by inverse-variance weighting, so it counts for more where the labels are many and the pairs'
    own interval is wide.
    """
    level = held_out.mean_probability
    if held_out.labels is not None:
        errors = held_out.labels.values - sigmoid(held_out.labels.scores)
        # A pseudo-observation keeps the variance above 0 where a few labels happen to fit.
        label_variance = (np.sum((errors - errors.mean()) ** 2) + 0.25) / len(errors) ** 2
        low, high = prior_interval(dataclasses.replace(held_out, labels=None))
        pairs_variance = (high - low) ** 2 / 12
        level += errors.mean() * pairs_variance / (pairs_variance + label_variance)
    return float(np.clip(np.clip(level, 1e-3, 1 - 1e-3), *interval))


def is_open(interval: tuple[float, float]) -> bool:
    """Returns whether an interval for the share of positives is too wide to rely on."""
    return interval[1] - interval[0] > _WIDE_INTERVAL


def contradicts(held_out: HeldOutScores, prior: float) -> bool:
    """Returns whether the pairs clearly rule this prior out."""
    return is_outside(prior, prior_interval(held_out, _CONFIDENCE_TO_CONTRADICT))


def is_outside(prior: float, interval: tuple[float, float]) -> bool:
    """Returns whether a prior lies outside an interval by more than a harmless error."""
    return not interval[0] - _HARMLESS_PRIOR_ERROR <= prior <= interval[1] + _HARMLESS_PRIOR_ERROR


def shrinkage(held_out: HeldOutScores, prior: float | None) -> float:
    """Returns the factor, at most 1, by which the judges may have understated differences."""
    return prior_bounds.shrinkage(*held_out.columns, prior, **held_out.dependence)
