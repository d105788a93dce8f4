"""Sorting columns by how a person meets them: as pictures, recordings, texts or short values."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.analysis.tables import cells, media, pictures
from confdiff_jax.analysis.tables.columns import Column
from confdiff_jax.analysis.tables.table import Table

_LONGEST_VALUE = 60  # A column with a longer cell is a text.
_STRONG = ("L", "R", "AL")
_VECTOR = r"^\[[-+.,\deE\s]{60,}\]$"


class Appearance(NamedTuple):
    """The columns of each sort. Lists of numbers are in none, since nobody can read them."""

    pictures: list[Column]
    media: list[Column]
    texts: list[Column]
    values: list[Column]

    @classmethod
    def of(cls, table: Table, names: Sequence[str]) -> Self:
        columns = [table[name] for name in names]
        seen = [column for column in columns if pictures.holds_pictures(column)]
        played = [column for column in columns if media.holds_media(column)]
        readable = [c for c in columns if c not in seen + played and not _holds_vectors(c)]
        texts = [column for column in readable if len(readable) == 1 or _holds_texts(column)]
        return cls(seen, played, texts, [column for column in readable if column not in texts])


def direction(text: str) -> str:
    """Returns "rtl" or "ltr", by most of the words. A browser would go by the first letter.

    >>> direction("@ann iPhone أفضل من Galaxy"), direction("Say سلام to them")
    ('rtl', 'ltr')
    """
    if text.isascii():
        return "ltr"
    firsts = [
        next((kind for kind in map(unicodedata.bidirectional, word) if kind in _STRONG), None)
        for word in text[:2_000].split()
        if not word.startswith(("@", "http"))
    ]
    right_to_left = firsts.count("R") + firsts.count("AL")
    # Right-to-left text borrows Latin words far more often than the reverse.
    return "rtl" if 2 * right_to_left > firsts.count("L") else "ltr"


def _holds_vectors(column: Column) -> bool:
    values = column.values
    if cells.is_list(values.type):
        return pa.types.is_floating(values.type.value_type)
    return cells.is_text(values.type) and pc.all(pc.match_substring_regex(values, _VECTOR)).as_py()


def _holds_texts(column: Column) -> bool:
    if not cells.is_text(column.values.type):
        return False
    return (pc.max(pc.utf8_length(column.values)).as_py() or 0) > _LONGEST_VALUE
