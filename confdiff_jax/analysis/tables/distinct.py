"""Finding the rows that are equal in some columns."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.analysis.tables import cells

_ODD_MULTIPLIER = 0x9E3779B97F4A7C15  # It makes the order of the columns count.


def distinct_rows(
    columns: Iterable[pd.Series | np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a code for each of `count` rows, and the first row that has each code.

    Rows that are equal in all the columns get the same code. Codes count up from 0.
    """
    combined = np.zeros(count, np.uint64)
    for column in columns:
        combined *= np.uint64(_ODD_MULTIPLIER)
        combined += pd.util.hash_array(_as_numbers(column))
    codes = pd.factorize(combined)[0].astype(np.int32)
    return codes, first_rows(codes)


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Returns where each code first appears, if they appear in the order 0, 1, 2 and so on."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=np.int32(-1)))


def is_constant_within(group: pd.Series | np.ndarray, column: pd.Series) -> bool:
    """Returns whether a column has one value in each group."""
    both, alone = (distinct_rows(keys, len(column))[1] for keys in ([group, column], [group]))
    return len(both) == len(alone)


def _as_numbers(column: pd.Series | np.ndarray) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return column
    values = cells.arrow(column)
    if pa.types.is_floating(values.type):
        return values.to_numpy(zero_copy_only=False).astype(np.float64) + 0.0  # -0.0 is 0.0
    if cells.is_list(values.type):
        rows = (row.is_valid and row.values.to_numpy(False).tobytes() for row in values)
        return np.fromiter(map(hash, rows), np.int64)
    values = cells.text(column) if cells.is_text(values.type) else values
    return values.dictionary_encode().indices.fill_null(-1).to_numpy()
