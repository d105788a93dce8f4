"""A table that can tell the user where each of its cells came from."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, numbers
from confdiff_jax.analysis.tables.columns import (
    Column,
    InFile,
    Origin,
    Selected,
    Stacked,
    key,
    listed,
    positions,
    quote,
)

TOTALS = ("total", "totals", "grand_total", "sum")


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Named columns, from a file or from the caller's DataFrame. `table[name]` is a `Column`.

    Attributes:
        frame: the cells. For a file, its index has the row numbers that a spreadsheet would show.
        source: what messages call the table.
        origins: where each column's cells came from, if not from the same place in `source`.
        decimals: each column's decimal mark, where its file has one.
        notices: what the user should be told about the reading.
    """

    frame: pd.DataFrame
    source: str = "The table"
    origins: Mapping[str, Origin] = dataclasses.field(default_factory=dict)
    decimals: Mapping[str, str | None] = dataclasses.field(default_factory=dict)
    notices: tuple[str, ...] = ()

    @staticmethod
    def of(items: "pd.DataFrame | Table") -> "Table":
        """Wraps a DataFrame without copying its cells. Column names become text."""
        if isinstance(items, Table):
            return items
        frame = items.copy(deep=False)
        frame.columns = pd.Index([cells.whole_text(str(name)) for name in items], dtype=object)
        if len(repeats := frame.columns[frame.columns.duplicated()]):
            raise InputError(f"The table has two columns named {quote(repeats[0])}. Rename one.")
        return Table(frame)

    @staticmethod
    def of_columns(columns: Iterable[Column], count: int, source: str) -> "Table":
        """Returns a table of these columns of `count` cells, each keeping its origin."""
        values, origins, decimals = {}, {}, {}
        for column in columns:
            values[column.name] = cells.for_pandas(column.values)
            origins[column.name], decimals[column.name] = column.origin, column.decimal
        return Table(pd.DataFrame(values, range(count), copy=False), source, origins, decimals)

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return list(self.frame.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.frame.shape

    def __len__(self) -> int:
        return len(self.frame)

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __getitem__(self, name: str) -> Column:
        series = self.frame[name]
        origin = self.origins.get(name) or InFile(self.source, name, self.frame.index)
        is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
        return Column(name, cells.arrow(series), origin, self.decimals.get(name), is_categorical)

    def take(self, rows: np.ndarray | slice) -> "Table":
        """Returns the rows that a slice, a mask or an array of positions selects."""
        rows = positions(rows, len(self))
        origins = {name: Selected(origin, rows) for name, origin in self.origins.items()}
        return dataclasses.replace(self, frame=self.frame.iloc[rows], origins=origins)

    def with_columns(self, columns: Iterable[Column]) -> "Table":
        """Returns a table of these columns in place of its own, with the same row numbers."""
        table = Table.of_columns(columns, len(self), self.source)
        table.frame.index = self.frame.index
        return table

    def without(self, names: Iterable[str | None]) -> "Table":
        """Returns the table without these columns. None is skipped."""
        frame = self.frame.copy(deep=False)
        for name in set(names) - {None}:
            del frame[name]  # pandas 2 would copy the cells of a selection
        return dataclasses.replace(self, frame=frame)

    @functools.cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self:
            found.setdefault(key(name), []).append(name)
        return found

    def match(self, name: str) -> str | None:
        """Returns a column's actual name, ignoring case and spacing, or None if it is absent."""
        alike = self._by_key.get(key(name), [])
        if len(alike) > 1 and name not in alike:
            raise InputError(f"{self.source}: {quote(name)} could be any of {listed(alike)}.")
        return name if name in alike else next(iter(alike), None)

    def find(self, chosen: str | None, flag: str, *usual: str) -> str | None:
        """Returns the name of the column that `flag` chose, and refuses one that is absent.

        If `chosen` is None, it returns the first of the `usual` names that is present, or None.
        """
        if chosen is None:
            return next(filter(None, map(self.match, usual)), None)
        if (name := self.match(chosen)) is None:
            raise self.missing(chosen, f"Check {flag}.")
        return name

    def without_totals(self) -> "Table":
        """Returns the table without a last row of totals, and with a notice if it had one."""
        if not self._ends_in_totals():
            return self
        said = f"{self.source}: left out row {self.frame.index[-1]}, a row of totals."
        return dataclasses.replace(self.take(slice(-1)), notices=(*self.notices, said))

    def _ends_in_totals(self) -> bool:
        """Returns whether the last row says Total, and has a blank or a sum as no other row has."""
        last = (
            [self.take(slice(-1, None))[name].tolist()[0] for name in self] if len(self) > 2 else []
        )
        if not any(isinstance(cell, str) and key(cell).rstrip(":") in TOTALS for cell in last):
            return False
        for name, cell in zip(self, last, strict=True):
            values = numbers.if_numeric(self[name])
            is_sum = (
                values is not None and values[-1] and np.isclose(np.nansum(values), 2 * values[-1])
            )
            if is_sum or (cell is None and self[name].values.null_count == 1):
                return True
        return False

    def missing(self, name: str, advice: str) -> InputError:
        """Returns the error for a column that is not there."""
        return InputError(
            f"{self.source} has no column {quote(name)}; it has {listed(self.columns)}. {advice}"
        )


def stack(name: str, parts: Sequence[Column]) -> Column:
    """Returns the cells of several columns, one after another."""
    starts = np.cumsum([0, *map(len, parts[:-1])])
    if len({part.decimal for part in parts}) > 1:
        parts = [part.with_values(numbers.portable(part)) for part in parts]
    origin = Stacked(tuple(part.origin for part in parts), starts)
    return Column(name, cells.join([part.values for part in parts]), origin, parts[0].decimal)
