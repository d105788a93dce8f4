"""A table of items: ids, and the columns that may become features."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, files, frames, media, origins, pictures, roles
from confdiff_jax.analysis.tables.columns import key, quote
from confdiff_jax.analysis.tables.options import DEFAULTS, Options
from confdiff_jax.analysis.tables.origins import refuse
from confdiff_jax.analysis.tables.records import outputs, systems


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

    features: pd.DataFrame
    ids: pd.Series | None
    notices: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    identity: np.ndarray | None = None
    context: tuple[str, ...] = ()
    judged_only: bool = False

    @property
    def source(self) -> str:
        """What messages call the items' table."""
        return origins.source(self.features)

    def positions(self, column: pd.Series) -> np.ndarray:
        """Returns the row of each id in a column of another table, and refuses an unknown id."""
        if self.ids is None:
            raise frames.missing(self.features, "id", "Name the column of ids with --col-id.")
        found = self.rows_of(cells.arrow(cells.ids(column)))
        problem = f"{self.source} has no id {{}}"
        if self.judged_only:
            problem += " in a judged pair. Give every item's features, with --items"
        refuse(column, found < 0, f"{problem}. Ids are text, so case and leading zeros count.")
        return found

    def rows_of(self, ids: pa.Array) -> np.ndarray:
        """Returns the row of each id, or of the stand-in that a sheet gave it, or else -1."""
        assert self.ids is not None
        found = cells.lookup(ids, cells.arrow(self.ids))
        if found.min(initial=0) < 0:
            found = np.maximum(found, cells.lookup(ids, cells.arrow(outputs.masked(self.ids))))
        return found

    def take(self, rows: np.ndarray | slice) -> "Items":
        """Returns some of the items."""
        ids = None if self.ids is None else self.ids.iloc[rows]
        identity = None if self.identity is None else self.identity[rows]
        return dataclasses.replace(
            self, features=self.features.iloc[rows], ids=ids, identity=identity
        )

    def without(self, names: Sequence[str]) -> "Items":
        """Returns the items with these columns moved from `features` to `ignored`."""
        features = frames.without(self.features, names)
        return dataclasses.replace(self, features=features, ignored=(*self.ignored, *names))

    def with_notice(self, notice: str) -> "Items":
        """Returns the items with one more notice to print."""
        return dataclasses.replace(self, notices=(*self.notices, notice))

    def with_columns(self, **columns: np.ndarray) -> pd.DataFrame:
        """Returns a DataFrame of the ids, if there are any, and the given columns."""
        ids = {} if self.ids is None else {"id": self.ids.array}
        return pd.DataFrame(ids | columns)


def read_items(path: Path, options: Options = DEFAULTS) -> Items:
    """Reads the items that pairs or labels refer to, from a table or a folder. No id may repeat."""
    notices: list[str] = []
    return _of_table(read_with_ids(path, options.preferring("items"), notices), options, notices)


def read_named_items(path: Path, options: Options, names: Callable[[], pa.Array]) -> Items:
    """Reads the items as systems' outputs, if the answers' `names` for them are outputs' ids."""
    notices: list[str] = []
    frame = read_with_ids(path, options.preferring("items"), notices)
    readings = []
    if options.systems is None:
        readings = systems.long_readings(frame, list(frame))
        readings += systems.wide_readings(frame, options)
    most, known = 0, names() if readings else None
    for each in readings:
        tried = dataclasses.replace(options, systems=each.columns)
        with contextlib.suppress(InputError):
            if (count := int(np.sum(_of_table(frame, tried, []).rows_of(known) >= 0))) > most:
                most, options = count, tried
    return read_items(path, options) if most else _of_table(frame, options, notices)


def _of_table(frame: pd.DataFrame, options: Options, notices: list[str]) -> Items:
    frame = outputs.in_long_form(frame, options) if options.systems else frame
    items = as_items(frame, options, notices)
    check_unique(items)
    return with_ids_as_pictures(items)


def read_with_ids(path: Path, options: Options, notices: list[str]) -> pd.DataFrame:
    """Reads a table of items or of labels, whose ids and systems' outputs stay text."""
    texts = (roles.keys([options.col_id]) or set(roles.ID)) | roles.keys(options.systems or ())
    frame = files.read_table(path, options, notices, stays_text=lambda name: key(name) in texts)
    return files.without_totals(frame, notices)


def with_ids_as_pictures(items: Items) -> Items:
    """Gives items that have no features the pictures or recordings that their ids name, if any."""
    if list(items.features) or items.ids is None:
        return items
    if not ((are_pictures := pictures.holds_pictures(items.ids)) or media.holds_media(items.ids)):
        return items
    column = {pictures.COLUMN if are_pictures else media.COLUMN: items.ids}
    return dataclasses.replace(
        items, features=frames.assembled(column, len(items.ids), items.source)
    )


def stream_items(path: Path, options: Options = DEFAULTS) -> Iterator[Items]:
    """Yields the items to predict for, in chunks. Ids may repeat, and every column is kept."""
    notices: list[str] = []
    for chunk in files.read_chunks(path, options.preferring("items"), notices):
        name, told = frames.find(chunk, options.col_id, "--col-id", *roles.ID), tuple(notices)
        if not name and (likely := [n for n in chunk if roles.IDENTIFIER.fullmatch(key(n))]):
            told += (f"{path} has no 'id'. To carry {quote(likely[0])} over, pass --col-id.",)
        yield Items(chunk, cells.ids(chunk[name]) if name else None, told)


def as_items(frame: pd.DataFrame, options: Options, notices: list[str]) -> Items:
    """Splits a table into ids and features."""
    name = frames.find(frame, options.col_id, "--col-id", *roles.ID)
    ids, others = cells.ids(frame[name]) if name else None, (n for n in frame if n != name)
    kept = set(roles.feature_columns(others, origins.source(frame), options, notices))
    return Items(frame, ids, tuple(notices)).without([name for name in frame if name not in kept])


def check_unique(items: Items) -> None:
    """Refuses an id that repeats."""
    if items.ids is not None:
        first = cells.lookup(cells.arrow(items.ids), cells.arrow(items.ids))
        repeats = first != np.arange(len(first))
        row = items.ids.index[first[repeats.argmax()]]
        refuse(items.ids, repeats, f"the id {{}} is already in row {row}.")
