"""What CSV and xlsx share: a grid of text, with its header somewhere near the top."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, formulas, limits, numbers
from confdiff_jax.tables.columns import by_key, quote
from confdiff_jax.tables.formats import Block

TOP_ROWS = 100
UNNAMED = "Unnamed: 0"  # pandas' name for the index that it writes without one


@dataclasses.dataclass(frozen=True)
class Header:
    source: str
    row: int
    names: list[str]  # empty where a column has none
    notices: tuple[str, ...]

    @classmethod
    def find(cls, top: Sequence[Sequence[str]], source: str) -> Self:
        """Takes the first row that is about as full as the table; thinner ones are titles."""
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
        return cls(source, above + 1, names, (skipped,) if any(counts[:above]) else ())

    def block(self, columns: Sequence[pa.Array], first: int) -> Block:
        """Names the columns of consecutive rows, and refuses a value that has no name above."""
        named = {}
        for number, (name, values) in enumerate(itertools.zip_longest(self.names, columns), 1):
            if name:
                named[name] = values
            elif (filled := cells.mask(cells.as_text(values).is_valid())).any():
                row = int(filled.argmax())
                raise self._no_name(first + row, number, values[row].as_py())
        rows = np.arange(first, first + len(columns[0]))
        return Block(named, rows, self.notices, spreadsheet=True)

    def block_of_rows(self, rows: Sequence[Sequence[str]], first: int) -> Block:
        """The same for rows of any length."""
        width = len(self.names)
        for row, values in enumerate(rows, first):
            for number, value in enumerate(values[width:], width + 1):
                if value.strip():
                    raise self._no_name(row, number, value)
        columns = [[r[i] or None if i < len(r) else None for r in rows] for i in range(width)]
        return self.block([pa.array(column, cells.TEXT) for column in columns], first)

    def _no_name(self, row: int, column: int, value: str) -> InputError:
        return InputError(
            f"{self.source}, row {row}, column {column}: {quote(value)} has no column name above "
            f"it in row {self.row}. Name the column, or put quotes around text with a separator."
        )
