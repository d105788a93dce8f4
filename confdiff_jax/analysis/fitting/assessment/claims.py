"""Which figures people's answers and labels can back, and why any other is withheld."""

import dataclasses
import math
from typing import Any

import numpy as np

from confdiff_jax._support.sample import quantile
from confdiff_jax.held_out import level, warnings
from confdiff_jax.held_out.quality import (
    SHARES,
    Quality,
    of_order,
    small_differences,
    with_level_and_accuracy,
)
from confdiff_jax.held_out.scores import HeldOutScores, ScoredLabels
from confdiff_jax.metrics import Estimate

_ENOUGH_LABELS = 20  # From this many they give the accuracy, even where the pairs could.
_OPPOSITE, _CLEAR = -2.0, 3.0  # Standard errors.
_GOOD_AGREEMENT = 0.7
_SHARED_ERROR = 2.0  # In simulations, 20 labels varied 1.4 times as much as independent ones.


def assess_fit(
    held_out: HeldOutScores | None,
    labels: ScoredLabels | None,
    predicted_labels: np.ndarray | None,
    given_prior: float | None,
    context: tuple[str, ...],
    amounts_are: str | None,
) -> Quality:
    """Returns a model's quality.

    Args:
        predicted_labels: for each of the held-out `labels`, the prediction of a model without it.
            It is None if they are all alike, since such labels cannot place a cut.
        context: the columns whose groups, such as users, the pairs do not cross.
        amounts_are: "probabilities", "grades" or "undecided", or None for picks.
    """
    is_ranking = bool(context) or amounts_are in (None, "grades")
    quality = of_order(held_out, given_prior, is_ranking=is_ranking)
    support = support_from(labels) if labels else 0.0
    if not quality.learned:
        # With few pairs, labels can show that a model works. They cannot overrule many pairs.
        if support < _CLEAR or (quality.agreement and quality.agreement.high < _GOOD_AGREEMENT):
            return quality
        quality = dataclasses.replace(quality, learned=True, withheld=None, warnings={})
    sample = held_out and dataclasses.replace(held_out, labels=None).drawn_at_random()
    if sample is None:
        by_pairs = quality.withholding(warnings.NONE_AT_RANDOM)
    elif is_ranking:
        reason = warnings.GRADES if amounts_are else warnings.PICKS
        by_pairs = quality.withholding(warnings.within_groups(context) if context else reason)
    else:
        by_pairs = _from_pairs(quality, sample, given_prior, amounts_are == "probabilities")
    if labels is None:
        return by_pairs

    quality = quality.warning(warnings.LABELS_FIX_GROUPS if context else {})
    quality = quality.warning(warnings.NONE_AT_RANDOM if held_out and sample is None else {})
    pairs_tell_more = by_pairs.accuracy and len(labels.values) < _ENOUGH_LABELS
    if predicted_labels is None:
        return by_pairs if pairs_tell_more else quality.withholding(warnings.ONE_CLASS)

    # The labels' share of positives is narrowed by the pairs', if the two agree.
    prior, low, high = share(labels.values > 0)
    least, most = by_pairs.prior_interval
    if sample and not by_pairs.level_is_open and least < prior < most:
        sample = dataclasses.replace(sample, labels=labels)
        low, high = both = level.prior_interval(sample)
        prior = level.estimated_prior(sample, both)
    quality = dataclasses.replace(quality, prior=given_prior or prior, prior_interval=(low, high))
    if given_prior and level.is_outside(given_prior, (low, high)):
        quality = quality.warning(warnings.contradicted_prior(given_prior, (low, high), "labels"))

    if support < _OPPOSITE:
        return quality.withholding(warnings.OPPOSITE_LABELS)
    if pairs_tell_more:
        figures: Any = {name: getattr(by_pairs, name) for name in SHARES}
        return dataclasses.replace(quality, accuracy_from="pairs", **figures)
    figures = against_labels(predicted_labels, labels.values > 0, are_held_out=True)
    return dataclasses.replace(quality, accuracy_from="labels", **figures)


def _from_pairs(
    quality: Quality, sample: HeldOutScores, given_prior: float | None, are_probabilities: bool
) -> Quality:
    """Adds an accuracy if the pairs fix the share of positives, and so show the whole scale."""
    if are_probabilities:
        found = with_level_and_accuracy(quality, sample, given_prior)
    else:  # Nothing is claimed of the level, so it stays open.
        found = quality.warning(small_differences(sample, given_prior))
    figures: Any = dict.fromkeys([*SHARES, "accuracy_from"])
    if found.level_is_open:
        return dataclasses.replace(found, withheld=warnings.OPEN_LEVEL, **figures)
    # Noise that meets the end of the scale shrinks the answers, so the intervals cover that too.
    answer = sample.answers.answer / level.shrinkage(sample, None)
    sample = dataclasses.replace(sample, answers=dataclasses.replace(sample.answers, answer=answer))
    stretched = with_level_and_accuracy(quality, sample, given_prior)
    figures = {}
    for name in SHARES:
        a, b = getattr(found, name), getattr(stretched, name)
        figures[name] = a._replace(low=min(a.low, b.low), high=max(a.high, b.high))
    return dataclasses.replace(found, **figures)


def support_from(labels: ScoredLabels) -> float:
    """Returns how clearly the positives score higher, in standard errors, by a test of ranks."""
    ranks = np.searchsorted(np.sort(labels.scores), labels.scores)
    if not (ranks.std() and labels.values.std()):
        return 0.0
    return float(np.corrcoef(ranks, labels.values)[0, 1] * np.sqrt(len(ranks) - 1))


def against_labels(
    predicted: np.ndarray, positive: np.ndarray, *, are_held_out: bool = False
) -> dict[str, Estimate | None]:
    """Returns accuracy, precision and recall with intervals, or None for one that is 0/0.

    If the labels `are_held_out` of one fit in turn, each prediction rests on the other labels. The
    errors are then correlated, the more so the fewer the labels, so the intervals are wider.
    """
    inflation = 1 + _SHARED_ERROR / math.sqrt(len(positive)) * are_held_out
    hits = predicted == positive, positive[predicted], predicted[positive]
    return {k: share(v, inflation) if len(v) else None for k, v in zip(SHARES, hits, strict=True)}


def share(hits: np.ndarray, inflation: float = 1.0) -> Estimate:
    """Returns the share of hits, with Wilson's 95% interval. `inflation` is of the variance."""
    value, k = float(hits.mean()), inflation * quantile(0.95) ** 2 / len(hits)
    middle, margin = value + k / 2, math.sqrt(k * value * (1 - value) + k**2 / 4)
    low, high = (middle - margin) / (1 + k), (middle + margin) / (1 + k)
    return Estimate(value, min(max(low, 0.0), value), max(min(high, 1.0), value))
