"""Any layout of judged pairs in, one checked record out."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from confdiff_jax.errors import InputError
from confdiff_jax.tables import context, judgments, layouts, roles, sides
from confdiff_jax.tables.columns import find, key, missing, refuse, source
from confdiff_jax.tables.items import Items
from confdiff_jax.tables.options import DEFAULTS, Options
from confdiff_jax.tables.reading import read_table
from confdiff_jax.tables.sides import Sides


@dataclasses.dataclass(frozen=True, eq=False)
class JudgedPairs:
    """Judged pairs, ready for `fit(rows, c, items=items.features, sample_weight=weights)`.

    Attributes:
        items: what was compared. With context, there is a row for each item in each context.
        identity: for each of those rows, a number for the item itself. Split by this.
        rows: (n, 2) positions in `items`, for side a and side b.
        c: (n,) differences in [-1, 1]; positive means that b is the more likely positive.
        weights: (n,) weights, if the file has them.
        source_rows: (n,) each pair's row in its file.
        notices: what the user should be told about the reading of both files.
    """

    items: Items
    identity: np.ndarray
    rows: np.ndarray
    c: np.ndarray
    weights: np.ndarray | None
    source_rows: np.ndarray
    notices: tuple[str, ...]


def read_pairs(path: Path, items: Items | None = None, options: Options = DEFAULTS) -> JudgedPairs:
    """Reads pairs that hold ids from `items`, or that hold their own features."""
    table = read_table(path, options.preferring("pairs"), text=sides.id_names(options))
    notices = [*(items.notices if items else ()), *table.attrs["notices"]]
    two = Sides.find(table, options, has_items=items is not None)
    available = [*table.columns, *two.inline, *((*items.features, *items.ignored) if items else ())]
    roles.check_named("--ignore", options.ignore, available)
    roles.check_named("--context", options.context or (), available)

    c = _differences(table, two, options, notices)
    judged = ~np.isnan(c)
    if not judged.all():
        table = table[judged]
    c, source_rows = c[judged].astype(np.float32), table.index.to_numpy()
    weights = _weights(table, options, notices)
    shared = context.shared_columns(
        table, _unpaired(table, two, options, notices), options, notices
    )

    if items is None:
        table, held = table[[]], dict(table.items())
        items, identity, rows = layouts.inline(table, held, two, shared, options, notices)
    else:
        items, identity, rows = layouts.by_id(table, two, shared, items, notices)
    if items.features.columns.empty:
        raise InputError(
            f"{source(items.features)} has no features. Pass --items with a table of them, "
            "or give them in the file of pairs as age_a, age_b."
        )
    if items.ids is not None and (slips := source_rows[(rows[:, 0] == rows[:, 1]) & (c != 0)]).size:
        notices.append(
            f"{path}, row {slips[0]}: an item is paired with itself, yet the difference is "
            "not 0. Check the ids."
        )
    return JudgedPairs(
        items=items,
        identity=identity,
        rows=rows,
        c=c,
        weights=weights,
        source_rows=source_rows,
        notices=tuple(notices),
    )


def _differences(
    table: pd.DataFrame, two: Sides, options: Options, notices: list[str]
) -> np.ndarray:
    """Takes the differences out of the table."""
    if name := find(table, options.col_diff, "--col-diff", *roles.DIFF):
        column = table.pop(name)
        c = judgments.differences(column, options, notices)
        if two.preference:
            refuse(column, c < 0, "{} is negative, but a margin says how far ahead the chosen is.")
    elif two.preference:
        c = np.ones(len(table))
    else:
        raise missing(table, "diff", "Name the column of differences with --col-diff.")
    return 0.0 - c if options.reverse else c


def _weights(table: pd.DataFrame, options: Options, notices: list[str]) -> np.ndarray | None:
    """Takes the weights out of the table."""
    taken = roles.keys([*options.ignore, *options.features, *(options.context or ())])
    name = find(table, options.col_weight, "--col-weight", *({"weight"} - taken))
    if name is None:
        return None
    notices.append(f"{source(table)}: weighted each pair by {name!r}.")
    return judgments.weights(table.pop(name))


def _unpaired(table: pd.DataFrame, two: Sides, options: Options, notices: list[str]) -> list[str]:
    """Returns the columns that belong to neither side, and could be features."""
    paired = {name for names in (two.ids or (), *two.inline.values()) for name in names}
    rest = [name for name in table.columns if name not in paired]
    rest = roles.feature_columns(rest, source(table), options, notices)
    asked = roles.keys([*options.features, *(options.context or ())])
    two.check_alone(table, [name for name in rest if key(name) not in asked])
    return rest
