"""A table of items: ids, and the columns that may become features."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from confdiff_jax.analysis.tables import cells, media, pictures, roles
from confdiff_jax.analysis.tables.columns import Column, key, quote, refuse
from confdiff_jax.analysis.tables.options import DEFAULTS, Options
from confdiff_jax.analysis.tables.reading import read_chunks, read_table
from confdiff_jax.analysis.tables.table import Table


@dataclasses.dataclass(frozen=True, eq=False)
class Items:
    """Items as read from a file.

    Attributes:
        features: a row for each item, for the encoder. It never includes the ids.
        ids: their ids as text, or `None` if the file has none.
        notices: what the user should be told about the reading.
        ignored: the columns of the file that are not in `features`.
        identity: an item number for each row, where an item has a row for each context that it
            appears in. `None` if every row is a different item.
        context: the features that describe a pair as a whole, and were copied to both items.
        judged_only: whether they were collected from a file of answers, so that unjudged items are
            missing.
    """

    features: Table
    ids: Column | None
    notices: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    identity: np.ndarray | None = None
    context: tuple[str, ...] = ()
    judged_only: bool = False

    def positions(self, column: Column) -> np.ndarray:
        """Returns the row of each id in a column of another table, and refuses an unknown id."""
        if self.ids is None:
            raise self.features.missing("id", "Name the column of ids with --col-id.")
        found = cells.lookup(cells.ids(column).values, self.ids.values)
        problem = f"{self.features.source} has no id {{}}"
        if self.judged_only:
            problem += " in a judged pair. Give every item's features, with --items"
        refuse(column, found < 0, f"{problem}. Ids are text, so case and leading zeros count.")
        return found

    def take(self, rows: np.ndarray | slice) -> "Items":
        """Returns some of the items."""
        ids = None if self.ids is None else self.ids.take(rows)
        identity = None if self.identity is None else self.identity[rows]
        return dataclasses.replace(
            self, features=self.features.take(rows), ids=ids, identity=identity
        )

    def without(self, names: Sequence[str]) -> "Items":
        """Returns the items with these columns moved from `features` to `ignored`."""
        features = self.features.without(names)
        return dataclasses.replace(self, features=features, ignored=(*self.ignored, *names))

    def with_notice(self, notice: str) -> "Items":
        """Returns the items with one more notice to print."""
        return dataclasses.replace(self, notices=(*self.notices, notice))

    def with_columns(self, **columns: np.ndarray) -> pd.DataFrame:
        """Returns a DataFrame of the ids, if there are any, and the given columns."""
        ids = {} if self.ids is None else {"id": cells.for_pandas(self.ids.values)}
        return pd.DataFrame(ids | columns)


def read_items(path: Path, options: Options = DEFAULTS) -> Items:
    """Reads the items that pairs or labels refer to, from a table or a folder of pictures.

    No id may repeat.
    """
    table = read_table(path, options.preferring("items"), text=id_names(options))
    items = as_items(table.without_totals(), options)
    check_unique(items)
    return with_ids_as_pictures(items)


def with_ids_as_pictures(items: Items) -> Items:
    """Gives items that have no features the pictures or recordings that their ids name, if any."""
    if items.features.columns or items.ids is None:
        return items
    if not ((are_pictures := pictures.holds_pictures(items.ids)) or media.holds_media(items.ids)):
        return items
    column = items.ids.renamed(pictures.COLUMN if are_pictures else media.COLUMN)
    return dataclasses.replace(items, features=items.features.with_columns([column]))


def stream_items(path: Path, options: Options = DEFAULTS) -> Iterator[Items]:
    """Yields the items to predict for, in chunks. Ids may repeat, and every column is kept."""
    for chunk in read_chunks(path, options.preferring("items")):
        name = chunk.find(options.col_id, "--col-id", *roles.ID)
        notices = chunk.notices
        if not name and (likely := [n for n in chunk if roles.IDENTIFIER.fullmatch(key(n))]):
            notices += (f"{path} has no 'id'. To carry {quote(likely[0])} over, pass --col-id.",)
        yield Items(chunk, cells.ids(chunk[name]) if name else None, notices)


def id_names(options: Options) -> list[str]:
    """Returns the names that the column of ids can have."""
    return [options.col_id] if options.col_id else list(roles.ID)


def as_items(table: Table, options: Options) -> Items:
    """Splits a table into ids and features."""
    notices = list(table.notices)
    name = table.find(options.col_id, "--col-id", *roles.ID)
    ids = cells.ids(table[name]) if name else None
    others = (column for column in table.columns if column != name)
    kept = set(roles.feature_columns(others, table.source, options, notices))
    return Items(table, ids, tuple(notices)).without([name for name in table if name not in kept])


def check_unique(items: Items) -> None:
    """Refuses an id that repeats."""
    if items.ids is None:
        return
    first = cells.lookup(items.ids.values, items.ids.values)
    repeats = first != np.arange(len(first))
    row = items.features.frame.index[first[repeats.argmax()]]
    refuse(items.ids, repeats, f"the id {{}} is already in row {row}.")
