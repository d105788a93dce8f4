"""Context: what both sides of a pair have in common, such as the user who compared them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.tables import cells, roles
from confdiff_jax.tables.columns import Column, key, listed
from confdiff_jax.tables.options import Options
from confdiff_jax.tables.table import Table


def shared_columns(
    table: Table, names: list[str], options: Options, notices: list[str]
) -> list[str]:
    """Tells context from bookkeeping, among the columns that a file of pairs holds once."""
    asked = roles.keys([*(options.context or ()), *options.features])
    shared = [
        name
        for name in names
        if key(name) in asked or (options.context is None and _looks_like_context(table[name]))
    ]
    if unused := [name for name in names if name not in shared]:
        notices.append(
            f"{table.source}: did not use {listed(unused)}. "
            "To make such a column a feature of both sides, pass --context."
        )
    if shared:
        notices.append(
            f"{table.source}: {listed(shared)} is context, a feature of both sides, and is "
            "needed to predict. To leave it out, pass --ignore."
        )
    return shared


def _looks_like_context(column: Column) -> bool:
    """Goes by the name where that tells; otherwise, context is filled in, varies and recurs."""
    name = key(column.name)
    if roles.CONTEXT.fullmatch(name):
        return column.values.null_count < len(column)
    if roles.BOOKKEEPING.fullmatch(name) or roles.ROW_NUMBER.fullmatch(name):
        return False
    distinct = distinct_rows([column], len(column))[1]
    return column.values.null_count < len(column) / 2 and 1 < len(distinct) <= len(column) / 2


def distinct_rows(
    columns: Iterable[Column | np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers equal rows alike, from 0. Also returns where each number first appears."""
    combined = np.zeros(count, np.uint64)
    for column in columns:
        combined = pd.util.hash_array(combined) ^ _hashes(column)
    codes = pd.factorize(combined)[0].astype(np.int32)
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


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
