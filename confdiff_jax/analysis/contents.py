"""Hashes of what judges see, by which an item is recognised and a change to it is noticed.

Collections store them, so the recipe must never change. It goes by values and not by how a file
spells them, so that saving the file with another program, or in another format, changes nothing.
"""

import functools
import hashlib
import json
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.analysis.tables import Items, cells, frames, media, pictures

_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,11})([.,]\d+)?([eE][+-]?\d+)?")


def of_items(items: Items, names: list[str]) -> list[str | None]:
    """Returns a hash of each item's cells in these columns, or None if it lacks one or its file."""
    table = items.features
    found = (frames.match(table, name) for name in names)
    columns = [spelled(table[name]) if name else [None] * len(table) for name in found]
    rows = zip(*columns, strict=True) if columns else [()] * len(table)
    return [None if None in row else short_hash("\0".join(row)) for row in rows]


def spelled(column: pd.Series) -> list[str | None]:
    """Returns one spelling for each cell. For a picture or a recording, it is the file's hash."""
    if cells.is_binary((values := cells.arrow(column)).type):
        return [value and hashlib.sha256(value).hexdigest() for value in values.to_pylist()]
    if names_files(column):
        return [_file_hash(pictures.path_of(column, row)) for row in range(len(column))]
    if cells.is_list(values.type):
        return [" ".join(map(_spelling, value or ())) for value in values.to_pylist()]
    return [_spelling(value) for value in values.to_pylist()]


def names_files(column: pd.Series) -> bool:
    return cells.is_text(cells.arrow(column).type) and (
        pictures.holds_pictures(column) or media.holds_media(column)
    )


def names_lost_files(column: pd.Series) -> bool:
    """Returns whether a column has the paths of pictures or recordings, of which none exists."""
    file_name = f"({pictures.FILE_NAME})|({media.FILE_NAME})"
    return pictures.names_pictures(column, file_name) and not names_files(column)


def short_hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def stamp(path: Path) -> tuple[int, int] | None:
    """Returns what changes whenever a file does, or None if it is missing."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def as_json(items: Items, names: list[str], rows: np.ndarray) -> list[str]:
    """Returns these rows' cells, so that the answers about an item with no id outlive its row."""

    def plain(values: pa.Array) -> list:
        if cells.is_binary(values.type):
            return [None] * len(values)
        is_plain = cells.is_number(values.type) or pa.types.is_boolean(values.type)
        return (values if is_plain else cells.as_text(values)).to_pylist()

    columns = [plain(cells.arrow(items.features[name].iloc[rows])) for name in names]
    return [json.dumps(row) for row in zip(*columns, strict=True)]


def _spelling(value: object) -> str:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value.replace(",", "."))
    if isinstance(value, float):
        return f"{value:z.12g}" if value == value else ""
    text = (cells.spell(value) or "").replace("\r\n", "\n")
    return text.lower() if text.lower() in cells.TRUTHS else unicodedata.normalize("NFC", text)


def _file_hash(path: Path) -> str | None:
    return _hash_when(path, found) if (found := stamp(path)) else None


@functools.lru_cache(maxsize=1_000_000)
def _hash_when(path: Path, _stamp: tuple[int, int]) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
