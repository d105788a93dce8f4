"""Each judge's progress, speed and warning flags, for the organiser's page."""

import collections
import math
import statistics
import time
from pathlib import Path
from typing import NamedTuple, Self

from confdiff_jax.collecting import database
from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.reporting.findings import Circumstances

_FLAGS = {
    "random": "seems to answer at random",
    "reversed": "seems to have the question backwards",
    "one-sided": "favours one side",
}
_FEWEST_TO_FLAG = 20
_RECENT = 100  # The tasks that a judge's pace is measured on.
_HASTY_SECONDS, _MANY_SKIPS = 1.0, 1 / 3


class JudgeOverview(NamedTuple):
    """One judge. `pace` is their median seconds for a task, and `idle` those since their last."""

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
        "max(finished_at) FROM judges LEFT JOIN tasks ON judge = judges.id GROUP BY judges.id",
    )
    agreements, fitted_flags = (latest.agreements, latest.flags) if latest else ({}, {})
    overviews = []
    for judge, name, token, pairs, labels, skipped, last in rows:
        pace = statistics.median(seconds[judge]) if seconds[judge] else None
        flags = [_FLAGS.get(fitted_flags[name], fitted_flags[name])] if name in fitted_flags else []
        if pace is not None and pace < _HASTY_SECONDS and pairs >= _FEWEST_TO_FLAG:
            flags.append("answers very fast")
        if skipped > _MANY_SKIPS * max(pairs + labels + skipped, _FEWEST_TO_FLAG):
            flags.append("skips a lot")
        idle = last and max(time.time() - last, 0)
        counts = (pairs, labels, skipped)
        overviews.append(
            JudgeOverview(judge, name, token, *counts, pace, idle, agreements.get(name), flags)
        )
    return overviews


def circumstances(folder: Path) -> Circumstances:
    """Returns how far the collection has come, and how much more its judges can be asked."""
    totals = Totals.of(of_judges(folder, None))
    ((items, judges, pairs, singles),) = database.read(
        folder,
        "SELECT (SELECT count(*) FROM items), (SELECT count(token) FROM judges), "
        "count(*) FILTER (WHERE item_b IS NOT NULL AND token IS NOT NULL), "
        "count(*) FILTER (WHERE item_b IS NULL) "
        "FROM tasks JOIN judges ON judges.id = judge WHERE finished_at IS NOT NULL",
    )
    return Circumstances(
        folder=str(folder),
        answers=totals.pairs,
        items=items,
        pairs_left=judges * math.comb(items, 2) - pairs if judges else None,
        labels_left=items - singles,
        pace=totals.pace,
    )
