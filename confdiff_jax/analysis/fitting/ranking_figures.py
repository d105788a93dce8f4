"""All that can be said of one ranking. Each figure is worked out when it is first asked for."""

import dataclasses
import functools
from typing import Self

import numpy as np
import pandas as pd

from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.assessment import reliability
from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.analysis.fitting.assessment.judges import (
    judge_agreement,
    judge_table,
    judge_warnings,
)
from confdiff_jax.analysis.fitting.assessment.model_judges import ModelCheck, checks, lean_warning
from confdiff_jax.analysis.fitting.assessment.ranking_quality import (
    Order,
    held_out_agreement,
    judges_concur,
)
from confdiff_jax.analysis.fitting.board.board import Board
from confdiff_jax.analysis.fitting.calibration import Boundary
from confdiff_jax.analysis.fitting.group_means import GroupMeans, centred
from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.analysis.latent.solving import threads_for
from confdiff_jax.held_out.quality import beats_chance
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import Judgments

_FEWEST_TO_LOOK_SORTED = 10
_NEAR_NEIGHBOURS, _CLEAR = 0.25, 3.0  # A correlation, and standard errors.


@dataclasses.dataclass(frozen=True, eq=False)
class RankingFigures:
    """A fitted ranking, the user's table of `items` with their `names`, and what else was asked.

    Attributes:
        board: if the items are systems.
        outputs: the ranking of their outputs, if that is listed or a model judge is checked on it.
    """

    fit: RankingFit
    items: ItemRows | None = None
    names: pd.Series | None = None
    by: GroupMeans | None = None
    boundary: Boundary | None = None
    board: Board | None = None
    outputs: Self | None = None

    @classmethod
    def of_board(cls, board: Board, items: ItemRows | None) -> Self:
        """`items` has a row for each output, if the outputs are known by more than a number."""
        answers, outputs = board.battles.answers, None
        if board.fit.model.models and answers.outputs is not None:
            names = None if items is None else board.names
            outputs = cls(RankingFit(answers.about_outputs(), None), items, names)
        return cls(board.fit, items, board.names, board=board, outputs=outputs)

    @property
    def listed(self) -> Self:
        """The ranking that the table has: with `--by`, that of the items and not their groups."""
        return self.outputs if self.by and self.outputs else self

    @property
    def answers(self) -> Judgments:
        """People's answers."""
        return self.fit.model.answers

    @property
    def question(self) -> str | None:
        return next(iter(self.answers.question_names), None)

    @functools.cached_property
    def judges(self) -> pd.DataFrame:
        return judge_table(self.fit.model)

    @functools.cached_property
    def model_checks(self) -> list[ModelCheck]:
        if self.outputs:
            return self.outputs.model_checks
        return checks(self.fit.model, self.items, self.fit.rows)

    @functools.cached_property
    def warnings(self) -> Warnings:
        answers, sizes = self.answers, np.bincount(self.fit.groups)
        signs, found = np.unique(np.sign(answers.answer)), {}
        is_one_sided = len(signs) == 1 and len(answers) >= _FEWEST_TO_LOOK_SORTED
        if not signs.any():
            found["no signal"] = "Every answer is a tie, so nothing puts the items in any order."
        elif is_one_sided and not answers.winner_is_second:
            found["sorted pairs"] = (
                f"Side {'b' if signs[0] > 0 else 'a'} is ahead in every pair. That is fine if the "
                "winner was always put there. If the judges just kept to that side, the order "
                "means nothing."
            )
        if len(sizes) > 1:
            origin = self.fit.origin
            effect = f"Scores compare only within a group: each group's are centred on {origin:,}."
            if self.fit.has_features:
                effect = "Only the items' features say how the groups compare."
            found["unconnected"] = (
                f"The comparisons fall into {len(sizes):,} unconnected groups, of which the "
                f"largest has {sizes.max():,} of the {sizes.sum():,} items. {effect}"
            )
        models = [each.answers for each in self.fit.model.models]
        return found | judge_warnings(self.judges, answers) | lean_warning(answers, models)

    @functools.cached_property
    def order(self) -> Order:
        return Order(self.fit)

    @functools.cached_property
    def _overall_and_ssr(self) -> tuple[float | None, float | None]:
        drawn = centred(np.c_[self.fit.scores, self.order.draws.T], self.fit.groups)
        return reliability.overall_and_ssr(self.fit.model, drawn.T)

    @functools.cached_property
    def reliability(self) -> dict[str, float | None]:
        """As `Ranking.reliability`."""
        overall, ssr = self._overall_and_ssr if self.findings.learned else (None, None)
        named = self.answers.take(self.answers.judge >= 0)
        halves = None if ssr is None else reliability.split_half(named, named.judge)
        return {"overall": overall, "ssr": ssr, "split_half": halves}

    @property
    def pairs_were_chosen(self) -> bool:
        """Whether pairs are marked as chosen, or match items of like score, as those do."""
        items, place = np.unique(self.answers.rows, return_inverse=True)
        a, b = centred(self.fit.scores[items], self.fit.groups[items])[place].reshape(-1, 2).T
        alike = 2 * (a @ b) / (a @ a + b @ b + 1e-12)
        is_matched = alike > max(_NEAR_NEIGHBOURS, _CLEAR / np.sqrt(len(a)))
        return bool(is_matched or not self.answers.at_random.all())

    @functools.cached_property
    def findings(self) -> Findings:
        answers, model = self.answers, self.fit.model
        with threads_for(len(self.fit.rows)):
            agreement = held_out_agreement(model)
        if standing := self.board.standing if self.board else None:
            learned = standing.apart > 0
        else:
            learned = agreement is not None and (beats_chance(agreement) or judges_concur(answers))
        overall, ssr = self._overall_and_ssr if learned else (None, None)
        return Findings(
            purpose="ranking",
            answers=answers.count_given(),
            form=answers.form,
            items=len(self.fit.rows),
            judges=int(np.count_nonzero(model.judges.answers)),
            learned=learned,
            agreement=agreement,
            judge_agreement=judge_agreement(
                answers.about_outputs().take(model.judges.is_unflagged(answers))
            ),
            warnings=self.warnings,
            labels=self.boundary.labels if self.boundary else 0,
            labels_are_opposed=bool(self.boundary and self.boundary.are_opposed),
            within_groups=bool(self.fit.groups.any()),
            in_order=self.order.in_order if learned else None,
            reliability=overall,
            separation=None if self.fit.has_features or model.models else ssr,
            forecast=self.order.forecast(agreement.value) if agreement and learned else None,
            standing=standing,
        )


def correlations(rankings: list[RankingFigures]) -> pd.DataFrame:
    """Returns Pearson's correlation of each two questions' scores, over the items that both have.

    Scores are centred within each set of linked items, since nothing compares the sets.
    """
    scores = {
        each.question: pd.Series(centred(each.fit.scores, each.fit.comparable), each.fit.rows)
        for each in rankings
    }
    return pd.DataFrame(scores).corr(min_periods=3)
