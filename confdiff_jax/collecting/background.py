"""The server's three threads: one watches the items, one chooses pairs, and one assesses.

The last two have a worker process each, so a slow fit does not delay the choosing. After a job, a
thread waits in proportion to the time that it took, so that slow ones do not keep the machine busy.
"""

import abc
import sqlite3
import threading
import time
from pathlib import Path

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.analysis.reporting.advice import FIRST_FIGURES
from confdiff_jax.collecting import assessments, assigning, database
from confdiff_jax.collecting.collection import Collection, fitted_files
from confdiff_jax.collecting.database import Database
from confdiff_jax.collecting.inventory import Inventory
from confdiff_jax.collecting.worker import JobError, Worker

_SECONDS_BETWEEN_LOOKS = 1.0
_PAIRS_BETWEEN_REFITS = 20
_SHORTEST_QUEUE, _LONGEST_QUEUE = 60, 1_000
_GROWTH_BETWEEN_ASSESSMENTS = 1.15
_SECONDS_OF_QUIET = 10  # After this long without an answer, the last few are assessed too.


class _Routine(abc.ABC):
    """A thread that checks every second whether its job is due, and runs it if so.

    Attributes:
        failure: why the last job failed, if it did.
        what: the job's name in a warning.
        rest_for_each_second: the seconds to wait after a job, for each second that it took.
    """

    what: str
    rest_for_each_second: float

    def __init__(self, db: Database) -> None:
        self._db, self._stopped, self._rests_until = db, threading.Event(), 0.0
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self.failure: str | None = None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._interrupt()
        while self._thread.is_alive():
            self._thread.join(0.05)
            self._interrupt()  # The thread may just have started another job.

    def step(self) -> None:
        """Runs the job if it is due. An error is printed and kept in `failure`, and not raised."""
        started = time.monotonic()
        try:
            self._db.check_in_place()  # No job may touch a database that was put in its place.
            if not self._is_due(is_rested=started >= self._rests_until):
                return
            self._do()
            self.failure = None
        except (JobError, InputError, OSError, sqlite3.Error) as error:
            if self.failure != str(error) and not self._stopped.is_set():
                notice(f"Warning: {self.what} failed. {error}")
            self.failure = str(error)
        now = time.monotonic()
        self._rests_until = now + self.rest_for_each_second * (now - started)

    def _repeat(self) -> None:
        while not self._stopped.wait(_SECONDS_BETWEEN_LOOKS):
            self.step()

    def _interrupt(self) -> None:  # noqa: B027 (not every job can be cut short)
        """Ends a job that is running."""

    def _is_due(self, *, is_rested: bool) -> bool:
        return is_rested

    @abc.abstractmethod
    def _do(self) -> None: ...


class Watcher(_Routine):
    """Notices items that come, go or change."""

    what, rest_for_each_second = "Reading the items", 10

    def __init__(self, db: Database, inventory: Inventory) -> None:
        super().__init__(db)
        self._inventory = inventory

    def _do(self) -> None:
        self._inventory.refresh()


class _Refit(_Routine):
    """A routine whose job is done by a worker process, as more pairs are judged."""

    def __init__(self, folder: Path, db: Database) -> None:
        super().__init__(db)
        self._folder, self._worker = folder, Worker(folder)
        self._pairs = self._pairs_at_last_job = 0

    def _interrupt(self) -> None:
        self._worker.stop()

    def _count_pairs(self) -> int:
        query = "SELECT count(answer) FROM tasks WHERE item_b IS NOT NULL"
        self._pairs = database.read(self._folder, query)[0][0]
        return self._pairs


