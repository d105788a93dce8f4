"""Finding the rows that are equal in some columns."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.analysis.tables import cells, frames

_ROWS_AT_ONCE = 30_000  # They stay in the processor's cache.


def distinct_rows(
    columns: Iterable[pd.Series | np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a code for each of `count` rows, and the first row that has each code.

    Rows that are equal in all the columns get the same code. Codes count up from 0.
    """
    combined = np.zeros(count, np.uint64)
    for numbers in map(_as_numbers, columns):
        for start in range(0, count, _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            values = numbers[part] + 0  # This turns -0.0 into 0.0.
            combined[part] = pd.util.hash_array(combined[part]) ^ pd.util.hash_array(values)
    codes = pa.array(combined).dictionary_encode().indices.to_numpy()
    return codes, first_rows(codes)


def distinct_sides(sides: Sequence[Sequence[pd.Series]]) -> np.ndarray:
    """Returns `(n, 2)` codes for pairs' items, from the two columns of each id or feature."""
    stacked = (frames.stack("side", both) for both in sides)
    return distinct_rows(stacked, 2 * len(sides[0][0]))[0].reshape(2, -1).T


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Returns where each code first appears, if they appear in the order 0, 1, 2 and so on."""
    return np.searchsorted(
        np.maximum.accumulate(codes), np.arange(codes.max(initial=-1) + 1, dtype=codes.dtype)
    )


def is_constant_within(group: pd.Series | np.ndarray, column: pd.Series) -> bool:
    """Returns whether a column has one value in each group."""
    both, alone = (distinct_rows(keys, len(column))[1] for keys in ([group, column], [group]))
    return len(both) == len(alone)


def _as_numbers(column: pd.Series | np.ndarray) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return column
    values = cells.arrow(column)
    if pa.types.is_floating(values.type):
        return values.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    if cells.is_list(values.type):
        rows = (row.is_valid and row.values.to_numpy(False).tobytes() for row in values)
        return np.fromiter(map(hash, rows), np.int64)
    values = cells.text(column) if cells.is_text(values.type) else values
    return values.dictionary_encode().indices.fill_null(-1).to_numpy()
