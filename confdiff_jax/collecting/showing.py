"""Items as a judge sees them: pictures and texts on cards, and short values in a table."""

import io
from typing import NamedTuple

from confdiff_jax.tables import Column, Table, cells, pictures
from confdiff_jax.tables.appearance import Appearance

CARD_PIXELS, ENLARGED_PIXELS = 1024, 3072

_LARGEST_LOSSLESS = 512


class Card(NamedTuple):
    """One item's pictures and texts, each by the name of its column."""

    pictures: list[str]
    texts: dict[str, str]


class Row(NamedTuple):
    """A row of the table that compares the items: a column's name, and each item's value."""

    name: str
    values: list[str]

    @property
    def differs(self) -> bool:
        return len(set(self.values)) > 1


class Display:
    """Divides the columns into pictures, texts and short values, and formats them for any item.

    It is given only the columns that judges may see, so no id or file name can reach a page.
    """

    def __init__(self, features: Table) -> None:
        self._pictures, self._texts, self._values = Appearance.of(features, features.columns)

    @property
    def columns(self) -> list[str]:
        """The columns that judges see: every one except lists of numbers."""
        return [column.name for column in (*self._pictures, *self._texts, *self._values)]

    @property
    def picture_count(self) -> int:
        """How many pictures each item has."""
        return len(self._pictures)

    def card(self, item: int) -> Card:
        texts = {column.name: _cell(column, item) for column in self._texts}
        return Card([column.name for column in self._pictures], texts)

    def rows(self, items: list[int]) -> list[Row]:
        return [Row(c.name, [_cell(c, item) for item in items]) for c in self._values]

    def picture(self, item: int, number: int, pixels: int) -> tuple[bytes, str]:
        """Returns a picture as PNG or JPEG bytes with no metadata, and its media type."""
        picture = pictures.open_picture(self._pictures[number], item, least_side=pixels)
        picture.thumbnail((pixels, pixels))
        kind, file = "png" if max(picture.size) <= _LARGEST_LOSSLESS else "jpeg", io.BytesIO()
        picture.save(file, kind, quality=90)
        return file.getvalue(), f"image/{kind}"


def _cell(column: Column, item: int) -> str:
    value = column.values[item].as_py()
    if isinstance(value, float) and value == value:
        return f"{value:.6g}" if abs(value) < 1e4 else f"{value:.2f}".removesuffix(".00")
    return cells.spell(value) or ""
