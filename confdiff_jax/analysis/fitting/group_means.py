"""The mean score of each group of items, such as each author's, and the gaps between groups.

A ranking pulls every score toward the middle, so means of its scores lie too close together. This
fits the answers again, with a free level for each group. Where pairs stay within sets of items,
such as topics, groups are compared only within those sets.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.analysis.latent.effects import AnswerEffect, Levels, MatchedPairs
from confdiff_jax.analysis.latent.graph import components
from confdiff_jax.analysis.latent.intervals import cautious
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.posterior import Hessian
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.analysis.latent.solving import threads_for
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate

_MOST_FOR_ALL_GAPS = 6


class Group(NamedTuple):
    """`mean` is None if the comparisons do not link this group to all the others."""

    name: str
    items: int
    mean: Estimate | None


class Gap(NamedTuple):
    """How far `ahead` is above `behind`. It is None if no comparisons link the two."""

    ahead: str
    behind: str
    gap: Estimate | None


class GroupMeans(NamedTuple):
    """The groups of one column, the highest first."""

    column: str
    groups: list[Group]
    gaps: list[Gap]


class GroupViews(AnswerEffect):
    """Each judge's own view of each group, which no number of their answers averages out."""

    def __init__(self, answers: Judgments, group: np.ndarray) -> None:
        own, judge = group[answers.rows], answers.judge.astype(np.int64)[:, None]
        super().__init__(answers, judge << 32 | own, np.outer(own[:, 0] != own[:, 1], [-1, 1]))


def group_means(fit: RankingFit, column: str, values: Sequence[str]) -> GroupMeans:
    """Returns the means and the gaps, with 95% intervals. `values` has each item's group."""
    group, names = pd.factorize(np.asarray(values, object), sort=True)
    answers, member = fit.model.answers, np.eye(len(names), dtype=np.float32)[group]
    sets, sizes = components(answers.rows, len(group)), np.bincount(group)
    # These weights regress the scores on their group, within each set.
    within = centred(member.astype(float), sets)
    weights = within @ np.linalg.pinv(within.T @ within, 1e-9, hermitian=True)
    weights -= weights @ (sizes / sizes.sum())[:, None]
    with threads_for(len(group)):
        prior = ScorePrior.of(len(group)).plus(Levels(member), MatchedPairs(len(group), answers))
        views = [GroupViews(answers, group)] if answers.has_several_judges else []
        model = LatentModel.fit(prior, answers, GRADES, more_effects=views)
        posterior, weights = cautious(model.posterior), model.unit.factor * weights
        means, targets = posterior.scores @ weights, posterior.basis.of_scores(weights)
        size = np.linalg.norm(targets) or 1.0
        covariance = size * targets.T @ Hessian(posterior).solve(targets / size, 1e-3)

    def estimate(contrast: np.ndarray) -> Estimate:
        value, variance = float(means @ contrast), max(contrast @ covariance @ contrast, 0)
        margin = quantile(0.95) * math.sqrt(variance)
        return Estimate(value, value - margin, value + margin)

    # Two groups are linked if a chain of sets, each with items of two groups, leads between them.
    linked = components(np.c_[group, len(names) + sets], len(names) + sets.max() + 1)[: len(names)]
    order, unit, gaps = np.lexsort((-means, linked)), np.eye(len(names)), []
    for g, h in compared(order):
        gap = estimate(unit[g] - unit[h]) if linked[g] == linked[h] else None
        gaps.append(Gap(names[g], names[h], gap))
    levels = [None if linked.any() else estimate(each) for each in unit]
    return GroupMeans(column, [Group(names[g], int(sizes[g]), levels[g]) for g in order], gaps)


def compared(order: np.ndarray) -> Iterable[tuple[int, int]]:
    """Returns the pairs of groups whose gaps are given: all of a few, or else neighbours."""
    are_few = len(order) <= _MOST_FOR_ALL_GAPS
    return itertools.combinations(order, 2) if are_few else itertools.pairwise(order)


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Subtracts each group's mean from its rows."""
    means = pd.DataFrame(values).groupby(groups).transform("mean").to_numpy()
    return values - means.reshape(values.shape)
