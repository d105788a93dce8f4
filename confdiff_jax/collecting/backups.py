"""Backups: one SQLite file with everything but the items, and putting one back safely."""

import contextlib
import shutil
import sqlite3
import tempfile
import time
from pathlib import Path

from confdiff_jax import files
from confdiff_jax.collecting import database, links
from confdiff_jax.collecting.collection import DATABASE, RECORD, Collection, claimed, is_collection
from confdiff_jax.errors import InputError
from confdiff_jax.progress import notice

_LOG, _LOG_INDEX = f"{DATABASE}-wal", f"{DATABASE}-shm"
_USES_A_LOG = 18, 2  # The offset of a byte in an SQLite file's header, and its value if so.


def back_up(folder: Path, file: Path) -> int:
    """Writes a consistent copy, even while a server runs. Returns how many answers it has."""
    Collection.read(folder)
    if file.exists():
        raise InputError(f"{file} exists. Choose a new name, so that no backup is lost.")
    guard(folder)
    return _copy(folder / DATABASE, file, (folder / RECORD).read_text(encoding="utf-8"))


def restore(folder: Path, file: Path) -> int:
    """Puts a backup in place, and keeps what was there. Returns how many answers the backup has."""
    with database.reporting_damage(file), contextlib.closing(database.connect(file)) as backup:
        database.check(backup)
        token, record = links.organiser_token(backup), None
        if backup.execute("SELECT 1 FROM sqlite_master WHERE name = 'record'").fetchone():
            record = backup.execute("SELECT content FROM record").fetchone()[0]
    if file.resolve() == (folder / DATABASE).resolve():
        raise InputError(f"{file} is the collection's own database, and not a backup.")
    if record is None and not is_collection(folder):
        raise InputError(f"{file} has only the answers, so {folder} needs its own {RECORD}.")
    with claimed(folder):
        if not is_collection(folder):
            files.write_text(folder / RECORD, str(record))
        set_aside_foreign_log(folder)
        _keep_what_is_there(folder, token)
        return _copy(file, folder / DATABASE, None)


def guard(folder: Path) -> None:
    """Sets a foreign log aside before the database is read, unless a server is at work on it."""
    if (folder / _LOG).exists():
        with contextlib.suppress(InputError, OSError), claimed(folder, seconds_to_wait=0):
            set_aside_foreign_log(folder)


def set_aside_foreign_log(folder: Path) -> None:
    """A killed server leaves a log, which SQLite would replay into a file put in its place."""
    log, file = folder / _LOG, folder / DATABASE
    if not (log.exists() and log.stat().st_size and file.exists()):
        return
    offset, value = _USES_A_LOG
    with file.open("rb") as opened:
        uses_a_log = opened.read(offset + 1)[offset:] == bytes([value])
    if uses_a_log and (_is_sound(file, log) or not _is_sound(file)):
        return
    kept = log.replace(_dated(folder, "log"))
    (folder / _LOG_INDEX).unlink(missing_ok=True)
    notice(f"{file} was replaced, so the old one's log was set aside as {kept.name}.")


def _keep_what_is_there(folder: Path, token: str) -> None:
    """Moves the database aside, with its log merged in. It refuses another collection's backup."""
    if not (file := folder / DATABASE).exists():
        (folder / _LOG).unlink(missing_ok=True)
        return
    kept = _dated(folder, "sqlite")
    with (
        contextlib.suppress(sqlite3.DatabaseError),
        contextlib.closing(database.connect(file)) as db,
    ):
        if links.organiser_token(db) != token:
            raise InputError(
                f"That is a backup of another collection than {folder}. Choose a new --out."
            )
        db.execute("PRAGMA journal_mode = DELETE")
    shutil.copy(file, kept)
    if (folder / _LOG).exists():
        (folder / _LOG).replace(f"{kept}-wal")
    (folder / _LOG_INDEX).unlink(missing_ok=True)
    notice(f"What was there is kept as {kept}.")


def _copy(source: Path, target: Path, record: str | None) -> int:
    with files.atomic_path(target) as partial, database.reporting_damage(source):
        partial.touch(mode=0o600)
        with (
            contextlib.closing(database.connect(source)) as original,
            contextlib.closing(sqlite3.connect(partial)) as copy,
        ):
            original.backup(copy)
            copy.executescript("PRAGMA journal_mode = DELETE; DROP TABLE IF EXISTS record;")
            if record is not None:
                with copy:
                    copy.execute("CREATE TABLE record AS SELECT ? AS content", [record])
            return copy.execute("SELECT count(answer) FROM tasks").fetchone()[0]


def _is_sound(*parts: Path) -> bool:
    """Checks a database, with or without its log, on a copy, since opening it may change it."""
    with tempfile.TemporaryDirectory() as scratch:
        for part in parts:
            shutil.copy(part, scratch)
        try:
            with contextlib.closing(database.connect(Path(scratch, DATABASE))) as connection:
                database.check(connection)
        except sqlite3.DatabaseError:
            return False
    return True


def _dated(folder: Path, suffix: str) -> Path:
    stem, count = f"replaced-{time.strftime('%Y%m%d-%H%M%S')}", 1
    while (path := folder / f"{stem}-{count}.{suffix}").exists():
        count += 1
    return path
