"""The report on a ranking, or on one for each of several questions. It needs no features."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.fitting.assessment.reliability import GOOD_ENOUGH, answers_to_reach
from confdiff_jax.analysis.fitting.boundary import TOO_CLOSE
from confdiff_jax.analysis.fitting.ranking_figures import RankingFigures, correlations
from confdiff_jax.analysis.reporting import methods, model_judges, pages
from confdiff_jax.analysis.reporting.advice import advise
from confdiff_jax.analysis.reporting.pages import Source
from confdiff_jax.analysis.reporting.showing import Showcase
from confdiff_jax.metrics import Estimate

_ROWS_ON_A_PAGE, _FEWEST_ROWS = 120, 12
_CHARACTERS_ON_A_PAGE = 800_000
_DISPUTED, _TOO_CLOSE_SHOWN = 5, 10
_PLACES_COMPARED = 2_000  # On each side of an item.
_MARKS_IN_THE_OVERVIEW = 250
_NOTABLE_TASTE = 0.1


class Row(NamedTuple):
    """An item in the ranking. It cannot be told from any in the places `alike`, first to last."""

    place: int
    item: int
    score: Estimate
    alike: tuple[int, int]
    call: str


class Axis(NamedTuple):
    """Turns scores into percentages of a plot's width."""

    low: float
    high: float

    def __call__(self, score: float) -> float:
        share = (score - self.low) / (self.high - self.low or 1)
        return round(2 + 96 * min(max(float(share), 0), 1), 1)


def render(rankings: list[RankingFigures], source: Source) -> str:
    """Returns the page. Its size does not grow with the items, since it lists only so many."""
    most = max(_ROWS_ON_A_PAGE // len(rankings), _FEWEST_ROWS)
    characters = _CHARACTERS_ON_A_PAGE // (len(rankings) * (most + _DISPUTED + _TOO_CLOSE_SHOWN))
    named = [each.question for each in rankings if each.question]
    return pages.render(
        "ranking.html",
        source=source,
        questions=[source.question] if source.question else named,
        parts=[Part(each, source, most, characters) for each in rankings],
        correlations=correlations(rankings).to_numpy().tolist() if len(rankings) > 1 else None,
        methods=methods.of_rankings(rankings),
        good_enough=GOOD_ENOUGH,
    )


class Part:
    """What the template needs for one question. It lists at `most` so many of the items."""

    def __init__(self, ranking: RankingFigures, source: Source, most: int, characters: int) -> None:
        fit, found, columns = ranking.fit, ranking.findings, ranking.fit.columns()
        self.ranking, self.found = ranking, found
        self._scores = np.column_stack([columns[name] for name in ("score", "low", "high")])
        self.advice = advise(found, source.circumstances)
        self.showcase = Showcase(ranking.items, ranking.names, fit.rows, characters=characters)
        self.judges = pages.people(ranking.judges)
        self.model_judges = model_judges.verdicts(ranking.model_checks)
        self.axis = Axis(float(self._scores.min()), float(self._scores.max()))
        ends = [end for g in (ranking.by.groups if ranking.by else ()) for end in g.mean or ()]
        self.group_axis = Axis(min(ends, default=0), max(ends, default=0))
        self.groups, self.lists = int(fit.comparable.max()) + 1, self._lists(most)
        self.shown = sum(len(rows) for _, _, rows in self.lists)
        self.overview = self._overview() if self.shown < len(fit.rows) else None
        self.to_reach = answers_to_reach(GOOD_ENOUGH, ranking.separation, found.answers)
        taste = ranking.taste if found.learned else None
        self.taste_share = None if taste is None else taste / (taste + ranking.order.spread)
        tastes_differ = (self.taste_share or 0) > _NOTABLE_TASTE
        self.disputed = ranking.disputed(_DISPUTED) if tastes_differ else []
        if (boundary := ranking.boundary) and boundary.score:
            close = np.flatnonzero(boundary.calls == TOO_CLOSE)
            close = close[np.argsort(np.abs(fit.scores[close] - boundary.score.value))]
            self.calls, self.too_close = Counter(boundary.calls), close[:_TOO_CLOSE_SHOWN].tolist()

    def _lists(self, most: int) -> list[tuple[int, int, list[Row]]]:
        """Returns each group's number, size and rows: all of them, or its first and last."""
        lists: list[tuple[int, int, list[Row]]] = []
        fit, left = self.ranking.fit, most
        for group in np.argsort(-np.bincount(fit.comparable), kind="stable"):
            items = np.flatnonzero(fit.comparable == group)
            items = items[np.lexsort((fit.rows[items], -fit.scores[items]))]
            if lists and len(items) > left:
                break
            places = np.arange(len(items))
            if len(items) > left:
                places = np.r_[places[: left // 2], places[-left // 2 :]]
            rows = [self._row(items, place) for place in places.tolist()]
            lists.append((int(group) + 1, len(items), rows))
            left -= len(rows)
        return lists

    def _row(self, items: np.ndarray, place: int) -> Row:
        ranking, item = self.ranking, items[place]

        def run_of_alike(others: np.ndarray) -> int:
            """Returns how many of these items come before the first that clearly differs."""
            gaps = ranking.fit.scores[others] - ranking.fit.scores[item]
            drawn = ranking.draws[:, others] - ranking.draws[:, [item]]
            is_clear = gaps**2 > quantile(0.95) ** 2 * np.mean((drawn - gaps) ** 2, axis=0)
            return int(np.argmax(np.append(is_clear, True)))

        above = run_of_alike(items[:place][::-1][:_PLACES_COMPARED])
        below = run_of_alike(items[place + 1 :][:_PLACES_COMPARED])
        alike = (place + 1 - above, place + 1 + below)
        call = ranking.boundary.calls[item] if ranking.boundary else ""
        return Row(place + 1, item, Estimate(*self._scores[item]), alike, call)

    def _overview(self) -> list[Estimate]:
        """Returns evenly spaced items from the whole ranking, the highest first."""
        best_first = self._scores[np.argsort(-self.ranking.fit.scores)]
        places = np.linspace(0, len(best_first) - 1, _MARKS_IN_THE_OVERVIEW).round().astype(int)
        return [Estimate(*score) for score in best_first[np.unique(places)]]
