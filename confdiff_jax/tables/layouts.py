"""The two places that a pair's features can be: in a table of items, or inline."""

import numpy as np
import pyarrow as pa

from confdiff_jax.tables import cells, context, roles
from confdiff_jax.tables.columns import Column, by_key, key, listed
from confdiff_jax.tables.items import Items
from confdiff_jax.tables.options import Options
from confdiff_jax.tables.sides import Sides
from confdiff_jax.tables.table import Table, stack

_RATINGS = ("score", "rating", "reward", "rank")  # what a preference was worked out from


def by_id(
    table: Table, two: Sides, shared: list[str], items: Items, notices: list[str]
) -> tuple[Items, np.ndarray]:
    """Looks both sides up in the items, and repeats an item for each context that it meets."""
    rows = np.stack([items.positions(column) for column in two.id_columns(table)], axis=1)
    known = roles.keys([*items.features, *items.ignored, roles.EXACT_ID])
    if extra := [stem for stem in two.inline if key(stem) not in known]:
        notices.append(f"{table.source}: features come from the items, so not {listed(extra)}.")
    if not shared:
        return items, rows
    by_key([*items.features, *shared], f"{table.source}, with {items.features.source},")
    group = context.distinct_rows((table[name] for name in shared), len(table))[0]
    codes, first = context.distinct_rows([rows.T.ravel(), np.tile(group, 2)], rows.size)
    identity, pair = rows.T.ravel()[first], first % len(table)
    columns = [items.features[name].take(identity) for name in items.features]
    columns += [table[name].take(pair) for name in shared]
    features = Table.of_columns(columns, len(first), items.features.source)
    assert items.ids is not None
    ids, identity = items.ids.take(identity), _if_shared(identity)
    return Items(features, ids, identity=identity, context=tuple(shared), judged_only=True), _rows(
        codes
    )


def inline(
    table: Table,
    held: dict[str, Column],
    two: Sides,
    shared: list[str],
    options: Options,
    notices: list[str],
) -> tuple[Items, np.ndarray]:
    """Stacks side a on side b, and keeps each distinct item once.

    The table's columns come apart from it, in `held`, so that each is freed once it is copied.
    """
    ignored = roles.keys(options.ignore)
    stems = [s for s, names in two.inline.items() if not roles.keys(names) & ignored]
    stems = [stem for stem in stems if stem != roles.EXACT_ID]
    also = _RATINGS if two.preference else ()
    stems = roles.feature_columns(stems, table.source, options, notices, answers=also)
    by_key([*stems, *shared], table.source)
    ids = None
    if two.ids:
        ids = stack("id", [side.with_values(cells.ids(side)) for side in two.id_columns(held)])
    columns = {stem: stack(stem, [held.pop(name) for name in two.inline[stem]]) for stem in stems}
    columns |= {name: stack(name, [held[name]] * 2) for name in shared}
    # Without ids, an item is known by its own features, which its context is not among.
    is_context = roles.keys([*shared, *(options.context or ())])
    own = set() if ids is not None else {name for name in columns if key(name) not in is_context}
    marks = [ids] if ids is not None else (c for name, c in columns.items() if name in own)
    identity = context.distinct_rows(marks, 2 * len(table))[0]
    rest = (column for name, column in columns.items() if name not in own)
    codes, first = context.distinct_rows([identity, *rest], len(identity))

    kept = (columns.pop(name).take(first) for name in list(columns))
    features = Table.of_columns(kept, len(first), table.source)
    pa.default_memory_pool().release_unused()
    ids, known = None if ids is None else ids.take(first), _if_shared(identity[first])
    return Items(features, ids, identity=known, context=tuple(shared), judged_only=True), _rows(
        codes
    )


def _if_shared(identity: np.ndarray) -> np.ndarray | None:
    return identity if np.bincount(identity).max() > 1 else None


def _rows(stacked: np.ndarray) -> np.ndarray:
    return np.stack(np.split(stacked, 2), axis=1)
