"""Finding a column by name, and telling the user where a cell is.

A frame from a file remembers its origin, through any selection of rows or columns: its index
holds the row numbers that a spreadsheet shows, and `attrs["source"]` the file. Items built
from a file of pairs or labels have the index (row, row in that file, side); see `origin`.
"""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from confdiff_jax.errors import InputError


def key(name: object) -> str:
    """Returns the form in which names are compared.

    >>> key(" Item  A "), key("ITEM_A")
    ('item_a', 'item_a')
    """
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", str(name)).casefold().strip())


def by_key(names: Iterable[str], source: str) -> dict[str, str]:
    """Maps each name's key to the name, and refuses two names with one key."""
    found: dict[str, str] = {}
    for name in names:
        if key(name) in found:
            raise InputError(
                f"{source} has two columns named {quote(name)} (case and spaces do not count). "
                "Rename one."
            )
        found[key(name)] = name
    return found


def find(frame: pd.DataFrame, chosen: str | None, flag: str, *usual: str) -> str | None:
    """Returns the column that a flag chose, or else the first usual one that is there."""
    names = by_key(frame.columns, source(frame))
    if chosen is None:
        return next((names[name] for name in usual if name in names), None)
    if key(chosen) not in names:
        raise missing(frame, chosen, f"Check {flag}.")
    return names[key(chosen)]


def missing(frame: pd.DataFrame, name: str, advice: str) -> InputError:
    """Returns the error for a column that is not there."""
    return InputError(
        f"{source(frame)} has no column {quote(name)}; it has {listed(frame.columns)}. {advice}"
    )


def source(data: pd.DataFrame | pd.Series) -> str:
    """Returns the name of the file that the data came from."""
    return data.attrs.get("source", "The table")


def origin(
    joined: pd.DataFrame, shared: Iterable[str], sides: tuple[str, str] = ("{}", "{}")
) -> dict[str, object]:
    """Returns the `attrs` for items that take their `shared` columns from the `joined` table.

    `sides` turns any other column's name into the one that its file has for side a or b.
    """
    return {
        "joined": source(joined),
        "joined_decimal": joined.attrs["decimal"],
        "shared": tuple(shared),
        "sides": sides,
    }


def decimal(column: pd.Series) -> str | None:
    """Returns the decimal mark of the file that a column came from."""
    is_shared = column.name in column.attrs.get("shared", ())
    return column.attrs.get("joined_decimal" if is_shared else "decimal")


def where(column: pd.Series, position: int) -> str:
    """Returns a cell's file, row and column."""
    file, row, name = source(column), column.index[position], column.name
    if isinstance(row, tuple) and "joined" in column.attrs:
        row, joined_row, side = row
        if name in column.attrs["shared"]:
            file, row = column.attrs["joined"], joined_row
        else:
            name = column.attrs["sides"][side].format(name)
    return f"{file}, row {row}, column {quote(name)}"


def refuse(column: pd.Series, bad: np.ndarray, problem: str) -> None:
    """Raises for the first bad cell, if there is one. `{}` in `problem` stands for its value."""
    if count := np.count_nonzero(bad):
        first = int(np.argmax(bad))
        value = column.iloc[first]
        shown = f"{value:.15g}" if isinstance(value, float | np.floating) else quote(value)
        others = f" (The first of {count:,} such cells.)" if count > 1 else ""
        raise InputError(f"{where(column, first)}: {problem.replace('{}', shown)}{others}")


def quote(value: object) -> str:
    """Returns a user's text, short and safe for a terminal."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], most: int = 12) -> str:
    """Returns the first few values, quoted."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + rest