class Chooser(_Refit):
    """Replaces the queue of pairs as answers come in. If that fails, the pairs are random."""

    what, rest_for_each_second = "Choosing pairs", 1

    def __init__(self, folder: Path, db: Database, inventory: Inventory) -> None:
        super().__init__(folder, db)
        self._inventory, self._items_at_last_job = inventory, inventory.version

    def _is_due(self, *, is_rested: bool) -> bool:
        has_grown = self._count_pairs() >= self._pairs_at_last_job + _PAIRS_BETWEEN_REFITS
        has_other_items = self._inventory.version != self._items_at_last_job
        if self._pairs < FIRST_FIGURES or not (has_grown or has_other_items):
            return False
        # Judges who have used the queue up are getting random pairs, which is worth no rest.
        has_run_out = not database.read(self._folder, "SELECT 1 FROM queue LIMIT 1")
        return is_rested or (has_run_out and not self.failure)

    def _do(self) -> None:
        # Enough to last until the next refit.
        judged_since = self._pairs - self._pairs_at_last_job
        count = min(max(2 * judged_since, _SHORTEST_QUEUE), _LONGEST_QUEUE)
        self._pairs_at_last_job, self._items_at_last_job = self._pairs, self._inventory.version
        chosen: dict = {"rows": [], "at_random": []}
        try:
            chosen = self._worker.run("choose", count=count)
        finally:
            if not self._stopped.is_set():
                with self._db.transaction() as db:
                    assigning.replace_queue(db, **chosen)


class Assessor(_Refit):
    """Measures the model or the ranking as answers come in, and saves one when the organiser asks.

    Attributes:
        is_saving: the organiser has asked for a model, and it is not there yet.
    """

    what, rest_for_each_second = "Refitting", 3

    def __init__(self, folder: Path, db: Database, collection: Collection) -> None:
        super().__init__(folder, db)
        self._ranks = bool(collection.ranks)
        latest = assessments.latest(assessments.read(folder, of_ranking=self._ranks))
        is_lost = self._ranks and not fitted_files(folder, collection)  # As after a restore.
        if latest and not (latest.is_outdated or is_lost):
            self._pairs = self._pairs_at_last_job = latest.pairs
        self._last_change = time.monotonic()
        self._lock, self._is_only_measuring = threading.Lock(), False
        self.is_saving = False
        self._saving_failure: tuple[str, int] | None = None

    def saving_failure(self, pairs: int) -> str | None:
        """Returns why the model that was asked for is missing, unless more pairs have come."""
        why, pairs_then = self._saving_failure or (None, 0)
        return why if pairs < pairs_then + _PAIRS_BETWEEN_REFITS else None

    def ask_for_model(self) -> None:
        """Requests a fit that saves its model.

        It kills any running refit that would not save one, since for pictures a refit can take
        minutes.
        """
        with self._lock:
            self.is_saving, self._saving_failure = True, None
            if self._is_only_measuring:
                self._worker.stop()

    def _is_due(self, *, is_rested: bool) -> bool:
        last_seen, pairs, before = self._pairs, self._count_pairs(), self._pairs_at_last_job
        if pairs != last_seen:
            self._last_change = time.monotonic()
        enough = max(before + _PAIRS_BETWEEN_REFITS, before * _GROWTH_BETWEEN_ASSESSMENTS)
        has_grown = pairs >= max(enough, FIRST_FIGURES)
        has_paused = pairs != before and time.monotonic() - self._last_change > _SECONDS_OF_QUIET
        fewest = 1 if self._ranks else FIRST_FIGURES
        return self.is_saving or (is_rested and (has_grown or (has_paused and pairs >= fewest)))

    def _do(self) -> None:
        self._pairs_at_last_job = self._pairs
        with self._lock:
            save, self._is_only_measuring = self.is_saving, not self.is_saving
        try:
            found = self._worker.run("assess", save=save)
            with self._db.transaction() as db:
                assessments.add(db, found)
        except (JobError, OSError, sqlite3.Error) as error:
            if save:
                self._saving_failure = str(error), self._pairs
            elif not self.is_saving:  # Otherwise `ask_for_model` killed it on purpose.
                raise
        finally:
            self._is_only_measuring = False
            if save:
                self.is_saving = False
