"""The estimator's arguments, checked once."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from confdiff_jax.errors import InputError
from confdiff_jax.pairs import Examples
from confdiff_jax.tables import Table

ItemRows: TypeAlias = np.ndarray | Table


class ItemTable:
    """Wraps `items` so that scikit-learn passes it on whole.

    Cross-validation slices every fit argument that is as long as the pairs, which would ruin a
    table that happens to have one row for each pair.
    """

    def __init__(self, items: Any) -> None:
        self.items = items


class Judged(NamedTuple):
    """Pairs in one form. `by_row` says that the user numbered the items, so their ids are known."""

    items: ItemRows
    pairs: Examples
    by_row: bool


def as_table(items: Any) -> ItemRows:
    """Returns named columns as a `Table`, and anything else as an array with a row an item."""
    if isinstance(items, ItemTable):
        items = items.items
    if isinstance(items, Table | pd.DataFrame):
        return Table.of(items)
    array = _array("The items", items)
    if array.ndim < 2:
        raise InputError(
            f"The items have shape {array.shape}. Give a row of features for each item: "
            "reshape(-1, 1) for one feature, or reshape(1, -1) for one item."
        )
    return array


def take(items: ItemRows, rows: np.ndarray) -> ItemRows:
    """Selects rows by position."""
    return items.take(rows) if isinstance(items, Table) else items[rows]


def holds_row_numbers(pairs: Any) -> bool:
    """Tells `(n, 2)` row numbers from `(n, 2, ...)` features."""
    return np.ndim(pairs) == 2


def check_pairs(pairs: Any, c: Any, items: Any, sample_weight: Any = None) -> Judged:
    """Accepts features of shape `(n, 2, ...)`, or `(n, 2)` row numbers into `items`."""
    pairs = _array("The pairs", pairs)
    if pairs.ndim < 2 or pairs.shape[1] != 2 or not len(pairs):
        raise InputError(f"The pairs must have shape (n, 2, ...) or (n, 2), not {pairs.shape}.")
    if holds_row_numbers(pairs) != (items is not None):
        raise InputError(
            f"The pairs have shape {pairs.shape}. "
            "Give (n, 2) row numbers with items=, or (n, 2, ...) features without it."
        )
    if items is None:
        table, rows = pairs.reshape(-1, *pairs.shape[2:]), np.arange(2 * len(pairs)).reshape(-1, 2)
    else:
        table = as_table(items)
        rows = row_numbers(pairs, len(table), sliced=len(table) == len(pairs))

    c = _numbers("c", c, len(rows))
    if (outside := np.abs(c) > 1 + 1e-6).any():
        raise InputError(
            f"c must be from -1 to 1, but c[{outside.argmax()}] is {c[outside][0]:g}. "
            "Divide it by the end of your scale, or clip it."
        )
    weight = None if sample_weight is None else _numbers("sample_weight", sample_weight, len(rows))
    if weight is None:
        return Judged(table, Examples.of(rows, c), items is not None)
    if weight.min() < 0 or not weight.any():
        raise InputError("sample_weight must be 0 or more, and not all 0.")
    weighted = Examples.of(rows, c, weight / weight[weight > 0].mean()).take(weight > 0)
    return Judged(table, weighted, items is not None)


def row_numbers(rows: np.ndarray, count: int, *, sliced: bool = False) -> np.ndarray:
    """Checks positions in a table of `count` items."""
    if rows.dtype.kind not in "iu":
        raise InputError(f"Row numbers must be integers, not {rows.dtype}.")
    if (outside := (rows < 0) | (rows >= count)).any():
        hint = " If scikit-learn sliced the items, pass items=ItemTable(X)." if sliced else ""
        raise InputError(f"There is no row {rows[outside][0]} among {count:,} items.{hint}")
    return rows


def check_anchors(anchors: Any, items: ItemRows) -> tuple[ItemRows, np.ndarray | None, np.ndarray]:
    """Accepts `(features, labels)` or `(row numbers, labels)`. Returns features, rows, labels."""
    if not isinstance(anchors, tuple | list) or len(anchors) != 2:
        raise InputError("anchors must be (items, labels), or (row numbers, labels).")
    which, labels = anchors
    by_row = not isinstance(which, Table) and np.ndim(which) == 1
    rows = row_numbers(np.asarray(which), len(items)) if by_row else None
    table = as_table(which) if rows is None else take(items, rows)
    labels = _numbers("The anchors' labels", labels, len(table))
    if not len(labels) or not (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
        raise InputError("The anchors' labels must be 0 and 1, or -1 and +1, and at least one.")
    return table, rows, (labels > 0).astype(np.float32)


def _array(name: str, values: Any) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} are not a regular array: {error}") from error


def _numbers(name: str, values: Any, count: int) -> np.ndarray:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from error
    if numbers.shape != (count,):
        raise InputError(f"{name} must have shape ({count},), not {numbers.shape}.")
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} is NaN or infinite at position {np.isfinite(numbers).argmin()}.")
    return numbers
