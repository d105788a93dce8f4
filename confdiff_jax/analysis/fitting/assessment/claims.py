"""Which figures people's answers and labels can back, and why any other is withheld."""

import dataclasses
from typing import Any

import numpy as np

from confdiff_jax.analysis.fitting.assessment.labels import against_labels, share
from confdiff_jax.held_out import level, warnings
from confdiff_jax.held_out.quality import (
    SHARES,
    Quality,
    of_order,
    small_differences,
    with_level_and_accuracy,
)
from confdiff_jax.held_out.scores import HeldOutScores, ScoredLabels

ENOUGH_LABELS = 20
"""From this many, the accuracy comes from the labels even where the pairs could give one."""

_OPPOSITE, _CLEAR = -2.0, 3.0  # Standard errors.
_GOOD_AGREEMENT = 0.7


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
    elif amounts_are == "undecided":
        by_pairs = _with_open_level(quality.warning(small_differences(sample, given_prior)))
    else:
        by_pairs = _from_pairs(quality, sample, given_prior)
    if labels is None:
        return by_pairs

    quality = quality.warning(warnings.LABELS_FIX_GROUPS if context else {})
    quality = quality.warning(warnings.NONE_AT_RANDOM if held_out and sample is None else {})
    positive = labels.values > 0
    if predicted_labels is None:
        if by_pairs.accuracy and len(positive) < ENOUGH_LABELS:
            return by_pairs
        return quality.withholding(warnings.ONE_CLASS)
    quality = _with_share_of_positives(quality, labels, held_out, by_pairs, given_prior)
    if support < _OPPOSITE:
        return quality.withholding(warnings.OPPOSITE_LABELS)
    if by_pairs.accuracy and len(positive) < ENOUGH_LABELS:
        figures: Any = {name: getattr(by_pairs, name) for name in SHARES}
        return dataclasses.replace(quality, accuracy_from="pairs", **figures)
    figures = against_labels(predicted_labels, positive, are_held_out=True)
    return dataclasses.replace(quality, accuracy_from="labels", **figures)


def _from_pairs(quality: Quality, sample: HeldOutScores, given_prior: float | None) -> Quality:
    """Adds an accuracy if the pairs fix the share of positives, and so show the whole scale."""
    found = with_level_and_accuracy(quality, sample, given_prior)
    if found.level_is_open:
        return _with_open_level(found)
    # Noise that meets the end of the scale shrinks the answers, so the intervals cover that too.
    answers = sample.answers
    answers = dataclasses.replace(answers, answer=answers.answer / level.shrinkage(sample, None))
    stretched = with_level_and_accuracy(
        quality, dataclasses.replace(sample, answers=answers), given_prior
    )
    both = {name: (getattr(found, name), getattr(stretched, name)) for name in SHARES}
    figures = {
        name: a._replace(low=min(a.low, b.low), high=max(a.high, b.high))
        for name, (a, b) in both.items()
    }
    return dataclasses.replace(found, **figures)


def _with_open_level(quality: Quality) -> Quality:
    no_figures: Any = dict.fromkeys([*SHARES, "accuracy_from"])
    return dataclasses.replace(quality, withheld=warnings.OPEN_LEVEL, **no_figures)


def _with_share_of_positives(
    quality: Quality,
    labels: ScoredLabels,
    held_out: HeldOutScores | None,
    by_pairs: Quality,
    given_prior: float | None,
) -> Quality:
    """Adds the share of positives from the labels, narrowed by the pairs if the two agree."""
    positives = share(labels.values > 0)
    assert positives is not None
    prior, interval = positives.value, (positives.low, positives.high)
    (low, high), sample = by_pairs.prior_interval, held_out and held_out.drawn_at_random()
    if sample and not by_pairs.level_is_open and low < prior < high:
        both = level.prior_interval(sample)
        prior, interval = level.estimated_prior(sample, both), (both.low, both.high)
    if given_prior and level.is_outside(given_prior, interval):
        quality = quality.warning(warnings.contradicted_prior(given_prior, interval, by="labels"))
    return dataclasses.replace(quality, prior=given_prior or prior, prior_interval=interval)


def support_from(labels: ScoredLabels) -> float:
    """Returns how clearly the positives score higher, in standard errors, by a test of ranks."""
    ranks = np.searchsorted(np.sort(labels.scores), labels.scores)
    if not (ranks.std() and labels.values.std()):
        return 0.0
    return float(np.corrcoef(ranks, labels.values)[0, 1] * np.sqrt(len(ranks) - 1))
