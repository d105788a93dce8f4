"""Each judge's progress, speed and warning flags, for the organiser's page."""

import collections
import statistics
import time
from pathlib import Path
from typing import NamedTuple, Self

from confdiff_jax.collecting import crowd, database
from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.collecting.collection import Collection
from confdiff_jax.reporting.findings import Circumstances

_FLAGS = {
    "random": "seems to answer at random",
    "reversed": "seems to have the question backwards",
    "one-sided": "favours one side",
}
_FEWEST_TO_FLAG = 20
_RECENT = 100  # The tasks that a judge's pace is measured on.
_HASTY_SECONDS, _MANY_SKIPS = 1.0, 1 / 3

_SHOWN = "(SELECT position, pair_group FROM items WHERE state = 'present' AND NOT is_retired)"
_OPEN_JUDGES = "SELECT count(token) FROM judges"
_ITEMS_AND_PAIRS = (
    "SELECT ifnull(sum(size), 0), ifnull(sum(size * (size - 1) / 2), 0) "
    f"FROM (SELECT count(*) AS size FROM {_SHOWN} GROUP BY pair_group)"
)
_DONE = (
    "SELECT count(item_b) FILTER (WHERE token IS NOT NULL), count(*) - count(item_b) FROM tasks "
    f"JOIN judges ON judges.id = judge JOIN {_SHOWN} AS a ON a.position = item_a "
    f"JOIN {_SHOWN} AS b ON b.position = ifnull(item_b, item_a) WHERE finished_at IS NOT NULL"
)
_REPORTS = f"SELECT count(*) FROM reports JOIN {_SHOWN} ON position = item"


class JudgeOverview(NamedTuple):
    """One judge. `pace` is their median seconds for a task, and `idle` those since their last.

    `seconds` is their time on all tasks. schema.sql describes the fields after it.
    """

    id: int
    name: str
    token: str | None
    pairs: int
    labels: int
    skipped: int
    pace: float | None
    idle: float | None
    agreement: float | None
    flags: list[str]
    seconds: float
    completed_at: float | None
    worker: str | None
    study: str | None
    session: str | None


class Totals(NamedTuple):
    """The sums over all judges. `pace` is the median of theirs."""

    pairs: int
    labels: int
    skipped: int
    pace: float | None

    @classmethod
    def of(cls, judges: list[JudgeOverview]) -> Self:
        paces = [judge.pace for judge in judges if judge.pace is not None]
        return cls(
            sum(judge.pairs for judge in judges),
            sum(judge.labels for judge in judges),
            sum(judge.skipped for judge in judges),
            statistics.median(paces) if paces else None,
        )


def of_judges(folder: Path, latest: Assessment | None) -> list[JudgeOverview]:
    """Returns a row for each judge, in the order in which they were added."""
    seconds = collections.defaultdict(list)
    for judge, looked in database.read(
        folder,
        "SELECT judge, seconds FROM (SELECT judge, seconds, row_number() OVER "
        "(PARTITION BY judge ORDER BY finished_at DESC) AS age "
        f"FROM tasks WHERE answer IS NOT NULL) WHERE age <= {_RECENT}",
    ):
        seconds[judge].append(looked)
    rows = database.read(
        folder,
        "SELECT judges.id, name, token, count(answer) FILTER (WHERE item_b IS NOT NULL), "
        "count(answer) FILTER (WHERE item_b IS NULL), count(finished_at) - count(answer), "
        "max(finished_at), total(seconds), completed_at, worker, study, session "
        "FROM judges LEFT JOIN tasks ON judge = judges.id GROUP BY judges.id",
    )
    agreements, fitted_flags = (latest.agreements, latest.flags) if latest else ({}, {})
    overviews = []
    for judge, name, token, pairs, labels, skipped, last, *rest in rows:
        pace = statistics.median(seconds[judge]) if seconds[judge] else None
        flags = [_FLAGS.get(fitted_flags[name], fitted_flags[name])] if name in fitted_flags else []
        if pace is not None and pace < _HASTY_SECONDS and pairs >= _FEWEST_TO_FLAG:
            flags.append("answers very fast")
        if skipped > _MANY_SKIPS * max(pairs + labels + skipped, _FEWEST_TO_FLAG):
            flags.append("skips a lot")
        idle = last and max(time.time() - last, 0)
        counts = (pairs, labels, skipped)
        overviews.append(
            JudgeOverview(
                judge, name, token, *counts, pace, idle, agreements.get(name), flags, *rest
            )
        )
    return overviews


def circumstances(folder: Path, totals: Totals | None = None) -> Circumstances:
    """Returns how far the collection has come, and how much more its judges can be asked."""
    totals, collection = totals or Totals.of(of_judges(folder, None)), Collection.read(folder)
    with database.reading(folder) as db:
        link, judges = crowd.OpenLink.read(db), db.execute(_OPEN_JUDGES).fetchone()[0]
        items, pairs = db.execute(_ITEMS_AND_PAIRS).fetchone()
        pairs_done, singles_done = db.execute(_DONE).fetchone()
        # A judge gets no more pairs of an item that they have reported.
        pairs_done += db.execute(_REPORTS).fetchone()[0] * 2 * pairs // max(items, 1)
    has_room = link.is_open and link.joined < collection.most_judges
    return Circumstances(
        is_collection=True,
        answers=totals.pairs,
        items=items,
        pairs_left=max(judges * pairs - pairs_done, 0) if judges and not has_room else None,
        labels_left=items - singles_done,
        ranks=bool(collection.ranks),
        pairs_within=collection.within is not None,
        pace=totals.pace,
    )
