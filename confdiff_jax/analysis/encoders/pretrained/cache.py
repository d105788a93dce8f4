"""A cache of encoded vectors: an SQLite file for each revision of a model.

Each batch is one transaction, so a killed run loses at most one batch, and runs can share the file.
The cache only saves time, so nothing fails for want of it.
"""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from confdiff_jax._support import files

_FORMAT = 1  # Increase it if the same input and model would now give a different vector.
_SECONDS_TO_WAIT = 60

Encoded = tuple[np.ndarray, np.ndarray]
"""A model's `(cells, layers, width)` vectors, and whether it read only the start of each cell."""


class Entry(NamedTuple):
    """The digest of a text or a picture, its vector, and whether the text was cut short."""

    digest: bytes
    vector: np.ndarray
    was_cut: bool


def path_of(revision: str, layers: Iterable[int]) -> Path:
    """Returns the cache of these layers of the model with this revision, wherever its files lie."""
    key = " ".join(map(str, (_FORMAT, revision, *layers)))
    name = hashlib.sha256(key.encode()).hexdigest()[:32]
    return files.cache_dir().absolute() / "features" / f"{name}.sqlite"


def read(path: Path, digests: Iterable[bytes]) -> Iterator[Entry]:
    """Yields the entries that the cache has. It neither makes nor changes a file."""
    query = "SELECT vector, was_cut FROM features WHERE digest = ?"
    with contextlib.suppress(sqlite3.Error), _connected(path, "ro") as database:
        for digest in digests:
            for vector, was_cut in database.execute(query, (digest,)).fetchall():
                yield Entry(digest, np.frombuffer(vector, "<f4"), bool(was_cut))


def write(path: Path, entries: Iterable[Entry]) -> bool:
    """Adds the entries, and returns whether it could."""
    rows = (
        (digest, vector.astype("<f4").tobytes(), was_cut) for digest, vector, was_cut in entries
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _connected(path, "rwc") as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS features (digest BLOB PRIMARY KEY, vector, was_cut)"
            )
            database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?)", rows)
    except (sqlite3.Error, OSError):
        return False
    return True


def _connected(path: Path, mode: str) -> contextlib.closing[sqlite3.Connection]:
    address = f"{path.as_uri()}?mode={mode}"
    return contextlib.closing(sqlite3.connect(address, uri=True, timeout=_SECONDS_TO_WAIT))
