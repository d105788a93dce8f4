"""Choosing each judge's next task.

Most tasks are the next pair that the last refit chose, or a random pair if there is none. Now and
then a judge gets a pair that another has answered, to measure their agreement, or for a classifier
a yes/no question about one item. No judge gets a pair twice, or an item that they called broken.
"""

import contextlib
import itertools
import random
import time
from collections.abc import Iterable, Sequence
from sqlite3 import Connection, Row
from typing import NamedTuple

from confdiff_jax.collecting import tasks
from confdiff_jax.collecting.inventory import Catalogue
from confdiff_jax.collecting.tasks import Task

TASKS_AHEAD = 2  # The one on the screen, and the one that is loaded behind it.
_ROUND = 8  # Of this many tasks, one is a single item, and one is another judge's pair.
_MANY_TASKS = 1_000  # After this many tasks in all, those two come a third as often.
_DRAWS = 20


class Question(NamedTuple):
    item_a: int
    item_b: int | None
    at_random: bool


class Assigner:
    """Finds tasks for one judge, within one transaction."""

    def __init__(
        self,
        db: Connection,
        judge: int,
        catalogue: Catalogue,
        rng: random.Random,
        *,
        asks_yes_or_no: bool,
    ) -> None:
        self._db, self._judge, self._catalogue, self._rng = db, judge, catalogue, rng
        self._asks_yes_or_no = asks_yes_or_no
        self._reported = {
            row[0] for row in db.execute("SELECT item FROM reports WHERE judge = ?", [judge])
        }

    def can_show(self, items: Sequence[int]) -> bool:
        may_ask = len(items) == 2 or self._asks_yes_or_no
        return may_ask and self._catalogue.shows(list(items)) and self._reported.isdisjoint(items)

    def next_tasks(self, most: int = TASKS_AHEAD) -> list[Task]:
        """Returns the judge's open tasks, after assigning new ones up to `most`.

        A task whose item is no longer shown stays open, so an answer on its way is still stored.
        """
        ahead = [
            task for task in tasks.unfinished(self._db, self._judge) if self.can_show(task.items)
        ]
        while len(ahead) < most and (question := self._next_question()):
            a, b, at_random = question
            last = self._value("SELECT ifnull(max(id), 0) FROM tasks")
            number = max(last + 1, time.time_ns() // 1_000)
            self._db.execute(
                "INSERT INTO tasks (id, judge, item_a, item_b, pair, at_random) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                [number, self._judge, a, b, None if b is None else _pair(a, b), at_random],
            )
            ahead.append(Task(number, 0, a, b, None))
        return ahead[:most]

    def _next_question(self) -> Question | None:
        given = self._value("SELECT count(*) FROM tasks WHERE judge = ?", self._judge)
        are_many = self._value("SELECT 1 FROM tasks LIMIT 1 OFFSET ?", _MANY_TASKS - 1)
        place = given % (3 * _ROUND if are_many else _ROUND)
        if place == _ROUND - 1 and (question := self._single_item()):
            return question
        if place == _ROUND // 2 and (question := self._another_judges_pair()):
            return question
        return self._queued_pair() or self._random_pair()

    def _single_item(self) -> Question | None:
        """Asks about a random item that nobody was asked about, so labels are a random sample."""
        asked = "SELECT 1 FROM tasks WHERE item_a = ? AND item_b IS NULL"
        shown = self._catalogue.shown
        for item in self._rng.sample(shown, min(len(shown), _DRAWS)):
            if self.can_show([item]) and not self._value(asked, item):
                return Question(item, None, True)
        return None

    def _another_judges_pair(self) -> Question | None:
        """Returns the latest pair that one other judge answered and nobody else has, or None."""
        row = self._first_to_show(
            "SELECT item_a, item_b, at_random FROM tasks AS theirs "
            "WHERE judge != ? AND item_b IS NOT NULL AND answer IS NOT NULL "
            "AND NOT EXISTS (SELECT 1 FROM tasks WHERE pair = theirs.pair AND id != theirs.id) "
            "ORDER BY id DESC"
        )
        if row is None:
            return None
        a, b = self._rng.sample(row[:2], 2)
        return Question(a, b, row["at_random"])

    def _queued_pair(self) -> Question | None:
        """Takes the first pair that is new to this judge off the queue, or returns None."""
        row = self._first_to_show(
            "SELECT item_a, item_b, at_random, id FROM queue WHERE NOT EXISTS "
            "(SELECT 1 FROM tasks WHERE pair = queue.pair AND judge = ?) ORDER BY id"
        )
        if row is None:
            return None
        self._db.execute("DELETE FROM queue WHERE id = ?", [row["id"]])
        return Question(*row[:3])

    def _first_to_show(self, query: str) -> Row | None:
        """`query` takes the judge, and its rows start with two items."""
        with contextlib.closing(self._db.execute(query, [self._judge])) as rows:
            return next((row for row in rows if self.can_show(row[:2])), None)

    def _random_pair(self) -> Question | None:
        """Returns a random pair that is new to this judge, or None if they have had them all."""
        rng, shown, partners = self._rng, self._catalogue.shown, self._catalogue.partners

        def new_among(pairs: Iterable[tuple[int, int]]) -> Iterable[tuple[int, int]]:
            had = "SELECT 1 FROM tasks WHERE pair = ? AND judge = ?"
            allowed = (two for two in pairs if two[0] != two[1] and self.can_show(two))
            return (two for two in allowed if not self._value(had, _pair(*two), self._judge))

        drawn = (
            (a, rng.choice(partners[a])) for a in (rng.choices(shown, k=_DRAWS) if shown else ())
        )
        # If every draw fails, the judge has had nearly all the pairs, so they are few to list.
        every = ((a, b) for a in shown for b in partners[a] if a < b)
        left = list(itertools.islice(new_among(drawn), 1)) or list(new_among(every))
        if not left:
            return None
        a, b = rng.sample(rng.choice(left), 2)
        return Question(a, b, True)

    def _value(self, query: str, *values: int) -> int:
        row = self._db.execute(query, values).fetchone()
        return row[0] if row else 0


def replace_queue(db: Connection, rows: Sequence[Sequence[int]], at_random: Sequence[bool]) -> None:
    """Replaces the queue with newly chosen pairs, except any that a judge already has."""
    db.execute("DELETE FROM queue")
    db.executemany(
        "INSERT INTO queue (item_a, item_b, pair, at_random) VALUES (?, ?, ?, ?)",
        [(a, b, _pair(a, b), drawn) for (a, b), drawn in zip(rows, at_random, strict=True)],
    )
    db.execute("DELETE FROM queue WHERE EXISTS (SELECT 1 FROM tasks WHERE pair = queue.pair)")


def _pair(a: int, b: int) -> int:
    """Returns the pair's key in the database, which is the same for (a, b) and (b, a)."""
    return min(a, b) << 32 | max(a, b)
