"""All that is said of a leaderboard beyond its scores. Each figure is worked out when asked for."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.fitting.assessment.findings import Neighbours, Standing
from confdiff_jax.analysis.fitting.board.battles import Battles, Control
from confdiff_jax.analysis.fitting.board.categories import by_category
from confdiff_jax.analysis.fitting.board.neighbours import needs
from confdiff_jax.analysis.fitting.group_means import Gap, Group, GroupMeans, compared
from confdiff_jax.analysis.fitting.ranking import SEED, RankingFit
from confdiff_jax.analysis.latent.intervals import cautious, score_covariance
from confdiff_jax.analysis.latent.posterior import Hessian
from confdiff_jax.analysis.latent.prompts import Controls
from confdiff_jax.analysis.tables import cells
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate

_MOST_SYSTEMS, _MOST_WORK = 1_000, 30_000_000
_DRAWS, _MOST_NEEDS = 4_000, 20
_AS_GOOD_AS_EQUAL = 0.1  # In log-odds: a win rate within 2.5 points of a half.


class Move(NamedTuple):
    """A system whose place would be another."""

    name: str
    place: int
    other_place: int


class Liking(NamedTuple):
    """How often an output wins that is ahead by `difference` in a control, and otherwise equal.

    The difference is the median one. If it `is_relative`, it is over the sum of the two values.
    """

    name: str
    difference: float
    is_relative: bool
    win_rate: Estimate


class ControlCheck(NamedTuple):
    """What the judges like apart from quality, and the places that depend on it.

    Attributes:
        is_applied: the board controls for these. Otherwise this is a check of length alone.
        moves: the places that would change, if it did the other.
    """

    likings: list[Liking]
    is_applied: bool
    moves: list[Move]


@dataclasses.dataclass(frozen=True, eq=False)
class Board:
    """The systems are in the order of `fit`, and `names` has a name for each of the user's rows.

    `refit` fits other answers in the same way.
    """

    battles: Battles
    names: pd.Series | None
    refit: Callable[[Judgments], RankingFit]
    fit: RankingFit

    @classmethod
    def of(
        cls, battles: Battles, names: pd.Series | None, refit: Callable[[Judgments], RankingFit]
    ) -> Self:
        return cls(battles, names, refit, refit(battles.controlled_for(battles.controls)))

    @functools.cached_property
    def prompts(self) -> int:
        """How many of them people judged, or 0 if none is known."""
        prompts = self.fit.model.answers.prompts
        return 0 if prompts is None else len(pd.unique(prompts.ravel()))

    @functools.cached_property
    def best_first(self) -> np.ndarray:
        """The systems in order, one group of linked ones after another."""
        return self.fit.best_first[np.argsort(self.fit.groups[self.fit.best_first], kind="stable")]

    @property
    def compares_all(self) -> bool:
        """Whether the systems are few enough to have places, and a figure for every two."""
        return len(self.fit.rows) <= _MOST_SYSTEMS

    def name(self, system: int) -> str:
        row = int(self.fit.rows[system])
        return f"item {row}" if self.names is None else str(cells.spell(cells.at(self.names, row)))

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        """Of the scores, apart from their unit. Where that is too much work, it is diagonal."""
        total = np.zeros((len(self.fit.rows),) * 2)
        for share, posterior in self.fit.sources_of_error:
            if (own := score_covariance(Hessian(posterior), _MOST_WORK)) is None:
                return np.diag(self.fit.errors**2 - (self.fit.unit_error * self.fit.scores) ** 2)
            total += share**2 * (own + own.T) / 2
        return self.fit.unit**2 * total

    @functools.cached_property
    def _gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """How far each system is ahead of each other, and the margin. It is NaN if not linked."""
        fit, variances = self.fit, np.diag(self.covariance)
        gaps = np.where(fit.groups[:, None] == fit.groups, fit.scores[:, None] - fit.scores, np.nan)
        variance = variances[:, None] + variances - 2 * self.covariance
        variance = np.maximum(variance, 0) + (fit.unit_error * gaps) ** 2
        return gaps, quantile(0.95) * np.sqrt(variance)

    def gap(self, ahead: int, behind: int) -> Estimate:
        value, margin = (float(each[ahead, behind]) for each in self._gaps)
        return Estimate(value, value - margin, value + margin)

    def group_means(self, column: str, sizes: np.ndarray) -> GroupMeans:
        """Returns the board in the form of any groups' means. `sizes` counts each one's items."""
        columns, order, linked = self.fit.columns(), self.best_first, self.fit.groups
        scores = np.column_stack([columns[name] for name in ("score", "low", "high")]).tolist()
        means = [None if linked.any() else Estimate(*each) for each in scores]
        groups = [Group(self.name(n), int(sizes[n]), means[n]) for n in order]
        gaps = [
            Gap(self.name(a), self.name(b), self.gap(a, b) if linked[a] == linked[b] else None)
            for a, b in compared(order)
        ]
        return GroupMeans(column, groups, gaps)

    @functools.cached_property
    def standing(self) -> Standing | None:
        if not (self.prompts and self.compares_all):
            return None
        (gaps, margins), first = self._gaps, self.best_first[0]
        is_ahead, linked = gaps > margins, (int(np.isfinite(gaps).sum()) - len(gaps)) // 2
        leader = self.name(first) if is_ahead[first].sum() == len(gaps) - 1 else None
        cheapest = min(self.neighbours, key=lambda each: each.need.prompts, default=None)
        return Standing(
            self.prompts,
            pairs=linked,
            apart=int(is_ahead.sum()),
            leader=leader,
            next_to_settle=cheapest if leader else next(iter(self.neighbours), None),
            unjudged=0 if self.names is None else max(self.names.nunique() - len(gaps), 0),
        )

    @functools.cached_property
    def places(self) -> np.ndarray:
        """`(systems, 3)`: each one's place in its group, and a 95% interval from best to worst."""
        fit, rng = self.fit, np.random.default_rng(SEED)
        drawn = rng.multivariate_normal(
            fit.scores, self.covariance, _DRAWS, check_valid="ignore", method="eigh"
        )
        now, drawn = _places_in(fit), _places(drawn.T, fit.groups)
        best, worst = np.quantile(drawn, [0.025, 0.975], axis=1, method="nearest")
        return np.c_[now, np.minimum(best, now), np.maximum(worst, now)]

    @property
    def win_rates(self) -> np.ndarray:
        """How often each system would beat each other on a new prompt. A tie is half a win."""
        return expit(self._gaps[0] * self._log_odds)

    @property
    def _log_odds(self) -> float:
        return self.fit.model.unit_of_wins.factor / self.fit.unit

    @functools.cached_property
    def neighbours(self) -> list[Neighbours]:
        """The highest that are not settled. Without prompts, there are none."""
        if not (self.prompts and self.compares_all):
            return []
        (gaps, margins), pairs = self._gaps, np.c_[self.best_first[:-1], self.best_first[1:]]
        gap, margin = gaps[tuple(pairs.T)], margins[tuple(pairs.T)]
        is_open = (gap <= margin) & ((gap + margin) * self._log_odds > _AS_GOOD_AS_EQUAL)
        pairs = pairs[is_open][:_MOST_NEEDS]
        found = zip(pairs, needs(self.fit, pairs, self.prompts), strict=True)
        return [
            Neighbours(self.name(a), self.name(b), self.gap(a, b), need) for (a, b), need in found
        ]

    @functools.cached_property
    def control_checks(self) -> list[ControlCheck]:
        """What the controls removed, and what length would, if the texts can show that."""
        battles, controls, found = self.battles, self.battles.controls, []
        if controls:
            moves = self._moves(self.refit(battles.answers))
            found.append(ControlCheck(_likings(self.fit, controls), True, moves))
        length = battles.length
        if (
            length
            and length.name not in (each.name for each in controls)
            and battles.can_control(length)
        ):
            other = self.refit(battles.controlled_for(both := [*controls, length]))
            found.append(ControlCheck(_likings(other, both)[-1:], False, self._moves(other)))
        return found

    @functools.cached_property
    def without_models(self) -> pd.DataFrame | None:
        """The `place` and the columns of a ranking from people's answers alone, for each system."""
        if not self.fit.model.models:
            return None
        answers = self.battles.controlled_for(self.battles.controls)
        other = self.refit(answers.take(~np.isin(answers.judge, answers.model_judges)))
        columns = other.columns() | {"place": _places_in(other)}
        return pd.DataFrame(columns, other.rows).reindex(self.fit.rows).reset_index(drop=True)

    @functools.cached_property
    def categories(self) -> pd.DataFrame | None:
        """A ranking for each `category`, by its name, with each system's `id` and `row`."""
        if (split := self.battles.split) is None:
            return None
        answers = self.battles.controlled_for(self.battles.controls)
        fit = self.refit(dataclasses.replace(answers, category=split.number))
        table = by_category(fit, len(split.names))
        names = pd.Series(map(self.name, range(len(self.fit.rows))), self.fit.rows)
        return table.assign(
            id=names[table["row"]].array, category=np.array(split.names, object)[table["category"]]
        )

    def _moves(self, other: RankingFit) -> list[Move]:
        places = pd.Series(_places_in(other), other.rows)[self.fit.rows].tolist()
        now = _places_in(self.fit).tolist()
        return [
            Move(self.name(n), now[n], places[n]) for n in self.best_first if now[n] != places[n]
        ]


