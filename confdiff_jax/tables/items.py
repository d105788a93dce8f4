"""A table of items: ids, and the columns that may become features."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.tables import cells, roles
from confdiff_jax.tables.columns import find, key, missing, quote, refuse, source
from confdiff_jax.tables.options import DEFAULTS, Options
from confdiff_jax.tables.reading import read_chunks, read_table


@dataclasses.dataclass(frozen=True, eq=False)
class Items:
    """Items as read from a file.

    Attributes:
        features: one row an item, for the encoder. Never the ids.
        ids: their ids as text, or `None` if the file has none.
        notices: what the user should be told about the reading.
        ignored: the columns of the file that are not in `features`.
    """

    features: pd.DataFrame
    ids: pd.Series | None
    notices: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    def positions(self, column: pd.Series) -> np.ndarray:
        """Returns the row of each id in a column of another table, and refuses an unknown id."""
        if self.ids is None:
            raise missing(self.features, "id", "Name the column of ids with --col-id.")
        known, wanted = cells.arrow(self.ids), cells.ids(column)
        found = cells.lookup(wanted, known)
        if (found < 0).any():
            hint = _near_miss(wanted[int(found.argmin())].as_py(), known)
            problem = f"{source(self.features)} has no id {{}}"
            if "joined" in self.features.attrs:
                problem += " in a judged pair. Give every item's features, with --items"
            refuse(column, found < 0, f"{problem}.{hint}")
        return found

    def with_columns(self, **columns: np.ndarray) -> pd.DataFrame:
        """Returns the ids, if there are any, beside the given columns."""
        return pd.DataFrame(({} if self.ids is None else {"id": self.ids.array}) | columns)


def read_items(path: Path, options: Options = DEFAULTS) -> Items:
    """Reads the items that pairs or labels refer to. No id may repeat."""
    table = read_table(path, options.preferring("items"), text=id_names(options))
    items = as_items(table, options)
    if items.ids is not None:
        check_unique(items.ids)
    return items


def stream_items(path: Path, options: Options = DEFAULTS) -> Iterator[Items]:
    """Reads items to predict for, a chunk at a time. Ids may repeat, and no column is held back."""
    for chunk in read_chunks(path, options.preferring("items")):
        name = find(chunk, options.col_id, "--col-id", *roles.ID)
        notices = tuple(chunk.attrs["notices"])
        if not name and (likely := [n for n in chunk if roles.IDENTIFIER.fullmatch(key(n))]):
            notices += (f"{path} has no 'id'. To carry {quote(likely[0])} over, pass --col-id.",)
        yield Items(chunk, _ids(chunk[name]) if name else None, notices)


def id_names(options: Options) -> list[str]:
    return [options.col_id] if options.col_id else list(roles.ID)


def as_items(table: pd.DataFrame, options: Options) -> Items:
    """Splits a table into ids and features."""
    notices = list(table.attrs["notices"])
    name = find(table, options.col_id, "--col-id", *roles.ID)
    ids = _ids(table[name]) if name else None
    if ids is not None and key(ids.iloc[-1]) in ("total", "totals", "grand_total", "sum"):
        notices.append(
            f"{source(table)}, row {table.index[-1]}: a row of totals counts as an item."
        )
    others = (column for column in table.columns if column != name)
    kept = set(roles.feature_columns(others, source(table), options, notices))
    ignored = tuple(column for column in table.columns if column not in kept)
    for column in ignored:
        del table[column]  # in place, since pandas 2 would copy a selection
    return Items(table, ids, tuple(notices), ignored)


def check_unique(ids: pd.Series) -> None:
    """Refuses an id that repeats."""
    repeats = ids.duplicated().to_numpy()
    if repeats.any():
        first = ids.index[ids == ids.iloc[repeats.argmax()]][0]
        refuse(ids, repeats, f"the id {{}} is already in row {first}.")


def _ids(column: pd.Series) -> pd.Series:
    ids = pd.Series(cells.for_pandas(cells.ids(column)), column.index, name=column.name)
    ids.attrs = column.attrs
    return ids


def _near_miss(wanted: str, known: pa.Array) -> str:
    """Points out an id that differs only as a spreadsheet or a typist would make it."""

    def loose(ids: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(pc.utf8_lower(ids), r"^0+|\.0+$", "")

    found = cells.lookup(loose(pa.array([wanted], cells.TEXT)), loose(known))[0]
    return f" It has {quote(known[found].as_py())}, but ids are text." if found >= 0 else ""
