"""The report on a ranking, or on one for each of several questions. It needs no features."""

from typing import Any, NamedTuple

import numpy as np

from confdiff_jax._held_out import quantile
from confdiff_jax.assessment import disputes, reliability
from confdiff_jax.fitting.boundary import NO, TOO_CLOSE, YES
from confdiff_jax.metrics import Estimate
from confdiff_jax.reporting import methods, model_judges, pages
from confdiff_jax.reporting.advice import advise
from confdiff_jax.reporting.ranking_figures import RankingFigures, correlations
from confdiff_jax.reporting.showing import Showcase, Shown

_ROWS_ON_A_PAGE, _FEWEST_ROWS = 120, 12
_CHARACTERS_ON_A_PAGE = 800_000
_DISPUTED, _TOO_CLOSE_SHOWN = 5, 10
_PLACES_COMPARED = 2_000  # On each side of an item.
_MARKS_IN_THE_OVERVIEW = 250
_NOTABLE_TASTE = 0.1


class Row(NamedTuple):
    """An item in the ranking. It cannot be told from any in the places `alike`, first to last."""

    place: int
    item: Shown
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


def render(rankings: list[RankingFigures], source: pages.Source) -> str:
    """Returns the page. Its size does not grow with the items, since it lists only so many."""
    most = max(_ROWS_ON_A_PAGE // len(rankings), _FEWEST_ROWS)
    characters = _CHARACTERS_ON_A_PAGE // (len(rankings) * (most + _DISPUTED + _TOO_CLOSE_SHOWN))
    named = [each.question for each in rankings if each.question]
    return pages.render(
        "ranking.html",
        source=source,
        questions=[source.question] if source.question else named,
        parts=[_part(each, source, most, characters) for each in rankings],
        correlations=correlations(rankings).to_numpy().tolist() if len(rankings) > 1 else None,
        methods=methods.of_rankings(rankings),
        good_enough=reliability.GOOD_ENOUGH,
    )


def _part(ranking: RankingFigures, source: pages.Source, most: int, characters: int) -> Any:
    """Returns what the template needs for one question."""
    fit, found, judges = ranking.fit, ranking.findings, ranking.judges
    showcase = Showcase(ranking.items, ranking.names, fit.rows, characters=characters)
    margins = quantile(0.95) * fit.errors
    taste = ranking.taste if found.learned else None
    taste_share = None if taste is None else taste / (taste + ranking.order.spread)
    disputed = (
        disputes.disputes(fit.model, _DISPUTED) if (taste_share or 0) > _NOTABLE_TASTE else []
    )
    lists = _lists(ranking, showcase, most)
    shown = sum(len(rows) for _, _, rows in lists)
    ends = [end for g in (ranking.by.groups if ranking.by else ()) for end in g.mean or ()]
    return {
        "ranking": ranking,
        "found": found,
        "advice": advise(found, source.circumstances),
        "axis": Axis(float(np.min(fit.scores - margins)), float(np.max(fit.scores + margins))),
        "group_axis": Axis(min(ends, default=0), max(ends, default=0)),
        "lists": lists,
        "shown": shown,
        "groups": int(fit.comparable.max()) + 1,
        "overview": _overview(fit.scores, margins) if shown < len(fit.rows) else None,
        "to_reach": reliability.answers_to_reach(
            reliability.GOOD_ENOUGH, ranking.separation, found.answers
        ),
        "taste_share": taste_share,
        "disputed": [(showcase.show(each.item), each) for each in disputed],
        "model_judges": model_judges.with_items(ranking.model_judges, showcase),
        "judges": pages.JudgeList.of(
            judges, [str(name) for name in judges.index[judges["is_model"]]]
        ),
        **_calls(ranking, showcase),
    }


def _lists(
    ranking: RankingFigures, showcase: Showcase, most: int
) -> list[tuple[int, int, list[Row]]]:
    """Returns each group's number, its size and its rows: all of them, or its first and last."""
    lists: list[tuple[int, int, list[Row]]] = []
    fit, left = ranking.fit, most
    for group in np.argsort(-np.bincount(fit.comparable), kind="stable"):
        items = np.flatnonzero(fit.comparable == group)
        items = items[np.lexsort((fit.rows[items], -fit.scores[items]))]
        if lists and len(items) > left:
            break
        places = np.arange(len(items))
        if len(items) > left:
            places = np.r_[places[: left // 2], places[-left // 2 :]]
        rows = [_row(ranking, showcase, items, place) for place in places.tolist()]
        lists.append((int(group) + 1, len(items), rows))
        left -= len(rows)
    return lists


def _row(ranking: RankingFigures, showcase: Showcase, items: np.ndarray, place: int) -> Row:
    fit, item = ranking.fit, int(items[place])

    def run_of_alike(others: np.ndarray) -> int:
        """Returns how many of these items come before the first that clearly differs."""
        gaps = fit.scores[others] - fit.scores[item]
        drawn = ranking.draws[:, others] - ranking.draws[:, [item]]
        is_clear = gaps**2 > quantile(0.95) ** 2 * np.mean((drawn - gaps) ** 2, axis=0)
        return int(np.argmax(np.append(is_clear, True)))

    above = run_of_alike(items[:place][::-1][:_PLACES_COMPARED])
    below = run_of_alike(items[place + 1 :][:_PLACES_COMPARED])
    score, margin = float(fit.scores[item]), quantile(0.95) * float(fit.errors[item])
    return Row(
        place + 1,
        showcase.show(item),
        Estimate(score, score - margin, score + margin),
        (place + 1 - above, place + 1 + below),
        ranking.boundary.calls[item] if ranking.boundary else "",
    )


def _overview(scores: np.ndarray, margins: np.ndarray) -> list[Estimate]:
    """Returns evenly spaced items from the whole ranking, the highest first."""
    places = np.unique(np.linspace(0, len(scores) - 1, _MARKS_IN_THE_OVERVIEW).round().astype(int))
    items = np.argsort(-scores)[places]
    return [Estimate(s, s - m, s + m) for s, m in zip(scores[items], margins[items], strict=True)]


def _calls(ranking: RankingFigures, showcase: Showcase) -> dict[str, Any]:
    """Returns how many items are called each way, and the closest of those too close to call."""
    boundary = ranking.boundary
    if boundary is None or boundary.score is None:
        return {"calls": None, "too_close": []}
    close = np.flatnonzero(boundary.calls == TOO_CLOSE)
    close = close[np.argsort(np.abs(ranking.fit.scores[close] - boundary.score.value))]
    return {
        "calls": [int(np.sum(boundary.calls == call)) for call in (YES, NO, TOO_CLOSE)],
        "too_close": [showcase.show(item) for item in close[:_TOO_CLOSE_SHOWN]],
    }
