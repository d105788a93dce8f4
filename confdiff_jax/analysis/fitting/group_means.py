"""The mean score of each group of items, such as each author's, and the gaps between groups.

A ranking pulls every score toward the middle, so means of its scores lie too close together. This
fits the answers again, with a free level for each group. Where pairs stay within sets of items,
such as topics, groups are compared only within those sets.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.analysis.latent.effects import Levels, MatchedPairs
from confdiff_jax.analysis.latent.graph import components
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.posterior import Hessian
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.analysis.latent.solving import threads_for
from confdiff_jax.metrics import Estimate

_MOST_FOR_ALL_GAPS = 6  # With more groups, only neighbours in the order are compared.
_JACKKNIFE_PARTS = 20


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

    @property
    def is_clear(self) -> bool:
        return self.gap is not None and self.gap.low > 0


class GroupMeans(NamedTuple):
    """The groups of one column, the highest first. `judges` is how many the intervals allow for."""

    column: str
    groups: list[Group]
    gaps: list[Gap]
    judges: int


def group_means(fit: RankingFit, column: str, values: Sequence[str]) -> GroupMeans:
    """Returns the means and the gaps, with 95% intervals. `values` has each item's group."""
    group, names = pd.factorize(np.asarray(values, object), sort=True)
    answers, member = fit.model.answers, np.eye(len(names), dtype=np.float32)[group]
    sets, sizes = components(answers.rows, len(group)), np.bincount(group)
    with threads_for(len(group)):
        prior = ScorePrior.of(len(group)).plus(Levels(member), MatchedPairs(len(group), answers))
        model = LatentModel.fit(prior, answers, GRADES)
        weights = _weights_of_means(member, sets)
        means = _Means(model, weights - weights @ (sizes / sizes.sum())[:, None])
    # Two groups are linked if a chain of sets, each with items of two groups, leads between them.
    linked = components(np.c_[group, len(names) + sets], len(names) + sets.max() + 1)[: len(names)]
    order, unit = np.lexsort((-means.values, linked)), np.eye(len(names))
    groups = [
        Group(names[g], int(sizes[g]), None if linked.any() else means.contrast(unit[g]))
        for g in order
    ]
    are_few, gaps = len(names) <= _MOST_FOR_ALL_GAPS, []
    for g, h in itertools.combinations(order, 2) if are_few else itertools.pairwise(order):
        gap = means.contrast(unit[g] - unit[h]) if linked[g] == linked[h] else None
        gaps.append(Gap(names[g], names[h], gap))
    return GroupMeans(column, groups, gaps, means.judges)


def _weights_of_means(member: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Returns `(items, groups)` weights that regress scores on their group, within each set."""
    in_set = sparse.csr_array((np.ones(len(sets)), (sets, np.arange(len(sets)))))
    within = member - (in_set @ member / np.bincount(sets)[:, None])[sets]
    return within @ np.linalg.pinv(within.T @ within, 1e-9, hermitian=True)


class _Means:
    """Weighted sums of a model's scores, and intervals for any contrast of them.

    The model knows that judges differ about single items, but not that one may favour a whole
    group. Leaving judges out in turn shows that too, so the wider of the two intervals is taken.
    """

    def __init__(self, model: LatentModel, weights: np.ndarray) -> None:
        posterior, judge = model.posterior, pd.factorize(model.answers.judge)[0]
        weights = model.unit.factor * weights
        self.values, self.judges = posterior.scores @ weights, int(judge.max()) + 1
        targets = posterior.basis.of_scores(weights)
        size = np.linalg.norm(targets) or 1.0
        self._covariance = size * targets.T @ Hessian(posterior).solve(targets / size, 1e-3)
        self._left_out = None
        if self.judges > 1:
            by_effort = np.argsort(np.argsort(-np.bincount(judge), kind="stable"))[judge]
            self._left_out = posterior.scores_without(by_effort % _JACKKNIFE_PARTS).T @ weights

    def contrast(self, weights: np.ndarray) -> Estimate:
        value = float(self.values @ weights)
        margin = quantile(0.95) * np.sqrt(max(weights @ self._covariance @ weights, 0))
        if self._left_out is not None:
            free = len(self._left_out) - 1
            by_judges = np.sqrt(free * np.var(self._left_out @ weights))
            margin = max(margin, special.stdtrit(free, 0.975) * by_judges)
        return Estimate(value, float(value - margin), float(value + margin))
