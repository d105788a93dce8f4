"""Any layout of judged pairs in, one checked record out."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from confdiff_jax.errors import InputError
from confdiff_jax.judgments import Judgments
from confdiff_jax.tables import answers, context, layouts, roles, sides
from confdiff_jax.tables.columns import key, refuse
from confdiff_jax.tables.items import Items
from confdiff_jax.tables.options import DEFAULTS, Options
from confdiff_jax.tables.reading import read_table
from confdiff_jax.tables.sides import Sides
from confdiff_jax.tables.table import Table


class PairsFile(NamedTuple):
    """What `read_pairs` returns. `judgments.rows` are positions in `items`."""

    items: Items
    judgments: Judgments
    notices: tuple[str, ...]


def read_pairs(path: Path, items: Items | None = None, options: Options = DEFAULTS) -> PairsFile:
    """Reads pairs that hold ids from `items`, or that hold their own features."""
    table = read_table(path, options.preferring("pairs"), text=sides.id_names(options))
    notices = [*(items.notices if items else ()), *table.notices]
    two = Sides.find(table, options, has_items=items is not None)
    available = [*table.columns, *two.inline, *((*items.features, *items.ignored) if items else ())]
    roles.check_named("--ignore", options.ignore, available)
    roles.check_named("--context", options.context or (), available)

    table, c = _differences(table, two, options, notices)
    judged = ~np.isnan(c)
    if not judged.all():
        table = table.take(judged)
    c, source_rows = c[judged].astype(np.float32), table.frame.index.to_numpy()
    table, weights = _weights(table, options, notices)
    shared = context.shared_columns(
        table, _unpaired(table, two, options, notices), options, notices
    )

    if items is None:
        table, held = table.without(table), {name: table[name] for name in table}
        items, rows = layouts.inline(table, held, two, shared, options, notices)
    else:
        items, rows = layouts.by_id(table, two, shared, items, notices)
    if not items.features.columns:
        raise InputError(
            f"{items.features.source} has no features. Pass --items with a table of them, "
            "or give them in the file of pairs as age_a, age_b."
        )
    if items.ids is not None and (slips := source_rows[(rows[:, 0] == rows[:, 1]) & (c != 0)]).size:
        notices.append(
            f"{path}, row {slips[0]}: an item is paired with itself, yet the difference is "
            "not 0. Check the ids."
        )
    judgments = Judgments.of(
        rows, c, weight=weights, source_row=source_rows, file_names=(str(path),)
    )
    return PairsFile(items, judgments, tuple(notices))


def _differences(
    table: Table, two: Sides, options: Options, notices: list[str]
) -> tuple[Table, np.ndarray]:
    """Takes the differences out of the table."""
    if name := table.find(options.col_diff, "--col-diff", *roles.DIFF):
        column = table[name]
        c = answers.differences(column, table.source, options, notices)
        if two.preference:
            refuse(column, c < 0, "{} is negative, but a margin says how far ahead the chosen is.")
    elif two.preference:
        c = np.ones(len(table))
    else:
        raise table.missing("diff", "Name the column of differences with --col-diff.")
    return table.without([name]), 0.0 - c if options.reverse else c


def _weights(table: Table, options: Options, notices: list[str]) -> tuple[Table, np.ndarray | None]:
    """Takes the weights out of the table."""
    taken = roles.keys([*options.ignore, *options.features, *(options.context or ())])
    name = table.find(options.col_weight, "--col-weight", *({"weight"} - taken))
    if name is None:
        return table, None
    notices.append(f"{table.source}: weighted each pair by {name!r}.")
    return table.without([name]), answers.weights(table[name], table.source)


def _unpaired(table: Table, two: Sides, options: Options, notices: list[str]) -> list[str]:
    """Returns the columns that belong to neither side, and could be features."""
    paired = {name for names in (two.ids or (), *two.inline.values()) for name in names}
    rest = [name for name in table.columns if name not in paired]
    rest = roles.feature_columns(rest, table.source, options, notices)
    asked = roles.keys([*options.features, *(options.context or ())])
    two.check_alone(table, [name for name in rest if key(name) not in asked])
    return rest
