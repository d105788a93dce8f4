"""Labelled items: anchors for a fit, or the truth for an evaluation."""

import contextlib
import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, roles
from confdiff_jax.tables.columns import find, key, missing, origin, refuse, source
from confdiff_jax.tables.items import Items, as_items, check_unique, id_names
from confdiff_jax.tables.options import DEFAULTS, Options
from confdiff_jax.tables.reading import read_chunks, read_table


@dataclasses.dataclass(frozen=True, eq=False)
class LabelledItems:
    """Items, and a label of 0 or 1 for each."""

    items: Items
    labels: np.ndarray
    notices: tuple[str, ...]


def read_labels(
    path: Path, items: Items | None = None, options: Options = DEFAULTS
) -> LabelledItems:
    """Reads labels beside ids from `items`, or beside their own features.

    Ids are looked up unless the file has all of the items' features itself. Otherwise its
    columns, such as a context, are laid over those of the items.
    """
    table = read_table(path, options.preferring("labels"), text=id_names(options))
    name = find(table, options.col_label, "--col-label", *roles.LABEL)
    if name is None:
        raise missing(table, "label", "Name the column of labels with --col-label.")
    labels = _labels(table.pop(name))
    known = ~np.isnan(labels)
    own = as_items(table[known], options)
    notices = own.notices
    if not known.all():
        notices += (f"{path}: {np.sum(~known):,} of {len(known):,} items have no label yet.",)
    if own.ids is not None and own.features.columns.empty:
        check_unique(own.ids)
    if items is not None and not roles.keys(items.features) <= roles.keys(own.features):
        own = _looked_up(own, items)
    if own.features.columns.empty:
        raise InputError(f"{path} has no features. Pass --items with a table of them.")
    return LabelledItems(own, labels[known].astype(np.int32), notices)


def holds_pairs(path: Path, options: Options = DEFAULTS) -> bool:
    """Tells from its columns whether a file holds pairs, as opposed to labelled items."""
    with contextlib.closing(read_chunks(path, options)) as chunks:
        top = next(chunks)
    names = roles.keys(top.columns)
    if names & roles.keys([options.col_diff, options.col_a]):
        return True
    if names & roles.keys([options.col_label]):
        return False
    words = [set(name.replace(".", "_").split("_")) for name in names]
    is_preference = all(any(side in w for w in words) for side in ("chosen", "rejected"))
    has_sides = all(any(side in w for w in words) for side in "ab")
    if is_preference or (has_sides and names & set(roles.DIFF)):
        return True
    if names & set(roles.LABEL):
        return False
    raise missing(top, "label", "Name the labels with --col-label, or for pairs use --col-diff.")


def _labels(column: pd.Series) -> np.ndarray:
    labels = cells.booleans(column)
    if np.isnan(labels).all():
        raise InputError(f"{source(column)}: no item has a label yet; {column.name!r} is blank.")
    written = cells.text(column)
    minus, zero = (cells.lookup(written, [n, f"{n}.0"]) >= 0 for n in ("-1", "0"))
    if zero.any():
        refuse(column, minus, "the labels have both -1 and 0. Leave an unknown label blank.")
    return labels


def _looked_up(own: Items, items: Items) -> Items:
    if own.ids is None:
        raise missing(own.features, "id", "Name it with --col-id, or give the items' features.")
    found = items.features.iloc[items.positions(own.ids)]
    given = roles.keys(own.features)
    columns = {name: found[name].array for name in found if key(name) not in given}
    if absent := [name for name in found.attrs.get("shared", ()) if name in columns]:
        raise missing(own.features, absent[0], "A label needs its context.")
    columns |= {name: own.features[name].array for name in own.features}
    stacked = isinstance(found.index, pd.MultiIndex)  # The items came from inline pairs.
    side = found.index.get_level_values(2) if stacked else np.zeros(len(found), int)
    index = pd.MultiIndex.from_arrays([found.index.get_level_values(0), own.ids.index, side])
    features = pd.DataFrame(columns, index)
    sides = found.attrs.get("sides", ("{}", "{}"))
    features.attrs = found.attrs | origin(own.features, own.features.columns, sides)
    return Items(features, own.ids)
