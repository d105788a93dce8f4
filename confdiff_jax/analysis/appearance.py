"""Sorting columns by how a person meets them: as pictures, recordings, texts or short values."""

import unicodedata
from typing import NamedTuple, Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.analysis.tables import cells, media, pictures

_LONGEST_VALUE = 60  # A column with a longer cell is a text.
_STRONG = ("L", "R", "AL")
_VECTOR = r"^\[[-+.,\deE\s]{60,}\]$"


class Appearance(NamedTuple):
    """The columns of each sort. Lists of numbers are in none, since nobody can read them."""

    pictures: list[pd.Series]
    media: list[pd.Series]
    texts: list[pd.Series]
    values: list[pd.Series]

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        seen = pictures.picture_columns(table)
        played = [name for name in table if media.holds_media(table[name])]
        readable = [n for n in table if n not in seen + played and not _holds_vectors(table[n])]
        texts = [name for name in readable if len(readable) == 1 or _holds_texts(table[name])]
        values = [name for name in readable if name not in texts]
        return cls(*([table[name] for name in names] for names in (seen, played, texts, values)))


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


def _holds_vectors(column: pd.Series) -> bool:
    values = cells.arrow(column)
    if cells.is_list(values.type):
        return pa.types.is_floating(values.type.value_type)
    return cells.is_text(values.type) and pc.all(pc.match_substring_regex(values, _VECTOR)).as_py()


def _holds_texts(column: pd.Series) -> bool:
    if not cells.is_text((values := cells.arrow(column)).type):
        return False
    return (pc.max(pc.utf8_length(values)).as_py() or 0) > _LONGEST_VALUE
