"""Backups, and putting one back safely.

A backup is a copy of the database with two more tables. `files` holds the settings and any model's
answers, and `backup` the version of this format. What a fit can write again is left out.
"""

import contextlib
import json
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.analysis.tables.columns import listed
from confdiff_jax.collecting import collection, crowd, database, links
from confdiff_jax.collecting.collection import DATABASE, LOG, LOG_INDEX, RECORD, Collection
from confdiff_jax.migrations import collections as migrations

_USES_A_LOG = 18, 2  # The offset of a byte in an SQLite file's header, and its value if so.
_VERSION = 2
_ADD_TABLES = (
    "CREATE TABLE IF NOT EXISTS backup (version INTEGER);"
    "CREATE TABLE IF NOT EXISTS files (name TEXT, content BLOB);"
)
_DROP_TABLES = "DROP TABLE IF EXISTS backup; DROP TABLE IF EXISTS files;"


def back_up(folder: Path, file: Path) -> int:
    """Writes a consistent copy, even while a server runs. Returns how many answers it has."""
    Collection.read(folder)
    if file.exists():
        raise InputError(f"{file} exists. Choose a new name, so that no backup is lost.")
    guard(folder)
    with _copy_of(folder / DATABASE) as copy, database.new_file(file) as partial:
        copy.executescript(f"{_DROP_TABLES} {_ADD_TABLES} INSERT INTO backup VALUES ({_VERSION})")
        for path in [folder / RECORD, *collection.model_answers_in(folder)]:
            name = path.relative_to(folder).as_posix()
            copy.execute("INSERT INTO files VALUES (?, ?)", [name, path.read_bytes()])
        return _save(copy, partial)


def restore(folder: Path, file: Path) -> int:
    """Puts a backup in place, and keeps what was there. Returns how many answers the backup has."""
    if file.resolve() == (folder / DATABASE).resolve():
        raise InputError(f"{file} is the collection's own database, and not a backup.")
    with _copy_of(file) as backup:
        database.check(backup)
        lacks_models = migrations.upgrade_backup(backup)
        backup.executescript(_ADD_TABLES)  # A database that a restore set aside has neither.
        if backup.execute("SELECT 1 FROM backup WHERE version > ?", [_VERSION]).fetchone():
            raise files.NewerFormatError(f"{file} is from a later release. Upgrade confdiff-jax.")
        kept = dict(backup.execute("SELECT name, content FROM files").fetchall())
        backup.executescript(_DROP_TABLES)
        if (record := kept.pop(RECORD, None)) is None and not collection.is_collection(folder):
            raise InputError(f"{file} has only the answers, so {folder} needs its own {RECORD}.")
        with collection.claimed(folder):
            if record and not collection.is_collection(folder):
                files.write_text(folder / RECORD, record.decode())
            # The question tells the two apart even where the folder's database is lost.
            if record and json.loads(record)["question"] != Collection.read(folder).question:
                _refuse_as_foreign(folder)
            set_aside_foreign_log(folder)
            before = _links_before(folder, links.organiser_token(backup))
            for name, content in kept.items():
                collection.keep_model_answers(folder, name, content)
            with database.new_file(folder / DATABASE) as partial:
                count = _save(backup, partial)  # First, so that a full disk changes nothing.
                _keep_what_is_there(folder)
        _tell_of_links(before, _open_links(backup))
    if lacks_models and not collection.model_answers_in(folder):
        notice("A backup of that release has no model's answers. Add any again, with --with.")
    return count


def guard(folder: Path) -> None:
    """Sets a foreign log aside before the database is read, unless a server is at work on it."""
    if (folder / LOG).exists():
        with contextlib.suppress(InputError, OSError), collection.claimed(folder, patience=0):
            set_aside_foreign_log(folder)


