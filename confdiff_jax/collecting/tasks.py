"""Reading a judge's tasks, and storing or undoing an answer. Both writes are idempotent."""

import time
from sqlite3 import Connection
from typing import NamedTuple

_SELECT = "SELECT id, attempt, item_a, item_b, answer FROM tasks"


class Task(NamedTuple):
    """A pair to compare or, if `item_b` is None, one item to say yes or no about.

    `attempt` goes up with each undo, so a delayed request cannot restore an answer that was undone.
    """

    id: int
    attempt: int
    item_a: int
    item_b: int | None
    answer: int | None

    @property
    def items(self) -> list[int]:
        return [self.item_a] if self.item_b is None else [self.item_a, self.item_b]


def find(db: Connection, judge: int, task: int) -> Task | None:
    """Returns the task, if it is this judge's."""
    row = db.execute(f"{_SELECT} WHERE id = ? AND judge = ?", [task, judge]).fetchone()
    return Task(*row) if row else None


def unfinished(db: Connection, judge: int) -> list[Task]:
    """Returns the judge's open tasks, in order."""
    query = f"{_SELECT} WHERE judge = ? AND finished_at IS NULL ORDER BY id"
    return [Task(*row) for row in db.execute(query, [judge])]


def last_finished(db: Connection, judge: int) -> Task | None:
    query = f"{_SELECT} WHERE judge = ? AND finished_at NOT NULL ORDER BY finished_at DESC LIMIT 1"
    row = db.execute(query, [judge]).fetchone()
    return Task(*row) if row else None


def answered_by(db: Connection, judge: int) -> int:
    return db.execute("SELECT count(answer) FROM tasks WHERE judge = ?", [judge]).fetchone()[0]


def finish(db: Connection, task: Task, attempt: int, answer: int | None, seconds: float) -> bool:
    """Stores an answer, or None for a skip, unless this attempt is already finished or undone.

    Returns whether the stored answer is now this one, which is also true for a repeated request.
    """
    stored = db.execute(
        "UPDATE tasks SET answer = ?, seconds = ?, finished_at = ? "
        "WHERE id = ? AND attempt = ? AND finished_at IS NULL",
        [answer, seconds, time.time(), task.id, attempt],
    )
    return bool(stored.rowcount) or (task.attempt, task.answer) == (attempt, answer)


def undo(db: Connection, task: Task, attempt: int) -> None:
    """Takes back the answer that this attempt gave, and opens the task again."""
    db.execute(
        "UPDATE tasks SET answer = NULL, seconds = NULL, finished_at = NULL, attempt = attempt + 1 "
        "WHERE id = ? AND attempt = ? AND finished_at IS NOT NULL",
        [task.id, attempt],
    )
