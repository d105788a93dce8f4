"""The items that need the organiser's attention, and judges' reports of broken ones."""

import collections
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from confdiff_jax.collecting import database
from confdiff_jax.collecting.inventory import Catalogue
from confdiff_jax.collecting.matching import BROKEN, CHANGED, GONE, label_of

_MOST_LISTED = 30


class Entry(NamedTuple):
    number: int
    label: str
    reported_by: list[str]


class Listing(NamedTuple):
    """The first few items of one kind, and how many there are in all."""

    entries: list[Entry]
    total: int


def report(db: Connection, judge: int, item: int) -> None:
    db.execute("INSERT OR IGNORE INTO reports VALUES (?, ?)", [item, judge])


def dismiss(db: Connection, item: int) -> None:
    db.execute("DELETE FROM reports WHERE item = ?", [item])


def listings(folder: Path, catalogue: Catalogue) -> dict[str, Listing]:
    """Returns the items that are changed, reported, broken, retired and gone, if there are any."""
    stored, reporters = catalogue.matching.stored, collections.defaultdict(list)
    query = "SELECT item, name FROM reports JOIN judges ON judges.id = judge"
    for item, name in database.read(folder, query):
        reporters[item].append(name)
    hidden = (
        stored.iloc[:0]
        if len(catalogue.shown) == len(stored)
        else stored[~catalogue.matching.is_shown]
    )
    is_retired = hidden.is_retired == 1
    kinds = {
        CHANGED: hidden[(hidden.state == CHANGED) & ~is_retired],
        "reported": stored.loc[[item for item in reporters if catalogue.shows([item])]],
        BROKEN: hidden[(hidden.state == BROKEN) & ~is_retired],
        "retired": hidden[is_retired],
        GONE: hidden[(hidden.state == GONE) & ~is_retired],
    }
    return {
        kind: Listing(
            [
                Entry(row.Index, label_of(row), reporters.get(row.Index, []))
                for row in some.head(_MOST_LISTED).itertuples()
            ],
            len(some),
        )
        for kind, some in kinds.items()
        if len(some)
    }