def set_aside_foreign_log(folder: Path) -> None:
    """A killed server leaves a log, which SQLite would replay into a file put in its place."""
    log, file = folder / LOG, folder / DATABASE
    if not (log.exists() and log.stat().st_size and file.exists()):
        return
    offset, value = _USES_A_LOG
    with file.open("rb") as opened:
        uses_a_log = opened.read(offset + 1)[offset:] == bytes([value])
    if uses_a_log and (_is_sound(file, log) or not _is_sound(file)):
        return
    kept = log.replace(_dated(folder, "log"))
    (folder / LOG_INDEX).unlink(missing_ok=True)
    notice(f"{file} was replaced, so the old one's log was set aside as {kept.name}.")


def _links_before(folder: Path, token: str) -> dict[str, str] | None:
    """Returns the open links of the folder's database, if it can be read, and merges its log.

    It refuses another collection's backup.
    """
    open_links = None
    with (
        contextlib.suppress(sqlite3.DatabaseError),
        database.reporting_full_disk(folder / DATABASE),
        contextlib.closing(database.connect(folder / DATABASE)) as db,
    ):
        if links.organiser_token(db) != token:
            _refuse_as_foreign(folder)
        open_links = _open_links(db)
        db.execute("PRAGMA journal_mode = DELETE")
    return open_links


def _keep_what_is_there(folder: Path) -> None:
    """Sets the database and its log aside, with what was fitted to those answers."""
    file, kept = folder / DATABASE, _dated(folder, "sqlite")
    if file.exists():
        with database.new_file(kept) as partial:
            partial.write_bytes(file.read_bytes())
        notice(f"What was there, with any later answers, is kept as {kept}.")
    if (folder / LOG).exists():
        (folder / LOG).replace(f"{kept}-wal")
    (folder / LOG_INDEX).unlink(missing_ok=True)
    for path in filter(Path.exists, map(folder.joinpath, collection.Fitted)):
        path.rename(folder / f"{kept.stem}-{path.name}")


def _refuse_as_foreign(folder: Path) -> NoReturn:
    raise InputError(f"That is a backup of another collection than {folder}. Choose a new --out.")


def _open_links(db: sqlite3.Connection) -> dict[str, str]:
    """Returns the name of each link that lets somebody in, by its token."""
    with database.in_memory(db) as copy:
        migrations.upgrade(copy)
        found = {judge.token: judge.name for judge in links.judges(copy) if judge.token}
        link = crowd.OpenLink.read(copy)
    return found | ({link.token: links.OPEN_LINK} if link.token and link.is_open else {})


def _tell_of_links(before: dict[str, str] | None, after: dict[str, str]) -> None:
    news = {"These links work again, even any that you had closed since": list(after.values())}
    if before is not None:
        news = {
            "These closed links work again": [after[t] for t in after if t not in before],
            "These links are closed now": [before[t] for t in before if t not in after],
        }
    for text, names in news.items():
        if names:
            notice(f"{text}: {listed(names, len(names))}. The organiser's page can change that.")


@contextlib.contextmanager
def _copy_of(file: Path) -> Iterator[sqlite3.Connection]:
    with (
        database.reporting_damage(file),
        contextlib.closing(database.connect(file)) as original,
        database.in_memory(original) as copy,
    ):
        yield copy


def _save(db: sqlite3.Connection, empty_file: Path) -> int:
    """Writes a database as a single file, and returns how many answers it has."""
    db.commit()
    db.execute("VACUUM INTO ?", [str(empty_file)])
    return db.execute("SELECT count(answer) FROM tasks").fetchone()[0]


def _is_sound(*parts: Path) -> bool:
    """Checks a database, with or without its log, on a copy, since opening it may change it."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, DATABASE)
        for part in parts:
            shutil.copy(part, scratch)
        try:
            with (
                database.reporting_full_disk(copy),
                contextlib.closing(database.connect(copy)) as db,
            ):
                database.check(db)
        except sqlite3.DatabaseError:
            return False
    return True


def _dated(folder: Path, suffix: str) -> Path:
    stem, count = f"replaced-{time.strftime('%Y%m%d-%H%M%S')}", 1
    while (path := folder / f"{stem}-{count}.{suffix}").exists():
        count += 1
    return path
