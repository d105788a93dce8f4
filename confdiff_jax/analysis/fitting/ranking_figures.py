"""All that can be said of one ranking. Each figure is worked out when it is first asked for."""

import dataclasses
import functools

import numpy as np
import pandas as pd

from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting import judge_estimates
from confdiff_jax.analysis.fitting.assessment import (
    disputes,
    judge_warnings,
    ranking_quality,
    reliability,
)
from confdiff_jax.analysis.fitting.assessment.consistency import judge_agreement
from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.analysis.fitting.assessment.model_judges import ModelCheck, checks, lean_warning
from confdiff_jax.analysis.fitting.boundary import Boundary
from confdiff_jax.analysis.fitting.group_means import GroupMeans
from confdiff_jax.analysis.fitting.ranking import SEED, RankingFit
from confdiff_jax.analysis.latent.solving import threads_for
from confdiff_jax.analysis.tables import Column
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate

_FEWEST_TO_LOOK_SORTED = 10
_VALUES_DRAWN, _FEWEST_DRAWS, _MOST_DRAWS = 2_000_000, 24, 400


@dataclasses.dataclass(frozen=True, eq=False)
class RankingFigures:
    """A fitted ranking, the user's table of `items` with their `names`, and what else was asked."""

    fit: RankingFit
    items: ItemRows | None = None
    names: Column | None = None
    by: GroupMeans | None = None
    boundary: Boundary | None = None

    @property
    def answers(self) -> Judgments:
        """People's answers."""
        return self.fit.model.answers

    @property
    def question(self) -> str | None:
        return next(iter(self.answers.question_names), None)

    @functools.cached_property
    def judges(self) -> pd.DataFrame:
        return judge_estimates.of(self.fit.model).table

    @functools.cached_property
    def model_checks(self) -> list[ModelCheck]:
        return checks(self.fit.model, self.items, self.fit.rows)

    @functools.cached_property
    def warnings(self) -> Warnings:
        return (
            _all_alike_warning(self.answers)
            | _unconnected_warning(self.fit.groups, has_features=self.fit.has_features)
            | judge_warnings.of(self.judges, only_models=self.answers.are_only_models)
            | lean_warning(self.answers, [each.answers for each in self.fit.model.models])
        )

    @functools.cached_property
    def agreement(self) -> Estimate | None:
        with threads_for(len(self.fit.rows)):
            return ranking_quality.held_out_agreement(self.fit.model)

    @functools.cached_property
    def learned(self) -> bool:
        return ranking_quality.shows_an_order(self.answers, self.agreement)

    @functools.cached_property
    def _checked_reliabilities(self) -> tuple[float | None, float | None]:
        """The overall and the scale separation reliability."""
        if not self.learned:
            return None, None
        halves = reliability.by_halves(self.fit.model.judges.turned(self.answers))
        centred = _centred(np.c_[self.fit.scores, self.draws.T], self.fit.groups).T
        overall = reliability.overall(centred[0], centred[1:], halves)
        return overall, reliability.scale_separation(self.answers, halves, overall)

    @functools.cached_property
    def reliability(self) -> dict[str, float | None]:
        """As `Ranking.reliability`."""
        overall, ssr = self._checked_reliabilities
        named = self.answers.take(self.answers.judge >= 0)
        halves = None if ssr is None else reliability.split_half(named, named.judge)
        return {"overall": overall, "ssr": ssr, "split_half": halves}

    @functools.cached_property
    def pairs_were_chosen(self) -> bool:
        return ranking_quality.pairs_were_chosen(self.answers, self.fit.scores, self.fit.groups)

    @functools.cached_property
    def draws(self) -> np.ndarray:
        size = max(len(self.answers), self.fit.model.posterior.basis.width)
        count = int(np.clip(_VALUES_DRAWN // size, _FEWEST_DRAWS, _MOST_DRAWS))
        return self.fit.draws(count, np.random.default_rng(SEED))

    @functools.cached_property
    def order(self) -> ranking_quality.Order:
        """It is of linked items, since no answer tests how features order the others."""
        return ranking_quality.order_of(self.fit.scores, self.draws, self.fit.groups)

    @functools.cached_property
    def taste(self) -> float | None:
        """The variance of a judge's own view of an item, in the scores' unit."""
        variance = disputes.taste_variance(self.fit.model)
        return None if variance is None else variance * self.fit.unit**2

    def disputed(self, most: int) -> list[disputes.Dispute]:
        return disputes.disputes(self.fit.model, most)

    @functools.cached_property
    def findings(self) -> Findings:
        answers, judges, agreement = self.answers, self.fit.model.judges, self.agreement
        found = Findings(
            purpose="ranking",
            answers=answers.count_given(),
            form=answers.form,
            items=len(self.fit.rows),
            judges=int(np.count_nonzero(judges.answers)),
            learned=self.learned,
            agreement=agreement,
            judge_agreement=judge_agreement(answers.take(judges.is_unflagged(answers))),
            warnings=self.warnings,
            labels=self.boundary.labels if self.boundary else 0,
            labels_are_opposed=bool(self.boundary and self.boundary.are_opposed),
            within_groups=bool(self.fit.groups.any()),
        )
        if not (found.learned and agreement):
            return found
        is_plain = not (self.fit.has_features or self.fit.model.models)
        return dataclasses.replace(
            found,
            in_order=self.order.in_order,
            reliability=self._checked_reliabilities[0],
            separation=self._checked_reliabilities[1] if is_plain else None,
            forecast=ranking_quality.forecast(
                self.order, agreement.value, self.taste or 0, answers
            ),
        )


def correlations(rankings: list[RankingFigures]) -> pd.DataFrame:
    """Returns Pearson's correlation of each two questions' scores, over the items that both have.

    Scores are centred within each set of linked items, since nothing compares the sets.
    """
    scores = {
        each.question: pd.Series(_centred(each.fit.scores, each.fit.comparable), each.fit.rows)
        for each in rankings
    }
    return pd.DataFrame(scores).corr(min_periods=3)


def _centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Subtracts each group's mean from its rows."""
    return values - pd.DataFrame(values).groupby(groups).mean().to_numpy()[groups].reshape(
        values.shape
    )


def _all_alike_warning(answers: Judgments) -> Warnings:
    """Returns a warning if every answer is a tie, or if one side always wins."""
    signs = np.unique(np.sign(answers.answer))
    if not signs.any():
        return {"no signal": "Every answer is a tie, so nothing puts the items in any order."}
    if len(signs) > 1 or len(answers) < _FEWEST_TO_LOOK_SORTED or answers.winner_is_second:
        return {}
    side = "b" if signs[0] > 0 else "a"
    return {
        "sorted pairs": f"Side {side} is ahead in every pair. That is fine if the winner was "
        "always put there. If the judges just kept to that side, the order means nothing."
    }


def _unconnected_warning(groups: np.ndarray, *, has_features: bool) -> Warnings:
    """Returns a warning if the items are in several groups, and otherwise nothing."""
    sizes = np.bincount(groups)
    if len(sizes) == 1:
        return {}
    consequence = (
        "Only the items' features say how the groups compare."
        if has_features
        else "Scores compare only within a group: each group's are centred on 0."
    )
    return {
        "unconnected": f"The comparisons fall into {len(sizes):,} unconnected groups, of which the "
        f"largest has {sizes.max():,} of the {len(groups):,} items. {consequence} To compare "
        "them directly, add pairs that cross the groups."
    }
