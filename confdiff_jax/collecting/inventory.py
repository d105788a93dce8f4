"""Keeping the server's items in step with their file, and with the organiser's decisions."""

import collections
import dataclasses
import math
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError, NoRowsError
from confdiff_jax._support.progress import notice
from confdiff_jax.analysis import contents
from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.tables import pictures
from confdiff_jax.analysis.tables.columns import listed
from confdiff_jax.collecting import database, items, recordings
from confdiff_jax.collecting.collection import Collection
from confdiff_jax.collecting.database import Database
from confdiff_jax.collecting.items import Source
from confdiff_jax.collecting.matching import BROKEN, CHANGED, GONE, PRESENT, Matching, label_of
from confdiff_jax.collecting.showing.display import Display
from confdiff_jax.migrations.collections import DIFFERS

_NEWS = {
    GONE: "Gone, with their answers kept",
    CHANGED: "Changed, and not shown until you decide on the organiser's page",
    BROKEN: "Not shown, since they cannot be opened",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Catalogue:
    """The items at one moment, by their numbers.

    Attributes:
        shown: those that judges may be asked about.
        partners: for each of those, the shown items of its group, itself included.
        pair_count: how many pairs they make.
        rendered: the HTML of tasks that will be sent again, by their ids.
    """

    matching: Matching
    display: Display
    shown: list[int]
    partners: dict[int, list[int]]
    pair_count: int
    rendered: dict[int, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, matching: Matching, is_grouped: bool) -> Self:
        shown, members = np.flatnonzero(matching.is_shown).tolist(), collections.defaultdict(list)
        groups, source = matching.stored.pair_group[shown].tolist(), matching.source
        for number, group in zip(shown, groups, strict=True):
            members[group].append(number)
        display = Display()
        if source:
            display = Display.of(source.items, source.groups if is_grouped else None)
        partners = {number: members[group] for number, group in zip(shown, groups, strict=True)}
        pair_count = sum(math.comb(len(each), 2) for each in members.values())
        return cls(matching, display, shown, partners, pair_count)

    def shows(self, numbers: list[int]) -> bool:
        """Returns whether these items may be shown together."""
        first = self.partners.get(numbers[0])
        return first is not None and self.partners.get(numbers[-1]) is first

    def rows(self, numbers: list[int]) -> list[int]:
        return self.matching.rows[numbers].tolist()


class Inventory:
    """The server's current `catalogue`. Read that inside a transaction, to have the two agree.

    Attributes:
        trouble: why the items' file cannot be read just now, if it cannot.
        version: goes up whenever the items that are shown may have changed.
    """

    catalogue: Catalogue

    def __init__(
        self, folder: Path, collection: Collection, db: Database, source: Source | None
    ) -> None:
        self._folder, self._collection, self._db = folder, collection, db
        self._lock, self._source = threading.RLock(), source
        self.trouble: str | None = None
        self.version = 0
        self._stamps = self._last_seen = items.stamps(folder, collection, source)
        self._read(source)

    def refresh(self) -> None:
        """Reads the items again if they have changed. It waits for a file that is being written."""
        seen = items.stamps(self._folder, self._collection, self._source)
        before, self._last_seen = self._last_seen, seen
        if seen != self._stamps and seen == before:
            self._read(None)
            self._stamps = seen

    def decide(self, decision: str, numbers: Iterable[int]) -> None:
        """Carries out one of the organiser's decisions about these items.

        They are "retire", "restore" and, for changed items, "same" and "new".
        """
        with self._lock:
            matching = self.catalogue.matching
            stored, rows = matching.stored.copy(), matching.rows
            for number in numbers:
                if decision in ("retire", "restore"):
                    stored.loc[number, "is_retired"] = int(decision == "retire")
                elif stored.state[number] == CHANGED and matching.source:
                    if decision == "same":
                        stored.loc[number, "content"] = matching.source.contents[rows[number]]
                    else:  # Its row then matches nothing, and joins as a new item.
                        stored.loc[number, "id"] = f"{stored.id[number]} (earlier, {number})"
            self._store(matching.stored, stored, matching.source)

    def _read(self, source: Source | None) -> None:
        with self._lock:
            with database.reading(self._folder) as db:
                stored = database.stored_items(db)
            try:
                source = source or items.read_again(self._folder, self._collection)
                self._store(stored, stored, source)
                self.trouble, self._source = None, source
            except InputError as error:
                self.trouble = str(error)
                notice(f"Warning: {error}")
                # A slip in editing the file must not stop a study that is under way.
                if isinstance(error, NoRowsError) or not self.version:
                    self._store(stored, stored, None)

    def _store(self, before: pd.DataFrame, stored: pd.DataFrame, source: Source | None) -> None:
        """Matches the items with the source, and writes what differs from `before`."""
        matching = Matching.of(stored, source)
        if source:
            matching = self._with_arrivals(before, matching, source)
        after = matching.stored
        old = before.reindex(after.index)
        differs = ((after != old) & ~(after.isna() & old.isna())).any(axis=1)
        catalogue = Catalogue.of(matching, self._collection.within is not None)
        with self._db.transaction() as db:
            database.store_items(db, after[differs])
            if differs.any():
                db.execute("DELETE FROM queue")
            self.catalogue, self.version = catalogue, self.version + 1
        if source and (matching.is_in_doubt & differs).any():
            notice(f"{source.items.source} {DIFFERS}.")
        if len(before):
            _tell(old[differs], after[differs])

    def _with_arrivals(self, before: pd.DataFrame, matching: Matching, source: Source) -> Matching:
        """Adds new items, and accepts a change to one that no judge has been given."""
        matching = matching.with_new_items()
        stored, rows, features = matching.stored, matching.rows, source.items.features
        if len(changed := stored.index[stored.state == CHANGED]):
            query = "SELECT item_a FROM tasks UNION SELECT ifnull(item_b, item_a) FROM tasks"
            given = [item for (item,) in database.read(self._folder, query)]
            for number in changed.difference(given):
                stored.loc[number, ["content", "state"]] = source.contents[rows[number]], PRESENT
        if source.items.ids is None:
            lacking = np.flatnonzero(stored.cells.isna() & (rows >= 0))
            stored.loc[lacking, "cells"] = contents.as_json(
                source.items, list(features), rows[lacking]
            )
        if len(before):  # A new collection's files have been checked.
            old = before.reindex(stored.index)
            is_unchecked = (old.state != PRESENT) | (old.content != stored.content)
            looks = Appearance.of(features)
            for number in np.flatnonzero(is_unchecked & (stored.state == PRESENT)):
                try:
                    for column in looks.pictures:
                        pictures.open_picture(column, rows[number], least_side=1)
                    for column in looks.media:
                        recordings.check(pictures.path_of(column, rows[number]))
                except InputError as error:
                    notice(str(error))
                    stored.loc[number, "state"] = BROKEN
        return matching


def _tell(old: pd.DataFrame, new: pd.DataFrame) -> None:
    is_edited = old.content.notna() & (old.content != new.content) & (new.state == PRESENT)
    news = {"New items": old.id.isna() & (new.state == PRESENT), "Shown as they are now": is_edited}
    news |= {text: (new.state == state) & (old.state != state) for state, text in _NEWS.items()}
    for text, which in news.items():
        if which.any():
            notice(f"{text}: {listed(map(label_of, new[which].itertuples()), 5)}.")
