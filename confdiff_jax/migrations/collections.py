"""What earlier releases stored in a collection's database, and in its backups."""

import hashlib
import json
from importlib import resources
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from confdiff_jax.showing import contents
from confdiff_jax.tables import Items, pictures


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


def upgraded_assessment(saved: dict[str, Any]) -> dict[str, Any]:
    """Returns the figures of a refit as they are stored today."""
    if "found" in saved:
        return saved
    figures = ("labels", "learned", "agreement", "judge_agreement", "accuracy", "positives")
    found = {"purpose": "classifier", "answers": saved["pairs"], "items": 0}
    kept = {name: saved[name] for name in ("is_saved", "agreements", "flags", "pairs")}
    return kept | {"found": found | {name: saved[name] for name in figures}, "is_outdated": True}


def upgrade_backup(db: Connection) -> bool:
    """Returns whether the backup is of 0.3.0, which kept the settings and no other file."""
    if is_old := db.execute("SELECT 1 FROM sqlite_master WHERE name = 'record'").fetchone():
        db.executescript(
            "CREATE TABLE files AS SELECT 'collection.json' AS name, CAST(content AS BLOB) AS "
            "content FROM record; DROP TABLE record;"
        )
    return bool(is_old)
