"""Showing an item as itself: its text, its picture, or its values in the columns that matter."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.reporting.words import counted
from confdiff_jax.analysis.tables import cells, frames, picture_arrays, pictures

_VALUES_SHOWN, _LONGEST_NAME = 4, 300
_THUMBNAIL = 192


class Shown(NamedTuple):
    """One item as a report shows it. Its `pictures` are `data:` URLs."""

    name: str
    texts: list[str]
    values: list[tuple[str, str]]
    pictures: list[str]


class Showcase:
    """Shows items by their position in `rows`, which are rows of the user's table.

    Args:
        columns: those to show, the most telling first. By default all are.
        characters: how much of each item's text is kept, so that a page stays small.
    """

    def __init__(
        self,
        items: ItemRows | None,
        names: pd.Series | None,
        rows: np.ndarray,
        *,
        columns: Sequence[str] | None = None,
        characters: int = 30_000,
    ) -> None:
        self._items, self._names, self._rows, self._characters = items, names, rows, characters
        self._appearance = Appearance([], [], [], [])
        if isinstance(items, pd.DataFrame):
            wanted = items if columns is None else (frames.match(items, name) for name in columns)
            self._appearance = Appearance.of(items[list(dict.fromkeys(filter(None, wanted)))])

    def show(self, position: int) -> Shown:
        row, looks = int(self._rows[position]), self._appearance
        name = f"item {row}" if self._names is None else _cell(self._names, row, _LONGEST_NAME)
        if self._items is not None and not isinstance(self._items, pd.DataFrame):
            return Shown(name, [], [], _as_picture(self._items[row]))
        texts = (_cell(c, row, self._characters // len(looks.texts)) for c in looks.texts)
        return Shown(
            name,
            [text for text in texts if text != name],
            [(c.name, _cell(c, row, _LONGEST_NAME)) for c in looks.values[:_VALUES_SHOWN]],
            [_address(c, row) for c in looks.pictures[:2] if cells.arrow(c)[row].is_valid],
        )


def _cell(column: pd.Series, row: int, longest: int) -> str:
    value = cells.at(column, row)
    is_small_number = isinstance(value, float) and abs(value) < 1e4
    text = f"{value:z.4g}" if is_small_number else cells.spell(value) or "blank"
    if len(text) <= longest:
        return text
    return f"{text[:longest]}… ({counted(len(text) - longest, 'more character')})"


def _address(column: pd.Series, row: int) -> str:
    content = base64.b64encode(pictures.thumbnail(column, row, _THUMBNAIL))
    return f"data:image/jpeg;base64,{content.decode()}"


def _as_picture(item: object) -> list[str]:
    """Returns nothing for an item that is no picture."""
    if not isinstance(item, np.ndarray) or not (
        item.ndim == 2 or (item.ndim == 3 and item.shape[2] in (1, 3, 4))
    ):
        return []
    if item.dtype != np.uint8:
        item = item.astype(float)
        item = (item - item.min()) / (np.ptp(item) or 1)
    return [_address(picture_arrays.as_table(item[None])[pictures.COLUMN], 0)]
