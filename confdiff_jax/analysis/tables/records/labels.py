"""Reading labelled items, to calibrate a fit or to evaluate a model."""

import dataclasses
from pathlib import Path

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, frames, roles
from confdiff_jax.analysis.tables.options import DEFAULTS, Options
from confdiff_jax.analysis.tables.origins import refuse
from confdiff_jax.analysis.tables.records import items as item_records
from confdiff_jax.analysis.tables.records.items import Items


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
    labelled = item_records.with_ids_as_pictures(labelled)
    if labelled.features.columns.empty:
        raise InputError(f"{path} has no features. Pass --items with a table of them.")
    return dataclasses.replace(read, items=labelled)


def read_labels_by_id(path: Path, items: Items, options: Options = DEFAULTS) -> LabelledItems:
    """Reads a file of ids and labels, and finds their `rows` in `items`. It needs no features."""
    read = _read(path, options)
    if read.items.ids is None or items.ids is None:
        without = read.items if read.items.ids is None else items
        raise frames.missing(
            without.features, "id", "Labels are matched by id: name it with --col-id."
        )
    rows = cells.lookup(cells.arrow(read.items.ids), cells.arrow(items.ids))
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
    notices: list[str] = []
    frame = item_records.read_with_ids(path, options.preferring("labels"), notices)
    if (name := frames.find(frame, options.col_label, "--col-label", roles.LABEL)) is None:
        raise frames.missing(frame, "label", "Name the column of labels with --col-label.")
    labels, written = cells.booleans(frame[name]), cells.text(frame[name])
    if not (known := ~np.isnan(labels)).any():
        raise InputError(f"{path}: no item has a label yet; {name!r} is blank.")
    minus, zero = (cells.lookup(written, [n, f"{n}.0"]) >= 0 for n in ("-1", "0"))
    problem = "the labels have both -1 and 0. Leave an unknown label blank."
    refuse(frame[name], minus & zero.any(), problem)
    if not known.all():
        notices.append(f"{path}: {np.sum(~known):,} of {len(known):,} items have no label yet.")
    labelled = item_records.as_items(frames.without(frame, [name]).iloc[known], options, notices)
    if labelled.features.columns.empty:
        item_records.check_unique(labelled)
    judge = frames.match(frame, "judge")
    judges = cells.text(frame[judge]).to_numpy(zero_copy_only=False)[known] if judge else None
    return LabelledItems(labelled, labels[known].astype(np.int32), labelled.notices, judges=judges)


def _with_features_from(labelled: Items, items: Items) -> Items:
    """Returns the labelled items, with the features that they lack looked up in `items` by id."""
    own = labelled.features
    if labelled.ids is None:
        raise frames.missing(own, "id", "Name it with --col-id, or give the items' features.")
    found = items.features.iloc[items.positions(labelled.ids)]
    rest = {name: found[name] for name in found if not frames.match(own, name)}
    if absent := [name for name in items.context if name in rest]:
        raise frames.missing(own, absent[0], "The pairs have that context, so labels need it too.")
    return Items(frames.assembled(rest | dict(own.items()), len(own), items.source), labelled.ids)
