"""For the organiser's page: the judges, the items that need attention, and the study's progress."""

import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from confdiff_jax.analysis.reporting.advice import Circumstances
from confdiff_jax.collecting import crowd, database
from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.collecting.collection import Collection
from confdiff_jax.collecting.matching import PRESENT
from confdiff_jax.metrics import Estimate

_FLAGS = {
    "random": "seems to answer at random",
    "reversed": "seems to have the question backwards",
    "one-sided": "favours one side",
}
_FEWEST_TO_FLAG = 20
_RECENT = 100  # The tasks that a judge's pace is measured on.
_HASTY_SECONDS, _MANY_SKIPS = 1.0, 1 / 3

_JUDGES = (
    "SELECT judges.id, name, token, worker, study, session, completed_at, "
    "max(finished_at) AS last_at, total(seconds) AS seconds, "
    "count(answer) FILTER (WHERE item_b IS NOT NULL) AS pairs, "
    "count(answer) FILTER (WHERE item_b IS NULL) AS labels, "
    "count(finished_at) - count(answer) AS skipped "
    "FROM judges LEFT JOIN tasks ON judge = judges.id GROUP BY judges.id"
)
_RECENT_SECONDS = (
    "SELECT judge, seconds FROM (SELECT judge, seconds, row_number() OVER "
    "(PARTITION BY judge ORDER BY finished_at DESC) AS age "
    f"FROM tasks WHERE answer IS NOT NULL) WHERE age <= {_RECENT}"
)
_SHOWN = "(SELECT position, pair_group FROM items WHERE state = 'present' AND NOT is_retired)"
_ITEMS_AND_PAIRS = (
    "SELECT ifnull(sum(size), 0), ifnull(sum(size * (size - 1) / 2), 0), ifnull(sum(size > 1), 0) "
    f"FROM (SELECT count(*) AS size FROM {_SHOWN} GROUP BY pair_group)"
)
_JUDGED_AND_NOT_SHOWN = (
    "WITH pairs AS (SELECT item_a, item_b FROM tasks WHERE answer NOT NULL AND item_b NOT NULL) "
    "SELECT state FROM items WHERE (state != 'present' OR is_retired) "
    "AND position IN (SELECT item_a FROM pairs UNION SELECT item_b FROM pairs)"
)
_DONE = (
    "SELECT count(item_b) FILTER (WHERE token IS NOT NULL), count(*) - count(item_b) FROM tasks "
    f"JOIN judges ON judges.id = judge JOIN {_SHOWN} AS a ON a.position = item_a "
    f"JOIN {_SHOWN} AS b ON b.position = ifnull(item_b, item_a) WHERE finished_at IS NOT NULL"
)
_REPORTS = f"SELECT count(*) FROM reports JOIN {_SHOWN} ON position = item"
_LOWEST_SHARE = 0.4  # A little below guessing.
_MOST_TICKS = 5


def of_judges(folder: Path, latest: Assessment | None) -> pd.DataFrame:
    """Returns a row for each judge, in the order in which they were added.

    `seconds` is their time on all tasks, `pace` the median for one, and `idle` that since the last.
    """
    with database.reading(folder) as db:
        judges, recent = database.table(db, _JUDGES), database.table(db, _RECENT_SECONDS)
    judges = judges.astype(dict.fromkeys(("completed_at", "last_at", "seconds"), float))
    judges["pace"] = judges.id.map(recent.seconds.astype(float).groupby(recent.judge).median())
    judges["idle"] = (time.time() - judges.last_at).clip(0)
    judges["agreement"] = judges.name.map(latest.agreements if latest else {})
    fitted = latest.flags if latest else {}
    judges["remarks"] = [_remarks(judge, fitted.get(judge.name)) for judge in judges.itertuples()]
    return judges


def _remarks(judge: Any, flag: str | None) -> list[str]:
    remarks = [_FLAGS.get(flag, flag)] if flag else []
    if judge.pace < _HASTY_SECONDS and judge.pairs >= _FEWEST_TO_FLAG:
        remarks.append("answers very fast")
    tasks = judge.pairs + judge.labels + judge.skipped
    if judge.skipped > _MANY_SKIPS * max(tasks, _FEWEST_TO_FLAG):
        remarks.append("skips a lot")
    return remarks


def of_items(folder: Path, stored: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Returns the items that are changed, reported, broken, retired and gone, if there are any."""
    query = "SELECT item, group_concat(name, ', ') FROM reports JOIN judges ON judges.id = judge"
    reported_by = pd.Series(dict(database.read(folder, f"{query} GROUP BY item")), dtype=object)
    stored = stored.assign(reported_by=reported_by)
    kinds = stored.state.mask(stored.is_retired == 1, "retired")
    kinds = kinds.mask((kinds == PRESENT) & stored.reported_by.notna(), "reported")
    return {kind: stored[kinds == kind] for kind in set(kinds) - {PRESENT}}


def circumstances(folder: Path, judges: pd.DataFrame | None = None) -> Circumstances:
    """Returns how far the collection has come, and how much more its judges can be asked."""
    judges = of_judges(folder, None) if judges is None else judges
    collection, open_judges = Collection.read(folder), int(judges.token.count())
    with database.reading(folder) as db:
        link = crowd.OpenLink.read(db)
        items, pairs, groups = db.execute(_ITEMS_AND_PAIRS).fetchone()
        pairs_done, singles_done = db.execute(_DONE).fetchone()
        # A ranking has every judged item, and a classifier those that are still in their file.
        former = [state for (state,) in db.execute(_JUDGED_AND_NOT_SHOWN)]
        # A judge gets no more pairs of an item that they have reported.
        pairs_done += db.execute(_REPORTS).fetchone()[0] * 2 * pairs // max(items, 1)
    is_endless = not open_judges or (link.is_open and link.joined < collection.most_judges)
    return Circumstances(
        is_collection=True,
        items=items + (len(former) if collection.ranks else former.count(PRESENT)),
        pairs_left=None if is_endless else max(open_judges * pairs - pairs_done, 0),
        labels_left=items - singles_done,
        ranks=bool(collection.ranks),
        pairs_within=collection.within is not None,
        pace=float(judges.pace.median()) if judges.pace.count() else None,
        prompts=groups,
    )


class Chart(NamedTuple):
    """`points` has each refit's pairs and held-out agreement, and `judges` that between judges.

    `x` and `y` give percentages of the plot's size, from its top left corner.
    """

    points: list[tuple[int, Estimate]]
    ticks: range
    judges: Estimate | None

    def x(self, pairs: int) -> float:
        return round(100 * pairs / self.ticks[-1], 2)

    def y(self, share: float) -> float:
        return round(100 * (1 - max(share, _LOWEST_SHARE)) / (1 - _LOWEST_SHARE), 2)


def chart_of(history: list[Assessment]) -> Chart | None:
    """Returns the chart of these refits, or None if none has measured the agreement yet."""
    measured = {e.found.answers: e.found.agreement for e in history if e.found.agreement}
    if not measured:
        return None
    step = _round_step(max(measured) / _MOST_TICKS)
    ticks = range(0, max(measured) + step, step)
    return Chart(sorted(measured.items()), ticks, history[-1].found.judge_agreement)


def _round_step(least: float) -> int:
    """Returns the smallest of 1, 2, 5, 10, 20 and so on that is at least `least`.

    >>> _round_step(6), _round_step(130), _round_step(500)
    (10, 200, 500)
    """
    power = 10 ** max(0, math.floor(math.log10(least)))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
