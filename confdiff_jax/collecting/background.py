"""When to refit: one thread keeps the queue of chosen pairs fresh, and one assesses the model.

Each thread has its own worker process, so a slow fit does not delay the choosing. After a job, a
thread waits in proportion to the time that it took, so that slow fits do not keep the machine busy.
"""

import abc
import sqlite3
import threading
import time
from pathlib import Path

from confdiff_jax.collecting import assessments, assigning, database
from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.collecting.database import Database
from confdiff_jax.collecting.worker import JobError, Worker
from confdiff_jax.errors import InputError
from confdiff_jax.progress import notice

FIRST_REFIT = 30
"""With fewer judged pairs than this, all pairs are random, and nothing is assessed."""

_SECONDS_BETWEEN_LOOKS = 1.0
_PAIRS_BETWEEN_REFITS = 20
_SHORTEST_QUEUE, _LONGEST_QUEUE = 60, 1_000
_GROWTH_BETWEEN_ASSESSMENTS = 1.15
_SECONDS_OF_QUIET = 30  # After this long without an answer, the last few are assessed too.


class _BackgroundJob(abc.ABC):
    """A thread that checks every second whether its job is due, and runs it if so.

    Attributes:
        failure: why the last job failed, if it did.
        what: the job's name in a warning.
        rest_for_each_second: the seconds to wait after a job, for each second that it took.
    """

    what: str
    rest_for_each_second: float

    def __init__(self, folder: Path, db: Database) -> None:
        self._folder, self._db, self._worker = folder, db, Worker(folder)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._pairs_at_last_job, self._rests_until = 0, 0.0
        self.failure: str | None = None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._worker.stop()
        while self._thread.is_alive():
            self._thread.join(0.05)
            self._worker.stop()  # The thread may just have started another process.

    def step(self) -> None:
        """Runs the job if it is due. An error is printed and kept in `failure`, and not raised."""
        started = time.monotonic()
        try:
            pairs = self._judged_pairs()
            if not self._is_due(pairs, is_rested=started >= self._rests_until):
                return
            new, self._pairs_at_last_job = pairs - self._pairs_at_last_job, pairs
            self._do(new)
            self.failure = None
        except (JobError, InputError, OSError, sqlite3.Error) as error:
            if self.failure != str(error) and not self._stopped.is_set():
                notice(f"Warning: {self.what} failed. {error} Judging goes on.")
            self.failure = str(error)
        now = time.monotonic()
        self._rests_until = now + self.rest_for_each_second * (now - started)

    def _repeat(self) -> None:
        while not self._stopped.wait(_SECONDS_BETWEEN_LOOKS):
            self.step()

    def _judged_pairs(self) -> int:
        query = "SELECT count(answer) FROM tasks WHERE item_b IS NOT NULL"
        return database.read(self._folder, query)[0][0]

    @abc.abstractmethod
    def _is_due(self, pairs: int, *, is_rested: bool) -> bool: ...

    @abc.abstractmethod
    def _do(self, new_pairs: int) -> None: ...


class Chooser(_BackgroundJob):
    """Replaces the queue of pairs as answers come in. If that fails, the pairs are random."""

    what, rest_for_each_second = "Choosing pairs", 1

    def _is_due(self, pairs: int, *, is_rested: bool) -> bool:
        if pairs < max(FIRST_REFIT, self._pairs_at_last_job + _PAIRS_BETWEEN_REFITS):
            return False
        has_run_out = not database.read(self._folder, "SELECT 1 FROM queue LIMIT 1")
        return is_rested or (has_run_out and not self.failure)

    def _do(self, new_pairs: int) -> None:
        # Enough to last until the next refit.
        count = min(max(2 * new_pairs, _SHORTEST_QUEUE), _LONGEST_QUEUE)
        chosen: dict = {"rows": [], "at_random": []}
        try:
            chosen = self._worker.run("choose", count=count)
        finally:
            if not self._stopped.is_set():
                with self._db.transaction() as db:
                    assigning.replace_queue(db, **chosen)


class Assessor(_BackgroundJob):
    """Measures the model as answers come in, and saves one when the organiser asks.

    Attributes:
        is_saving: the organiser has asked for a model, and it is not there yet.
        saving_failure: why the last model that they asked for is missing.
    """

    what, rest_for_each_second = "Refitting", 3

    def __init__(self, folder: Path, db: Database) -> None:
        super().__init__(folder, db)
        latest = assessments.latest(assessments.read(folder))
        measured = latest.found.answers if latest and not latest.is_outdated else 0
        self._pairs_at_last_job = self._pairs_last_seen = measured
        self._last_change = time.monotonic()
        self._lock, self._is_only_measuring = threading.Lock(), False
        self.is_saving = False
        self.saving_failure: str | None = None

    def ask_for_model(self) -> None:
        """Requests a fit that saves its model.

        It kills any running refit that would not save one, since for pictures a refit can take
        minutes.
        """
        with self._lock:
            self.is_saving, self.saving_failure = True, None
            if self._is_only_measuring:
                self._worker.stop()

    def _is_due(self, pairs: int, *, is_rested: bool) -> bool:
        if pairs != self._pairs_last_seen:
            self._pairs_last_seen, self._last_change = pairs, time.monotonic()
        before = self._pairs_at_last_job
        has_grown = pairs >= max(
            before + _PAIRS_BETWEEN_REFITS, before * _GROWTH_BETWEEN_ASSESSMENTS
        )
        has_paused = pairs > before and time.monotonic() - self._last_change > _SECONDS_OF_QUIET
        return self.is_saving or (is_rested and pairs >= FIRST_REFIT and (has_grown or has_paused))

    def _do(self, new_pairs: int) -> None:
        with self._lock:
            save, self._is_only_measuring = self.is_saving, not self.is_saving
        try:
            found = Assessment.from_json(self._worker.run("assess", save=save))
            with self._db.transaction() as db:
                assessments.add(db, found)
        except (JobError, OSError, sqlite3.Error) as error:
            if save:
                self.saving_failure = str(error)
            elif not self.is_saving:  # Otherwise `ask_for_model` killed it on purpose.
                raise
        finally:
            self._is_only_measuring = False
            if save:
                self.is_saving = False
