"""Finding the rows that are equal in some columns."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.analysis.tables import cells
from confdiff_jax.analysis.tables.columns import Column


def distinct_rows(
    columns: Iterable[Column | np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a code for each of `count` rows, and the first row that has each code.

    Rows that are equal in all the columns get the same code. Codes count up from 0.
    """
    combined = np.zeros(count, np.uint64)
    for column in columns:
        combined = pd.util.hash_array(combined) ^ _hashes(column)
    codes = pd.factorize(combined)[0].astype(np.int32)
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def is_constant_within(group: Column | np.ndarray, column: Column) -> bool:
    """Returns whether a column has one value in each group."""
    both, alone = (distinct_rows(keys, len(column))[1] for keys in ([group, column], [group]))
    return len(both) == len(alone)


def _hashes(column: Column | np.ndarray) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return pd.util.hash_array(column)
    values = column.values
    if pa.types.is_floating(values.type):
        return pd.util.hash_array(column.to_numpy().astype(np.float64) + 0.0)  # -0.0 is 0.0
    if cells.is_list(values.type):
        rows = (row.is_valid and row.values.to_numpy(False).tobytes() for row in values)
        return np.fromiter(map(hash, rows), np.int64).view(np.uint64)
    values = cells.text(column) if cells.is_text(values.type) else values
    return pd.util.hash_array(values.dictionary_encode().indices.fill_null(-1).to_numpy())
