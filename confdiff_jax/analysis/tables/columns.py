"""`Column`, which can name the file and row of each cell, and helpers for names and messages."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError


class InFile(NamedTuple):
    """The origin of a column as it was read. `rows` are the row numbers that the user sees."""

    file: str
    name: str
    rows: pd.Index

    def locate(self, position: int) -> tuple["InFile", int]:
        """Returns the file's column that holds a cell, and the cell's position in it."""
        return self, position


class Selected(NamedTuple):
    """The origin of cells that were taken from another origin, at these positions."""

    origin: "Origin"
    positions: np.ndarray

    def locate(self, position: int) -> tuple[InFile, int]:
        return self.origin.locate(self.positions[position])


class Stacked(NamedTuple):
    """The origin of several columns joined end to end. `starts` says where each begins."""

    origins: tuple["Origin", ...]
    starts: np.ndarray

    def locate(self, position: int) -> tuple[InFile, int]:
        part = np.searchsorted(self.starts, position, side="right") - 1
        return self.origins[part].locate(position - self.starts[part])


Origin = InFile | Selected | Stacked


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """One column of a `Table`.

    Attributes:
        values: the cells, with null for a blank.
        origin: traces each cell back to its file and row, through any selecting and stacking.
        decimal: the decimal mark of its file, if that is known.
        is_categorical: the caller's DataFrame declared it a category.
    """

    name: str
    values: pa.Array
    origin: Origin
    decimal: str | None = None
    is_categorical: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Returns the cells that a slice, a mask or an array of positions selects."""
        rows = positions(rows, len(self))
        origin = Selected(self.origin, rows)
        return dataclasses.replace(self, values=self.values.take(rows), origin=origin)

    def with_values(self, values: pa.Array) -> Self:
        """Returns the column with new values for the same cells, such as after parsing."""
        return dataclasses.replace(self, values=values)

    def renamed(self, name: str) -> Self:
        return dataclasses.replace(self, name=name)

    def where(self, position: int) -> str:
        """Returns a cell's file, row and column, to start a message with."""
        (file, name, rows), position = self.origin.locate(position)
        return f"{file}, row {rows[position]}, column {quote(name)}"

    def folder(self, position: int) -> Path:
        """Returns the folder that a relative path in this cell starts from."""
        file = Path(self.origin.locate(position)[0].file)
        return file if file.is_dir() else file.parent

    def tolist(self) -> list:
        return self.values.to_pylist()

    def to_numpy(self) -> np.ndarray:
        return self.values.to_numpy(zero_copy_only=False)


def positions(rows: np.ndarray | slice, count: int) -> np.ndarray:
    """Returns the positions that a slice, a mask or an array of positions selects."""
    if isinstance(rows, slice):
        return np.arange(*rows.indices(count))
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows


def refuse(column: Column, bad: np.ndarray, problem: str) -> None:
    """Raises `InputError` for the first cell that the mask `bad` marks, if there is one.

    The message says where the cell is, and then `problem`, in which `{}` stands for its value.
    """
    if count := np.count_nonzero(bad):
        first = int(np.argmax(bad))
        value = column.values[first].as_py()
        shown = f"{value:.15g}" if isinstance(value, float) else quote(value)
        others = f" (The first of {count:,} such cells.)" if count > 1 else ""
        raise InputError(f"{column.where(first)}: {problem.replace('{}', shown, 1)}{others}")


def key(name: object) -> str:
    """Returns a name in the form used to compare names, which ignores case and spacing.

    >>> key(" Item  A "), key("ITEM_A")
    ('item_a', 'item_a')
    """
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", str(name)).casefold().strip())


def by_key(names: Iterable[str], source: str) -> dict[str, str]:
    """Maps each name's key to the name, and refuses two names with one key."""
    found: dict[str, str] = {}
    for name in names:
        if key(name) in found:
            raise InputError(
                f"{source} has two columns named {quote(name)} (case and spaces do not count). "
                "Rename one."
            )
        found[key(name)] = name
    return found


def quote(value: object) -> str:
    """Returns a user's text in quotes, shortened and escaped so that it is safe to print."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], most: int = 12) -> str:
    """Returns the first few values, quoted."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + rest
