"""Where a DataFrame's cells came from, so that a message can name the file, row and column.

A frame's index has its file's row numbers, and its `attrs` an `Origin`. pandas hands both on to
every selection of rows or columns.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables.columns import quote

KEY = "confdiff origin"


@dataclasses.dataclass(frozen=True, eq=False)
class Origin:
    """A frame's name in messages, and its decimal mark if that is known.

    A column that was put together from others has their origins, names and indexes in `parts`. Its
    own index then counts through those parts.
    """

    source: str = "The table"
    decimal: str | None = None
    parts: Mapping[str, Sequence[tuple["Origin", str, pd.Index]]] | None = None

    def __deepcopy__(self, _: object) -> Self:
        return self  # pandas copies `attrs` at every step.


def of(data: pd.DataFrame | pd.Series) -> Origin:
    return data.attrs.get(KEY) or Origin()


def source(data: pd.DataFrame | pd.Series) -> str:
    """Returns what messages call a table."""
    return of(data).source


def decimal(column: pd.Series) -> str | None:
    """Returns the decimal mark of a column's file, or None if it is not known."""
    origin, name = of(column), column.name
    while origin.parts:
        origin, name, _ = origin.parts[name][0]
    return origin.decimal


def row_numbers(column: pd.Series) -> np.ndarray:
    """Returns each cell's row in its file."""

    def rows(origin: Origin, name: str, index: pd.Index) -> np.ndarray:
        if not origin.parts:
            return index.to_numpy()
        return np.concatenate([rows(*part) for part in origin.parts[name]])[index]

    return rows(of(column), column.name, column.index)


def locate(column: pd.Series, position: int) -> tuple[str, int, str]:
    """Returns a cell's file, row and column."""
    origin, name, row = of(column), column.name, column.index[position]
    while origin.parts:
        parts = iter(origin.parts[name])
        while row >= len((part := next(parts))[2]):
            row -= len(part[2])
        origin, name, row = part[0], part[1], part[2][row]
    return origin.source, row, name


def where(column: pd.Series, position: int) -> str:
    """Returns a cell's file, row and column, to start a message with."""
    file, row, name = locate(column, position)
    return f"{file}, row {row}, column {quote(name)}"


def folder(column: pd.Series, position: int) -> Path:
    """Returns the folder that a relative path in this cell starts from."""
    file = Path(locate(column, position)[0])
    return file if file.is_dir() else file.parent


def about_first(column: pd.Series, bad: np.ndarray, problem: str) -> str:
    """Says where the first `bad` cell is, and then `problem`, where `{}` stands for its value."""
    first, count = int(np.argmax(bad)), np.count_nonzero(bad)
    value = column.iloc[first]
    shown = f"{value:.15g}" if isinstance(value, float) else quote(value)
    others = f" (The first of {count:,} such cells.)" if count > 1 else ""
    return f"{where(column, first)}: {problem.replace('{}', shown, 1)}{others}"


def refuse(column: pd.Series, bad: np.ndarray, problem: str) -> None:
    """Raises `InputError` about the first cell that the mask `bad` marks, if there is one."""
    if bad.any():
        raise InputError(about_first(column, bad, problem))
