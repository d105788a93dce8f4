"""The two places that a pair's features can be: in a table of items, or inline."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.tables import cells, context, roles
from confdiff_jax.tables.columns import by_key, key, listed, origin, source
from confdiff_jax.tables.items import Items
from confdiff_jax.tables.options import Options
from confdiff_jax.tables.sides import Sides

_RATINGS = ("score", "rating", "reward", "rank")  # what a preference was worked out from


class Layout(NamedTuple):
    """The fields of the same names in `JudgedPairs`."""

    items: Items
    identity: np.ndarray
    rows: np.ndarray


def by_id(
    table: pd.DataFrame, two: Sides, shared: list[str], items: Items, notices: list[str]
) -> Layout:
    """Looks both sides up in the items, and repeats an item for each context that it meets."""
    rows = np.stack([items.positions(column) for column in two.id_columns(table)], axis=1)
    known = roles.keys([*items.features, *items.ignored, roles.EXACT_ID])
    if extra := [stem for stem in two.inline if key(stem) not in known]:
        notices.append(f"{source(table)}: features come from the items, so not {listed(extra)}.")
    if not shared:
        return Layout(items, np.arange(len(items.features), dtype=np.int32), rows)
    by_key([*items.features, *shared], f"{source(table)}, with {source(items.features)},")
    group = context.distinct_rows((table[name] for name in shared), len(table))[0]
    cases = [pd.Series(rows.T.ravel()), pd.Series(np.tile(group, 2))]
    codes, first = context.distinct_rows(cases, rows.size)
    identity, (side, pair) = rows.T.ravel()[first], np.divmod(first, len(table))
    columns = {name: items.features[name].array.take(identity) for name in items.features}
    columns |= {name: table[name].array.take(pair) for name in shared}
    index = pd.MultiIndex.from_arrays([items.features.index[identity], table.index[pair], side])
    features = pd.DataFrame(columns, index, copy=False)
    features.attrs = items.features.attrs | origin(table, shared)
    assert items.ids is not None
    return Layout(Items(features, items.ids.iloc[identity]), identity, _rows(codes))


def inline(
    table: pd.DataFrame,
    held: dict[str, pd.Series],
    two: Sides,
    shared: list[str],
    options: Options,
    notices: list[str],
) -> Layout:
    """Stacks side a on side b, and keeps each distinct item once.

    The table's columns come apart from it, in `held`, so that each is freed once it is copied.
    """
    ignored = roles.keys(options.ignore)
    stems = [s for s, names in two.inline.items() if not roles.keys(names) & ignored]
    stems = [stem for stem in stems if stem != roles.EXACT_ID]
    also = _RATINGS if two.preference else ()
    stems = roles.feature_columns(stems, source(table), options, notices, answers=also)
    by_key([*stems, *shared], source(table))
    ids = None
    if two.ids:
        ids = pd.Series(cells.for_pandas(cells.join([*map(cells.ids, two.id_columns(held))])))

    def stacked(*sides: pd.Series) -> pd.Series:
        return pd.Series(cells.for_pandas(cells.join([*map(cells.arrow, sides)])), copy=False)

    columns = {stem: stacked(*map(held.pop, two.inline[stem])) for stem in stems}
    columns |= {name: stacked(held[name], held[name]) for name in shared}
    # Without ids, an item is known by its own features, which its context is not among.
    is_context = roles.keys([*shared, *(options.context or ())])
    own = set() if ids is not None else {name for name in columns if key(name) not in is_context}
    marks = [ids] if ids is not None else (c for name, c in columns.items() if name in own)
    identity = context.distinct_rows(marks, 2 * len(table))[0]
    rest = (column for name, column in columns.items() if name not in own)
    codes, first = context.distinct_rows([pd.Series(identity), *rest], len(identity))

    side, pair = np.divmod(first, len(table))
    index = pd.MultiIndex.from_arrays([table.index[pair], table.index[pair], side])
    kept = {name: columns.pop(name).array.take(first) for name in list(columns)}
    pa.default_memory_pool().release_unused()
    features = pd.DataFrame(kept, index, copy=False)
    features.attrs = table.attrs | origin(table, shared, two.forms)
    items = Items(features, None if ids is None else ids.iloc[first])
    return Layout(items, identity[first], _rows(codes))


def _rows(stacked: np.ndarray) -> np.ndarray:
    return np.stack(np.split(stacked, 2), axis=1)
