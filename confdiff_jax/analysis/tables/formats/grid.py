"""What CSV and xlsx share: a grid of text, with its header somewhere near the top."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, formulas, limits, numbers
from confdiff_jax.analysis.tables.columns import by_key, quote
from confdiff_jax.analysis.tables.formats import Block

_QUALTRICS = re.compile(r'\s*(\{\s*["\']ImportId|Response ?ID$)')
TOP_ROWS = 100
UNNAMED = "Unnamed: 0"  # pandas' name for the index that it writes without one


@dataclasses.dataclass(frozen=True)
class Header:
    """A grid's column names, and the row that they are in, counted from 1."""

    source: str
    row: int
    last_row: int  # Later than `row` in Qualtrics' files, which add rows of questions and ids.
    names: list[str]  # empty where a column has none
    notices: tuple[str, ...]

    @classmethod
    def find(cls, top: Sequence[Sequence[str]], source: str) -> Self:
        """Returns the header: the first row that is about as full as the data.

        Emptier rows above it are taken as titles, and skipped.
        """
        counts = [sum(bool(cell.strip()) for cell in row) for row in top]
        if not any(counts):
            raise InputError(f"{source} is empty, or starts with {TOP_ROWS} blank rows.")
        # The second fullest row, so that one with a stray cell cannot pass for the header.
        full = min(sorted(filter(None, counts))[-2:])
        above = next(i for i, n in enumerate(counts) if n >= full or n > max(2, full / 2))
        limits.COLUMNS.check(len(top[above]), source)
        written = formulas.unguard(cells.as_text(pa.array(top[above], cells.TEXT)))
        names = written.fill_null("").to_pylist()
        named = list(filter(None, names))
        if all(map(numbers.readings, named)) and named != [str(i) for i in range(len(named))]:
            raise InputError(f"{source}, row {above + 1}: numbers, where column names should be.")
        names[0] = names[0] or UNNAMED
        by_key(filter(None, names), f"{source}, row {above + 1},")
        skipped = f"{source}: took row {above + 1} as the header, and skipped the rows above it."
        notices = (skipped,) if any(counts[:above]) else ()
        below = enumerate(top[above + 1 : above + 3], above + 2)
        more = [number for number, row in below if any(map(_QUALTRICS.match, row))]
        return cls(source, above + 1, max([above + 1, *more]), names, notices)

    def block(self, columns: Iterable[pa.Array], rows: np.ndarray) -> Block:
        """Returns these columns as a block, and refuses a value in a column that has no name."""
        named = {}
        for number, (name, values) in enumerate(itertools.zip_longest(self.names, columns), 1):
            values = pa.nulls(len(rows), cells.TEXT) if values is None else values
            if name:
                named[name] = values
            elif len(filled := np.flatnonzero(cells.mask(cells.as_text(values).is_valid()))):
                raise InputError(
                    f"{self.source}, row {rows[filled[0]]}, column {number}: "
                    f"{quote(values[filled[0]].as_py())} has no column name above it in row "
                    f"{self.row}. Name the column, or put quotes around text with a separator."
                )
        return Block(named, rows, self.notices, spreadsheet=True)

    def block_of_rows(self, rows: Mapping[int, Sequence[str]]) -> Block:
        """Does what `block` does, for rows by their numbers. A row may stop short."""
        arrays = (
            pa.array([r[at] or None if at < len(r) else None for r in rows.values()], cells.TEXT)
            for at in range(max(map(len, rows.values())))
        )
        return self.block(arrays, np.array(list(rows), int))