def _places_in(fit: RankingFit) -> np.ndarray:
    return _places(-np.argsort(fit.best_first), fit.groups)


def _places(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Returns the place within its group of each score, or of each in each column."""
    places = pd.DataFrame(scores).groupby(groups).rank(method="first", ascending=False)
    return places.to_numpy(int).reshape(scores.shape)


def _likings(fit: RankingFit, controls: Sequence[Control]) -> list[Liking]:
    posterior = cautious(fit.model.posterior)
    basis, unit = posterior.basis, fit.model.unit_of_wins.factor
    (effect,) = (each for each in basis.of_answers if isinstance(each, Controls))
    span, targets = basis.spans[effect], np.zeros((basis.width, len(controls)), np.float32)
    targets[span] = np.eye(len(controls))
    margins = quantile(0.95) * np.sqrt(np.diag(Hessian(posterior).solve(targets, 1e-3)[span]))
    slopes = (posterior.coefficients[span] + np.outer([0, -1, 1], margins)) * unit / effect.sizes
    found = []
    for (name, differences, is_relative), slope in zip(controls, slopes.T, strict=True):
        usual = float(np.median(np.abs(differences[differences != 0])))
        found.append(Liking(name, usual, is_relative, Estimate(*expit(usual * slope).tolist())))
    return found
