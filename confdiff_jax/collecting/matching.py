"""Which row of the file is which of the collection's items. Nothing here writes anything.

An item is known by its id, or if either side has none, by its content. Its position never counts.
"""

import collections
import dataclasses
import json
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError, NoRowsError
from confdiff_jax.analysis import contents
from confdiff_jax.analysis.tables import Items, cells, frames, origins, pictures
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.collecting.items import Source
from confdiff_jax.collecting.showing.visible import repeats_in_a_list
from confdiff_jax.migrations.collections import upgraded_items

PRESENT, GONE, CHANGED, BROKEN = "present", "gone", "changed", "broken"


@dataclasses.dataclass(frozen=True, eq=False)
class Matching:
    """The collection's items beside a `source`, which is None if none can be read.

    Attributes:
        stored: as `database.stored_items`, with each item's state, id and group brought up to date.
        rows: each item's row in the source, or -1.
    """

    stored: pd.DataFrame
    source: Source | None
    rows: np.ndarray

    @classmethod
    def of(cls, stored: pd.DataFrame, source: Source | None) -> Self:
        if source is None:
            return cls(stored.assign(state=GONE), None, np.full(len(stored), -1))
        _check_files_are_there(stored, source)
        stored = upgraded_items(stored, source.items, source.contents, source.is_as_in_version_1)
        rows, stored, ids = _rows_of(stored, source), stored.copy(), source.items.ids
        now, is_here = np.array([*source.contents, None], object)[rows], rows >= 0
        stored.loc[is_here, "pair_group"] = np.array(source.groups, object)[rows[is_here]]
        if ids is not None:
            stored.loc[is_here, "id"] = ids.to_numpy()[rows[is_here]]
            stored.loc[is_here, "has_id"] = 1
        causes = [pd.isna(now), now != stored.content.to_numpy(), stored.state == BROKEN]
        stored["state"] = np.select(causes, [GONE, CHANGED, BROKEN], PRESENT).astype(object)
        return cls(stored, source, rows)

    @property
    def is_present(self) -> np.ndarray:
        """Whether the source has each item as the judges saw it. A retired one may be present."""
        return (self.stored.state == PRESENT).to_numpy()

    @property
    def is_shown(self) -> np.ndarray:
        return self.is_present & (self.stored.is_retired == 0).to_numpy()

    @property
    def is_in_doubt(self) -> np.ndarray:
        """Whether each item may have changed since version 1, which the organiser must decide."""
        return ((self.stored.state == CHANGED) & self.stored.content.isna()).to_numpy()

    @property
    def has_ids(self) -> bool:
        return bool(self.stored.has_id.any())

    def with_new_items(self) -> Self:
        """Adds the rows that are not yet items, unless they repeat a row or lack a file."""
        source, stored = self.source, self.stored
        assert source is not None
        items, hashes = source.items, np.array(source.contents, object)
        rows = np.setdiff1d(np.flatnonzero(pd.notna(hashes) & ~repeats_in_a_list(items)), self.rows)
        if items.ids is not None:
            ids = items.ids.to_numpy()[rows]
        elif len(stored):
            last = max((int(each) for each in stored.id if each.isdecimal()), default=0)
            ids = last + 1 + np.arange(len(rows))
        else:
            ids = items.features.index[rows]
        values = {
            "id": list(map(str, ids)),
            "has_id": int(items.ids is not None),
            "content": hashes[rows],
            "cells": None,
            "state": PRESENT,
            "is_retired": 0,
            "pair_group": np.array(source.groups, object)[rows],
        }
        new = pd.DataFrame(values, len(stored) + np.arange(len(rows)), dtype=object)
        stored = pd.concat([stored, new]) if len(stored) else new
        return type(self)(stored, source, np.r_[self.rows, rows])

    def number_of(self, name: str) -> int:
        """Returns the number of the item that has this id or, with no ids, these cells."""
        for row in self.stored.itertuples():
            if name in (row.id, label_of(row)):
                return row.Index
        raise InputError(f"No item is called {quote(name)}.")

    def ids(self) -> np.ndarray:
        """Returns a different text for each item."""
        ids = self.stored.id.to_numpy(object)
        return np.where(self.stored.has_id == 0, "row " + ids, ids) if self.has_ids else ids

    def all_items(self, shown: list[str], *, with_lost_paths: bool = False) -> Items:
        """Returns a row for each item, in the order of their numbers.

        One that is not present has blanks, or if it has no id, the `shown` cells that it had.
        """
        count, where = len(self.stored), "The collection's items"
        here, lost = np.flatnonzero(self.is_present), np.flatnonzero(~self.is_present)
        table = self.source.items.features if self.source else None
        kept = [
            dict(zip(shown, json.loads(row or "[]"), strict=False))
            for row in self.stored.cells[lost]
        ]

        def made_up(name: str, values: pa.Array, decimal: str | None = None) -> pd.Series:
            origin = origins.Origin(where, decimal)
            return frames.of_arrays({name: values}, range(1, len(values) + 1), origin)[name]

        def whole(name: str) -> pd.Series:
            values = [row.get(name) for row in kept]
            if table is None:
                return made_up(name, cells.arrow(values))
            column = table[name].iloc[self.rows[here]]
            if not len(lost):
                return column
            if pictures.holds_pictures(column) and not with_lost_paths:
                values = [None] * len(lost)
            former = made_up(name, cells.arrow(values), origins.decimal(column))
            return frames.stack(name, [column, former]).iloc[np.argsort(np.r_[here, lost])]

        names = list(table) if table is not None else [] if self.has_ids else shown
        source = where if table is None else origins.source(table)
        features = frames.assembled({name: whole(name) for name in names}, count, source)
        ids = made_up("id", pa.array(self.ids(), cells.TEXT))
        return Items(features, ids if self.has_ids else None)


def _check_files_are_there(stored: pd.DataFrame, source: Source) -> None:
    """With all its files gone, a column of paths would pass for text, and be shown."""
    features = source.items.features
    if stored.content.notna().any() and not stored.content.isin(source.contents).any():
        for column in filter(contents.names_lost_files, (features[name] for name in features)):
            raise NoRowsError(f"{pictures.why_not_found(column)}.")


def _rows_of(stored: pd.DataFrame, source: Source) -> np.ndarray:
    ids = source.items.ids
    rows, by_id = np.full(len(stored), -1), (stored.has_id == 1).to_numpy() & (ids is not None)
    if ids is not None:
        rows[by_id] = cells.lookup(pa.array(stored.id[by_id], cells.TEXT), cells.arrow(ids))
    if not by_id.all():
        free = collections.defaultdict(list)
        for row in np.setdiff1d(np.arange(len(source.contents)), rows)[::-1]:
            free[source.contents[row]].append(row)
        for number, content in stored.content[~by_id].dropna().items():
            rows[number] = free[content].pop() if free[content] else -1
    return rows


def label_of(row: pd.Series) -> str:
    """Returns what to call a stored item, for the organiser."""
    if row.has_id or not row.cells:
        return row.id
    return ", ".join(cells.spell(value) or "" for value in json.loads(row.cells))[:100]
