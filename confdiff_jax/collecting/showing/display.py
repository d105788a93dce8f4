"""Items as a judge sees them: pictures, recordings and texts on cards, and values in a table."""

import dataclasses
import io
import re
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.tables import Items, cells, frames, pictures
from confdiff_jax.analysis.tables.distinct import is_constant_within

CARD_PIXELS, ENLARGED_PIXELS = 1024, 3072

_LARGEST_LOSSLESS = 512
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class Card(NamedTuple):
    """One item's texts by the names of their columns, and its columns of pictures and recordings.

    Each of those has its number among the columns of its sort.
    """

    pictures: dict[str, int]
    media: dict[str, int]
    texts: dict[str, str]

    @property
    def is_empty(self) -> bool:
        return not any(self)


class Row(NamedTuple):
    """A row of the table that compares the items: a column's name, and each item's value."""

    name: str
    values: list[str]
    are_numbers: bool

    @property
    def differs(self) -> bool:
        return len(set(self.values)) > 1

    @property
    def aligned(self) -> list[str]:
        """The values, with numbers to the same decimal place, and long ones in groups of three.

        The groups are parted by a narrow space, which no reader takes for a decimal mark.
        """
        if not self.are_numbers:
            return self.values
        numbers = {text: Decimal(text) for text in self.values if _PLAIN_NUMBER.fullmatch(text)}
        places = max((len(text.partition(".")[2]) for text in numbers), default=0)
        grouping = "," if any(abs(number) >= 10_000 for number in numbers.values()) else ""
        spelled = {text: f"{number:{grouping}.{places}f}" for text, number in numbers.items()}
        return [spelled.get(text, text).replace(",", "\u202f") for text in self.values]


@dataclasses.dataclass(frozen=True)
class Display:
    """Formats the item in any row. It has only the columns that judges may see.

    Attributes:
        shared: the columns that are the same throughout each group, and are shown once.
    """

    looks: Appearance = Appearance([], [], [], [])  # noqa: RUF009 (it is never changed)
    shared: frozenset[str] = frozenset()

    @classmethod
    def of(cls, items: Items, groups: list[str] | None = None) -> Self:
        """Items that have nothing readable but their ids are shown as those."""
        table = items.features
        if not any(Appearance.of(table)) and items.ids is not None:
            table = frames.assembled({items.ids.name: items.ids}, len(table), items.source)
        looks, shared = Appearance.of(table), set()
        if groups is not None:
            codes = np.unique(groups, return_inverse=True)[1]
            shared = {name for name in table if is_constant_within(codes, table[name])}
            own = [column for column in looks.texts + looks.values if column.name not in shared]
            if len(own) == 1:  # A lone answer belongs on a card, however short it is.
                texts = [c for c in looks.texts if c.name in shared] + own
                values = [c for c in looks.values if c.name in shared]
                looks = looks._replace(texts=texts, values=values)
        return cls(looks, frozenset(shared))

    @property
    def columns(self) -> list[str]:
        """The columns that judges see: every one except lists of numbers."""
        return [column.name for sort in self.looks for column in sort]

    def card(self, row: int, *, shared: bool = False) -> Card:
        """Returns what is the item's own, or else what it shares with its group."""
        looks = self.looks

        def wanted(columns: list[pd.Series]) -> dict[str, int]:
            return {c.name: n for n, c in enumerate(columns) if (c.name in self.shared) == shared}

        readable = looks.texts + looks.values * shared
        texts = {name: _cells(readable[n], [row])[0] for name, n in wanted(readable).items()}
        return Card(wanted(looks.pictures), wanted(looks.media), texts)

    def rows(self, rows: list[int]) -> list[Row]:
        own = [column for column in self.looks.values if column.name not in self.shared]
        return [Row(c.name, _cells(c, rows), cells.is_number(cells.arrow(c).type)) for c in own]

    def picture(self, row: int, number: int, pixels: int) -> tuple[bytes, str]:
        """Returns a picture as PNG or JPEG bytes with no metadata, and its media type."""
        column = self.looks.pictures[number]
        picture = pictures.open_picture(column, row, least_side=pixels, for_people=True)
        picture.thumbnail((pixels, pixels))
        kind, file = "png" if max(picture.size) <= _LARGEST_LOSSLESS else "jpeg", io.BytesIO()
        picture.save(file, kind, quality=90)
        return file.getvalue(), f"image/{kind}"

    def recording(self, row: int, number: int) -> Path:
        return pictures.path_of(self.looks.media[number], row)


def _cells(column: pd.Series, rows: list[int]) -> list[str]:
    """Returns the cells as text. A number keeps every digit but those of a float's rounding."""
    values = [cells.at(column, row) for row in rows]
    if not pa.types.is_floating(kind := cells.arrow(column).type):
        return [cells.spell(value) or "" for value in values]
    if kind != pa.float64():
        values = [float(str(np.float32(value))) for value in values]
    return ["" if pd.isna(value) else f"{value:.15g}" for value in values]
