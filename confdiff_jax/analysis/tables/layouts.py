"""Building the table of items, from a separate file or from features beside the answers.

Each function returns the items, and each answer's row numbers in them: `(n, 2)` for pairs, and `(n,
1)` for ratings.
"""

import dataclasses

import numpy as np
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import roles
from confdiff_jax.analysis.tables.columns import Column, by_key, key, listed
from confdiff_jax.analysis.tables.distinct import distinct_rows
from confdiff_jax.analysis.tables.items import Items, with_ids_as_pictures
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.responses import Responses
from confdiff_jax.analysis.tables.table import Table, stack


def by_id(responses: Responses, items: Items) -> tuple[Items, np.ndarray]:
    """Looks up the ids of each answer's items in a separate table."""
    if not responses.ids:
        raise InputError(f"{responses.source} has no column 'id'. Name it with --col-id.")
    return items, np.stack([items.positions(column) for column in responses.ids], axis=1)


def inline(responses: Responses, options: Options) -> tuple[Items, np.ndarray]:
    """Builds the items from the features beside the answers, keeping each distinct one once.

    It removes the columns from `responses`, so that each is freed once it is copied.
    """
    sides = 1 if responses.are_ratings else 2
    ids = stack("id", responses.ids) if responses.ids else None
    columns = {
        stem: stack(stem, responses.side_features.pop(stem))
        for stem in list(responses.side_features)
    }
    # Without ids, an item is identified by its features, other than any context.
    is_context = roles.keys(options.context or ())
    identifying = (
        set() if ids is not None else {name for name in columns if key(name) not in is_context}
    )
    keys = [ids] if ids is not None else (c for name, c in columns.items() if name in identifying)
    identity = distinct_rows(keys, sides * len(responses))[0]
    rest = (column for name, column in columns.items() if name not in identifying)
    codes, first = distinct_rows([identity, *rest], len(identity))

    kept = (columns.pop(name).take(first) for name in list(columns))
    features = Table.of_columns(kept, len(first), responses.source)
    pa.default_memory_pool().release_unused()
    ids = None if ids is None else ids.take(first)
    items = Items(features, ids, identity=_none_if_all_distinct(identity[first]), judged_only=True)
    return with_ids_as_pictures(items), codes.reshape(sides, -1).T


def in_context(items: Items, rows: np.ndarray, shared: list[Column]) -> tuple[Items, np.ndarray]:
    """Gives an item a row for each context that it appears in, with the context as features."""
    if not shared:
        return items, rows
    names = tuple(column.name for column in shared)
    by_key([*items.features, *names], f"{items.features.source}, with the context {listed(names)},")
    group = np.tile(distinct_rows(shared, len(rows))[0], rows.shape[1])
    codes, first = distinct_rows([rows.T.ravel(), group], rows.size)
    item, answer = rows.T.ravel()[first], first % len(rows)
    columns = [items.features[name].take(item) for name in items.features]
    columns += [column.take(answer) for column in shared]
    repeated = dataclasses.replace(
        items,
        features=Table.of_columns(columns, len(first), items.features.source),
        ids=None if items.ids is None else items.ids.take(item),
        identity=_none_if_all_distinct(item if items.identity is None else items.identity[item]),
        context=names,
        judged_only=True,
    )
    return repeated, codes.reshape(rows.shape[1], -1).T


def _none_if_all_distinct(identity: np.ndarray) -> np.ndarray | None:
    return identity if np.bincount(identity).max() > 1 else None
