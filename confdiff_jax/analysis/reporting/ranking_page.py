"""The report on a ranking, or on one for each of several questions. It needs no features."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.fitting.assessment.disputes import disputes
from confdiff_jax.analysis.fitting.assessment.judges import people
from confdiff_jax.analysis.fitting.calibration import TOO_CLOSE
from confdiff_jax.analysis.fitting.ranking_figures import RankingFigures, correlations
from confdiff_jax.analysis.reporting import boards, methods, pages
from confdiff_jax.analysis.reporting.advice import advise
from confdiff_jax.analysis.reporting.pages import Source
from confdiff_jax.analysis.reporting.ranking_output import about_groups
from confdiff_jax.analysis.reporting.showing import Showcase
from confdiff_jax.metrics import Estimate

_ROWS_ON_A_PAGE, _FEWEST_ROWS, _CHARACTERS_ON_A_PAGE = 120, 12, 800_000
_DISPUTED, _TOO_CLOSE_SHOWN, _MARKS_IN_THE_OVERVIEW = 5, 10, 250
_PLACES_COMPARED = 2_000  # On each side of an item.
_NOTABLE_TASTE = 0.1


class Row(NamedTuple):
    """An item in its group's ranking. It cannot be told from so many `above` and `below` it."""

    group: int
    place: int
    item: int
    score: Estimate
    above: int
    below: int


def render(rankings: list[RankingFigures], source: Source) -> str:
    """Returns the page. Its size does not grow with the items, since it lists only so many."""
    most = max(_ROWS_ON_A_PAGE // len(rankings), _FEWEST_ROWS)
    characters = _CHARACTERS_ON_A_PAGE // (len(rankings) * (most + _DISPUTED + _TOO_CLOSE_SHOWN))
    return pages.render(
        "ranking.html",
        source=source,
        boards=boards,
        questions=[each.question for each in rankings if each.question],
        methods=methods.of_rankings(rankings),
        models=methods.names_of(rankings, are_models=True),
        parts=[Part(each, source, most, characters) for each in rankings],
        correlations=correlations(rankings).to_numpy().tolist() if len(rankings) > 1 else None,
    )


class Part:
    """What the template needs for one question. It lists at `most` so many of the items."""

    def __init__(self, ranking: RankingFigures, source: Source, most: int, characters: int) -> None:
        fit, found, columns = ranking.fit, ranking.findings, ranking.fit.columns()
        self.ranking, self.found, self.advice = ranking, found, advise(found, source.circumstances)
        items = None if ranking.board else ranking.items  # One output does not stand for a system.
        self.showcase = Showcase(items, ranking.names, fit.rows, characters=characters)
        self.judges = people(ranking.judges)
        self.outputs = ranking.outputs and Part(ranking.outputs, source, most, characters)
        self.listed: Part = self.outputs if self.outputs and ranking.by else self
        self.showcase_of_outputs: Showcase | None = self.showcase
        if self.outputs:  # From Python, outputs are known only by a number of ours.
            has_names = self.outputs.ranking.names is not None
            self.showcase_of_outputs = self.outputs.showcase_of_outputs if has_names else None
        self.board = ranking.board if ranking.board and ranking.board.compares_all else None
        self.about_groups = ranking.by and list(about_groups(ranking.by))
        self._scores = np.column_stack([columns[name] for name in ("score", "low", "high")])
        self.axis = self._scores.min(), self._scores.max()
        self._best_first = fit.best_first
        self.groups, self.rows = int(fit.comparable.max()) + 1, list(self._rows(most))
        marks = np.unique(np.linspace(0, len(fit.rows) - 1, _MARKS_IN_THE_OVERVIEW).astype(int))
        self.overview = [Estimate(*score) for score in self._scores[self._best_first[marks]]]
        taste = ranking.order.taste if found.learned else None
        self.taste_share = taste and taste / (1 + taste)
        tastes_differ = (self.taste_share or 0) > _NOTABLE_TASTE
        self.disputed = disputes(fit.model, _DISPUTED) if tastes_differ else []
        if (boundary := ranking.boundary) and boundary.score:
            close = np.flatnonzero(boundary.calls == TOO_CLOSE)
            close = close[np.argsort(np.abs(fit.scores[close] - boundary.score.value))]
            self.calls, self.too_close = Counter(boundary.calls), close[:_TOO_CLOSE_SHOWN].tolist()

    def _rows(self, most: int) -> Iterator[Row]:
        """Yields whole groups, the largest first, or else the two ends of the largest."""
        groups, left = self.ranking.fit.comparable, most
        for number, group in enumerate(np.argsort(-np.bincount(groups), kind="stable"), 1):
            items = self._best_first[groups[self._best_first] == group]
            if number > 1 and len(items) > left:
                return
            places = range(len(items))
            for n in sorted({*places[: most // 2], *places[-most // 2 :]}):
                alike = (self._alike(items[n], side) for side in (items[:n][::-1], items[n + 1 :]))
                score = Estimate(*self._scores[items[n]])
                yield Row(int(group) + 1, n + 1, items[n], score, *alike)
            left -= len(items)

    def _alike(self, item: int, others: np.ndarray) -> int:
        """Returns how many of the others come before the first that clearly differs."""
        ranking, others = self.ranking, others[:_PLACES_COMPARED]
        gaps = ranking.fit.scores[others] - ranking.fit.scores[item]
        drawn = ranking.order.draws[:, others] - ranking.order.draws[:, [item]]
        is_clear = gaps**2 > quantile(0.95) ** 2 * np.mean((drawn - gaps) ** 2, axis=0)
        return int(np.argmax(np.append(is_clear, True)))
