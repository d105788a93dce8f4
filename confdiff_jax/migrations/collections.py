"""What earlier releases stored in a collection's settings, its database and its backups."""

import hashlib
import json
from importlib import resources
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis import contents
from confdiff_jax.analysis.tables import Items, pictures

DIFFERS = (
    "differs from the items that were judged, and the release that started this collection kept no "
    "record of which ones differ. Put the old file back, or say on the organiser's page which are "
    "the same items"
)


def upgraded_settings(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Version 1 stored no purpose. If it has fitted a model, that was a classifier."""
    is_classifier = settings.get("ranks") is None and (folder / "model").exists()
    return settings | {"ranks": False} if is_classifier else settings


def is_outdated(db: Connection) -> bool:
    return db.execute("PRAGMA user_version").fetchone()[0] < 2


def upgrade(db: Connection) -> None:
    """Gives a database today's tables. The items of version 1 are left with no `content`."""
    if is_outdated(db):
        script = resources.files(__package__) / "collection-1-to-2.sql"
        db.executescript(script.read_text(encoding="utf-8"))


def version_1_fingerprint(path: Path, items: Items) -> str:
    """Returns the one hash by which version 1 knew that all its items were as they had been."""
    if path.is_dir():
        assert items.ids is not None
        digest = hashlib.sha256(json.dumps(items.ids.tolist()).encode())
    else:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    for name in pictures.picture_columns(items.features):
        digest.update(bytes.fromhex("".join(filter(None, contents.spelled(items.features[name])))))
    return digest.hexdigest()


def upgraded_items(
    stored: pd.DataFrame, items: Items, hashes: list[str | None], has_fingerprint: bool
) -> pd.DataFrame:
    """Gives the items of version 1 their `content`, if their file still `has_fingerprint`.

    If it has not, any of them may have changed, so they are left with none.
    """
    is_old, ids = stored.content.isna(), None if items.ids is None else items.ids.tolist()
    if is_old.any() and has_fingerprint:  # Then each one's number is still its row.
        known = {"content": hashes, "has_id": int(bool(ids)), "id": ids if is_old.all() else None}
        stored = stored.copy()
        stored.update(pd.DataFrame(known, dtype=object).reindex(stored.index[is_old]))
    elif is_old.any() and is_old.all() and (not ids or are_shifted_row_numbers(stored.id, ids)):
        raise InputError(
            f"{items.source} has changed since an earlier release started this "
            "collection, which knew its items only by their rows. Put the old file back and "
            "start the server once. After that, it may change."
        )
    return stored


def are_shifted_row_numbers(stored: pd.Series, ids: list[str]) -> bool:
    """Returns whether stored ids are a spreadsheet's row numbers, and `ids` count from below them.

    The first item is in row 2, so matching those with ids from 1 would move every answer by one.
    """
    return bool(stored.str.fullmatch(r"\d+").all()) and (
        (first := min(map(int, stored))) > 0 and str(first - 1) in ids and str(first) == stored[0]
    )


def upgraded_assessment(saved: dict[str, Any]) -> dict[str, Any]:
    """Returns the figures of a refit as they are stored today."""
    if "found" in saved:
        return saved
    figures = ("labels", "learned", "agreement", "judge_agreement", "accuracy", "positives")
    found = {"purpose": "classifier", "answers": saved["pairs"], "items": 0}
    kept = {name: saved[name] for name in ("is_saved", "agreements", "flags", "pairs")}
    return kept | {"found": found | {name: saved[name] for name in figures}, "is_outdated": True}


def upgrade_backup(db: Connection) -> bool:
    """Returns whether the backup has version 1, which kept the settings and no other file."""
    if is_old := db.execute("SELECT 1 FROM sqlite_master WHERE name = 'record'").fetchone():
        db.executescript(
            "CREATE TABLE files AS SELECT 'collection.json' AS name, CAST(content AS BLOB) AS "
            "content FROM record; DROP TABLE record;"
        )
    return bool(is_old)
