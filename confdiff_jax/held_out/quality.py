"""A model's quality, as far as held-out answers can show it."""

import dataclasses
from typing import Any, Literal, Self

import numpy as np

from confdiff_jax import metrics
from confdiff_jax.held_out import level, warnings
from confdiff_jax.held_out.scores import HeldOutScores
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.metrics import Estimate

_SMALL_SPAN, _SPAN_QUANTILE = 0.7, 0.99
# Pure noise would pass a 95% interval once in forty times, so its margin is made this much wider.
# A very wide one is from few items, and is cautious already.
_STRICTER, _MOST_STRICTER = 0.3, 0.05
SHARES = ("accuracy", "precision", "recall")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Quality:
    """The figures reported for a model. One that the data cannot support is None.

    Attributes:
        learned: the model predicts held-out answers, or labels, significantly better than chance.
        prior: the share of positives that was given, or else the estimate, if there is one.
        prior_interval: a confidence interval for the share of positives, whether or not one was
            given.
        r_squared: the share of the variation in held-out amounts that the model explains.
        agreement: the share of held-out pairs, ties aside, that it puts in the judges' order.
        accuracy_from: what accuracy, precision and recall were measured on.
        warnings: messages for the user, keyed by a short name for each cause.
        withheld: why there is no accuracy, if there is none.
    """

    learned: bool
    prior: float | None
    prior_interval: tuple[float, float] = (0.0, 1.0)
    r_squared: Estimate | None = None
    agreement: Estimate | None = None
    accuracy: Estimate | None = None
    precision: Estimate | None = None
    recall: Estimate | None = None
    accuracy_from: Literal["pairs", "labels"] | None = None
    withheld: str | None = None
    warnings: Warnings = dataclasses.field(default_factory=dict)

    @property
    def level_is_open(self) -> bool:
        """Whether the interval for the share of positives is too wide to rely on."""
        return level.is_open(self.prior_interval)

    @property
    def labels_are_opposed(self) -> bool:
        """Whether the items that the judges put ahead are mostly labelled negative."""
        return not self.warnings.keys().isdisjoint(warnings.OPPOSITE_LABELS)

    def warning(self, more: Warnings) -> Self:
        """Returns a copy with these warnings added."""
        return dataclasses.replace(self, warnings=self.warnings | more)

    def withholding(self, reason: Warnings) -> Self:
        """Returns a copy with a warning that explains why it has no accuracy."""
        return dataclasses.replace(self.warning(reason), withheld=" ".join(reason.values()))

    def without_cut(self) -> Self:
        """Returns a copy for a model that gives only scores."""
        return dataclasses.replace(
            self.warning(warnings.NO_CUT if self.learned else {}), prior=None
        )


def beats_chance(agreement: Estimate) -> bool:
    """Returns whether an agreement is above a half by more than one run of noise in 200 is."""
    return agreement.low - 0.5 > min(_STRICTER * (agreement.value - agreement.low), _MOST_STRICTER)


def assess(held_out: HeldOutScores | None, given_prior: float | None) -> Quality:
    """Returns a model's quality, where the answers are known to be differences of probabilities.

    That is so in the papers' simulations. For people's answers, use `claims.assess_fit`.
    """
    quality = of_order(held_out, given_prior, is_ranking=False)
    if held_out is None or not quality.learned:
        return quality
    return with_level_and_accuracy(quality, held_out, given_prior)


def of_order(
    held_out: HeldOutScores | None, given_prior: float | None, *, is_ranking: bool
) -> Quality:
    """Returns the figures that do not depend on where the positives begin.

    They come from the random pairs if there are any, since chosen ones are harder or easier than
    most. A model that `is_ranking` has learned something if only its order is right.
    """
    if held_out is None:
        return Quality(learned=False, prior=given_prior or 0.5).withholding(warnings.UNTESTED)
    are_amounts, sample = held_out.answers.kind == "amounts", held_out.drawn_at_random() or held_out
    explains_amounts = are_amounts and held_out.r_squared().low > 0
    quality = Quality(
        learned=bool(explains_amounts or (is_ranking and beats_chance(held_out.agreement()))),
        prior=given_prior or (0.5 if is_ranking else held_out.mean_probability),
        r_squared=sample.r_squared() if are_amounts else None,
        agreement=sample.agreement(),
    )
    unfinished = warnings.STILL_IMPROVING if held_out.was_still_improving else {}
    if not quality.learned:
        return quality.withholding(unfinished or warnings.nothing_learned(len(held_out.answers)))
    return quality.warning(unfinished)


def with_level_and_accuracy(
    quality: Quality, sample: HeldOutScores, given_prior: float | None
) -> Quality:
    """Adds the prior, its interval and the label-free accuracy, from random pairs of amounts."""
    ranks_well = quality.agreement is not None and quality.agreement.low > 0.5
    interval = level.prior_interval(sample)
    prior = given_prior or level.estimated_prior(sample, interval)
    quality = dataclasses.replace(
        quality, prior=prior, prior_interval=(interval.low, interval.high)
    )

    possible_priors, found = (prior, prior), small_differences(sample, given_prior)
    if given_prior is None:
        possible_priors = quality.prior_interval
        if quality.level_is_open:
            found = warnings.wide_prior(interval, ranks_well=ranks_well) | found
    elif level.contradicts(sample, given_prior):
        possible_priors = (min(interval.low, given_prior), max(interval.high, given_prior))
        found = warnings.contradicted_prior(given_prior, interval) | found

    first, second, answer = sample.columns
    estimated = metrics.estimate(
        first, second, answer, possible_priors, **sample.known_mean, **sample.dependence
    )
    figures: Any = {name: getattr(estimated, name) for name in SHARES}
    return dataclasses.replace(quality.warning(found), accuracy_from="pairs", **figures)


def small_differences(sample: HeldOutScores, given_prior: float | None) -> Warnings:
    """Returns a warning if the judges use little of the scale."""
    # A weak model also gives a low shrinkage, so warn only if the answers are small too.
    span = float(np.quantile(np.abs(sample.answers.answer), _SPAN_QUANTILE))
    is_small = span < _SMALL_SPAN and level.shrinkage(sample, given_prior) < _SMALL_SPAN
    return warnings.small_differences(span) if is_small else {}
