"""The SQLite file of a collection: creating it, and committing to it durably."""

import contextlib
import errno
import secrets
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import pandas as pd

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis import contents
from confdiff_jax.collecting.collection import DATABASE, LOG, VERSION
from confdiff_jax.migrations import collections as migrations

_OF_AN_ITEM = ["id", "has_id", "content", "cells", "state", "is_retired", "pair_group"]
# A quota, or a full disk under the log's index, gives one of the last two.
_FAILED_WRITES = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")


def new_token() -> str:
    """Returns 128 random bits in hexadecimal, which no mail or chat program cuts off a link."""
    return secrets.token_hex(16)


def create(folder: Path) -> None:
    """Creates an empty database."""
    with new_file(folder / DATABASE) as partial:
        schema = resources.files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
        with contextlib.closing(sqlite3.connect(partial)) as connection, connection:
            connection.executescript(f"PRAGMA journal_mode = OFF; {schema}")
            connection.execute("INSERT INTO organiser (token) VALUES (?)", [new_token()])


@contextlib.contextmanager
def new_file(file: Path) -> Iterator[Path]:
    """As `atomic_path`. Only its owner can read the file, since a database holds the tokens."""
    with files.atomic_path(file) as partial, reporting_full_disk(file):
        partial.touch(mode=0o600)
        yield partial


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """Yields a connection that sees one moment's state, and never blocks the writer.

    Version 1 is upgraded in memory, so that reading a collection never changes it.
    """
    with reporting_damage(folder / DATABASE), contextlib.ExitStack() as stack:
        connection = stack.enter_context(contextlib.closing(connect(folder / DATABASE)))
        _check_version(connection)
        if migrations.is_outdated(connection):
            connection = stack.enter_context(in_memory(connection))
            migrations.upgrade(connection)
        connection.execute("BEGIN")
        yield connection


@contextlib.contextmanager
def in_memory(connection: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """Yields a copy of one moment's state."""
    with contextlib.closing(sqlite3.connect(":memory:")) as copy:
        copy.row_factory = sqlite3.Row
        connection.backup(copy)
        yield copy


def read(folder: Path, query: str) -> list[Any]:
    """Returns a query's rows."""
    with reading(folder) as connection:
        return connection.execute(query).fetchall()


def table(connection: sqlite3.Connection, query: str) -> pd.DataFrame:
    """Returns a query's rows, with their values as Python's objects."""
    rows = connection.execute(query)
    return pd.DataFrame(map(tuple, rows), columns=[c[0] for c in rows.description], dtype=object)


def stored_items(connection: sqlite3.Connection) -> pd.DataFrame:
    """Returns the table of items. Its index is their numbers, which run from 0."""
    return table(connection, f"SELECT {', '.join(_OF_AN_ITEM)} FROM items ORDER BY position")


def store_items(connection: sqlite3.Connection, stored: pd.DataFrame) -> None:
    """Adds or updates these rows of `stored_items`."""
    updates = ", ".join(f"{name} = excluded.{name}" for name in _OF_AN_ITEM)
    connection.executemany(
        f"INSERT INTO items (position, {', '.join(_OF_AN_ITEM)}) "
        f"VALUES (?{', ?' * len(_OF_AN_ITEM)}) ON CONFLICT (position) DO UPDATE SET {updates}",
        stored[_OF_AN_ITEM].itertuples(name=None),
    )


class Database:
    """The server's one connection for writing, which its threads take in turn."""

    def __init__(self, folder: Path) -> None:
        # SQLite would make the threads poll for their turn, which is far slower than this lock.
        self._lock = threading.RLock()
        self._file, self._log = (folder / DATABASE).absolute(), (folder / LOG).absolute()
        with reporting_damage(folder / DATABASE):
            self._connection = connect(folder / DATABASE)
            check(self._connection)
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "PRAGMA foreign_keys = ON;"
            )
            migrations.upgrade(self._connection)
            _check_version(self._connection)  # Reading creates the log.
        self._identities, self._stamp = self._identify(), contents.stamp(self._file)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Yields the connection. When the block ends, all of its changes are on disk, or none.

        It raises `InputError` unless the file is in its place, both before and after.
        """
        with self._lock:
            self.check_in_place()
            try:
                with reporting_full_disk(self._file), self._connection:
                    yield self._connection
            finally:
                self._stamp = contents.stamp(self._file)  # A commit may have merged the log.
            self.check_in_place()

    def check_in_place(self) -> None:
        """Raises `InputError` if the file has been removed, replaced or written over."""
        with self._lock:
            if self._identify() != self._identities or self._is_written_over():
                raise InputError(
                    f"{self._file} was removed or replaced while the server ran, so no answer can "
                    "be saved. With the server stopped, put the folder back or --restore a backup, "
                    "and then start it again."
                )

    def close(self) -> None:
        """Closes the database, merging its write-ahead log so that it is a single file.

        It can then be copied, or read from a read-only disk.
        """
        with self._lock, contextlib.closing(self._connection):
            if self._identify()[0] == self._identities[0] and self._is_written_over():
                # Closing would merge the log into what was copied in, unless that is a new file.
                with files.atomic_path(self._file) as partial:
                    shutil.copy(self._file, partial)
            self.check_in_place()
            with contextlib.suppress(sqlite3.OperationalError):  # Fails if somebody is reading.
                self._connection.executescript(
                    "PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE"
                )

    def _is_written_over(self) -> bool:
        return contents.stamp(self._file) != self._stamp

    def _identify(self) -> list[tuple[int, int] | None]:
        """Returns the system's numbers for the file and its log. An open file's are not reused."""
        found = [path.stat() if path.exists() else None for path in (self._file, self._log)]
        return [status and (status.st_dev, status.st_ino) for status in found]


def connect(file: Path) -> sqlite3.Connection:
    address = f"{file.resolve().as_uri()}?mode=rw"  # `rw` never creates a file.
    connection = sqlite3.connect(address, uri=True, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    return connection


def check(connection: sqlite3.Connection) -> None:
    """Raises `sqlite3.DatabaseError` unless this is a whole, sound database of a collection."""
    _check_version(connection)
    if (fault := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(fault)
    if connection.execute("PRAGMA foreign_key_check").fetchone():
        raise sqlite3.DatabaseError("a task refers to a judge or an item that is not there")


@contextlib.contextmanager
def reporting_full_disk(file: Path) -> Iterator[None]:
    """Raises `OSError` for a write that failed, so that it never passes for damage."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if getattr(error, "sqlite_errorname", None) not in _FAILED_WRITES:
            raise
        raise OSError(errno.ENOSPC, f"No room on the disk ({error})", str(file)) from error


@contextlib.contextmanager
def reporting_damage(file: Path) -> Iterator[None]:
    try:
        with reporting_full_disk(file):
            yield
    except sqlite3.DatabaseError as error:
        raise InputError(f"{file} cannot be read: {error}.") from error


def _check_version(connection: sqlite3.Connection) -> None:
    """Refuses a database that is empty, another program's, or from a later release."""
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        raise sqlite3.DatabaseError(f"it has version {version}. Upgrade confdiff-jax")
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'organiser'").fetchone():
        raise sqlite3.DatabaseError("it holds no collection. If you have a backup, use --restore")
