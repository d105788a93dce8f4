"""What CSV and xlsx share: a grid of text, with its header somewhere near the top."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, formulas, frames, limits, numbers, tools
from confdiff_jax.analysis.tables.columns import check_distinct, named, quote
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.origins import Origin

TOP_ROWS = 100
ADD_A_HEADER = (
    "If it has no header, add a first row of names, such as item_a,item_b,diff for pairs."
)
_UNNAMED = "Unnamed: 0"  # pandas' name for the index that it writes without one


class Header(NamedTuple):
    """A grid's column names, empty where a column has none, and its last row, counted from 1."""

    origin: Origin
    names: list[str]
    row: int

    @classmethod
    def find(
        cls, top: Sequence[Sequence[str]], origin: Origin, options: Options, notices: list[str]
    ) -> Self:
        """Returns the first row that is about as full as the data. Emptier ones are titles."""
        counts = [sum(bool(cell.strip()) for cell in row) for row in top]
        if not any(counts):
            raise InputError(f"{origin.source} is empty, or starts with {TOP_ROWS} blank rows.")
        # The second fullest row, so that one with a stray cell cannot pass for the header.
        full = min(sorted(filter(None, counts))[-2:])
        row = next(i for i, n in enumerate(counts, 1) if n >= full or n > max(2, full / 2))
        limits.COLUMNS.check(len(top[row - 1]), origin.source)
        written = formulas.unguard(cells.as_text(pa.array(top[row - 1], cells.TEXT)))
        names, place = written.fill_null("").to_pylist(), f"{origin.source}, row {row}"
        filled = list(filter(None, names))
        if all(map(numbers.readings, filled)) and filled != [str(i) for i in range(len(filled))]:
            raise InputError(f"{place}: numbers, where column names should be. {ADD_A_HEADER}")
        names[0] = names[0] or _UNNAMED
        if options.shown:  # A survey may ask one question of every pair.
            titles = pd.Series(names)
            numbered = titles + " (" + (titles.groupby(names).cumcount() + 1).astype(str) + ")"
            names = titles.mask(titles.duplicated(keep=False) & (titles != ""), numbered).tolist()
        advice = f"Rename one, or for a column for each pair pass --shown FILE. {ADD_A_HEADER}"
        check_distinct(filter(None, names), f"{place},", advice)
        if any(counts[: row - 1]):
            notices.append(f"{origin.source}: took row {row} as the header, and skipped titles.")
        patterns = "|".join(filter(None, (tool.more_headers for tool in tools.TOOLS)))
        more = [n for n, below in enumerate(top[row : row + 2], 1) if named(below, patterns)]
        return cls(origin, names, row + max(more, default=0))

    def frame(self, columns: Iterable[pa.Array], rows: np.ndarray) -> pd.DataFrame:
        """Returns these columns as a frame, and refuses a value in a column that has no name."""
        arrays = {}
        for number, (name, values) in enumerate(itertools.zip_longest(self.names, columns), 1):
            values = pa.nulls(len(rows), cells.TEXT) if values is None else values
            if name:
                arrays[name] = formulas.unguard(values)
            elif len(filled := np.flatnonzero(cells.mask(cells.as_text(values).is_valid()))):
                raise InputError(
                    f"{self.origin.source}, row {rows[filled[0]]}, column {number}: "
                    f"{quote(values[filled[0]].as_py())} has no column name above it. "
                    "Name the column, or put quotes around text with a separator."
                )
        return frames.of_arrays(arrays, rows, self.origin)

    def frame_of_rows(self, rows: Mapping[int, Sequence[str]]) -> pd.DataFrame:
        """Does what `frame` does, for rows by their numbers. A row may stop short."""
        arrays = (
            pa.array([r[at] or None if at < len(r) else None for r in rows.values()], cells.TEXT)
            for at in range(max(map(len, rows.values())))
        )
        return self.frame(arrays, np.array(list(rows), int))
