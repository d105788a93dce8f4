"""Reading labelled items, to calibrate a fit or to evaluate a model."""

import dataclasses
from pathlib import Path

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, roles
from confdiff_jax.analysis.tables.columns import Column, refuse
from confdiff_jax.analysis.tables.items import (
    Items,
    as_items,
    check_unique,
    id_names,
    with_ids_as_pictures,
)
from confdiff_jax.analysis.tables.options import DEFAULTS, Options
from confdiff_jax.analysis.tables.reading import read_table
from confdiff_jax.analysis.tables.table import Table


@dataclasses.dataclass(frozen=True, eq=False)
class LabelledItems:
    """Items, and a label of 0 or 1 for each.

    Where known, `rows` are theirs in another table, and `judges` has who gave each label.
    """

    items: Items
    labels: np.ndarray
    notices: tuple[str, ...]
    rows: np.ndarray | None = None
    judges: np.ndarray | None = None


def read_labels(
    path: Path, items: Items | None = None, options: Options = DEFAULTS
) -> LabelledItems:
    """Reads a file of labels, which has either ids from `items` or the items' features.

    If the file lacks any of the features of `items`, they are looked up by id. The file's own
    columns, such as a context, take precedence.
    """
    needed = (*options.features, *(items.features if items else ()))
    read = _read(path, dataclasses.replace(options, features=needed))
    labelled = read.items
    if items is not None and not roles.keys(items.features) <= roles.keys(labelled.features):
        labelled = _with_features_from(labelled, items)
    labelled = with_ids_as_pictures(labelled)
    if not labelled.features.columns:
        raise InputError(f"{path} has no features. Pass --items with a table of them.")
    return dataclasses.replace(read, items=labelled)


def read_labels_by_id(path: Path, items: Items, options: Options = DEFAULTS) -> LabelledItems:
    """Reads a file of ids and labels, and finds their `rows` in `items`. It needs no features."""
    read = _read(path, options)
    if read.items.ids is None or items.ids is None:
        without = read.items if read.items.ids is None else items
        raise without.features.missing("id", "Labels are matched by id: name it with --col-id.")
    rows = cells.lookup(read.items.ids.values, items.ids.values)
    if (rows < 0).all():
        items.positions(read.items.ids)  # It raises an error that names the first unknown id.
    notices = (*read.notices, f"{path}: {np.sum(rows < 0):,} labelled items are in no pair.")
    notices = notices if (rows < 0).any() else read.notices
    is_known, judges = rows >= 0, None if read.judges is None else read.judges[rows >= 0]
    return LabelledItems(
        read.items.take(is_known), read.labels[is_known], notices, rows[is_known], judges
    )


def _read(path: Path, options: Options) -> LabelledItems:
    """Returns the file's items that have a label."""
    table = read_table(path, options.preferring("labels"), text=id_names(options)).without_totals()
    name = table.find(options.col_label, "--col-label", *roles.LABEL)
    if name is None:
        raise table.missing("label", "Name the column of labels with --col-label.")
    labels = _labels(table[name], table.source)
    known = ~np.isnan(labels)
    labelled = as_items(table.without([name]).take(known), options)
    notices = labelled.notices
    if not known.all():
        notices += (f"{path}: {np.sum(~known):,} of {len(known):,} items have no label yet.",)
    if labelled.ids is not None and not labelled.features.columns:
        check_unique(labelled)
    judge = table.match("judge")
    judges = cells.text(table[judge]).to_numpy(zero_copy_only=False)[known] if judge else None
    return LabelledItems(labelled, labels[known].astype(np.int32), notices, judges=judges)


def _labels(column: Column, file: str) -> np.ndarray:
    labels = cells.booleans(column)
    if np.isnan(labels).all():
        raise InputError(f"{file}: no item has a label yet; {column.name!r} is blank.")
    written = cells.text(column)
    minus, zero = (cells.lookup(written, [n, f"{n}.0"]) >= 0 for n in ("-1", "0"))
    if zero.any():
        refuse(column, minus, "the labels have both -1 and 0. Leave an unknown label blank.")
    return labels


def _with_features_from(labelled: Items, items: Items) -> Items:
    """Returns the labelled items, with the features that they lack looked up in `items` by id."""
    if labelled.ids is None:
        raise labelled.features.missing("id", "Name it with --col-id, or give the items' features.")
    found = items.features.take(items.positions(labelled.ids))
    rest = [name for name in found if not labelled.features.match(name)]
    if absent := [name for name in items.context if name in rest]:
        raise labelled.features.missing(
            absent[0], "The pairs have that context, so labelled items need it too."
        )
    columns = [
        *(found[name] for name in rest),
        *(labelled.features[name] for name in labelled.features),
    ]
    return Items(Table.of_columns(columns, len(found), found.source), labelled.ids)
