"""Finding groups of items that the pairs do not cross.

If both items of every pair belong to one user, say, then anything that shifts all of a user's
probabilities cancels in the answers. Items can be ranked within such a group, but not across.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax.analysis.encoders import Encoder, ItemRows, TableEncoder
from confdiff_jax.analysis.tables import Column, Table
from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.analysis.tables.distinct import distinct_rows

_PAIRS_LOOKED_AT = 2_000
_FEWEST_CROSSING_PAIRS = 30


class Grouping(NamedTuple):
    """How pairs relate to groups.

    Attributes:
        context: the columns that define groups which too few pairs cross. It is usually empty.
        is_informative: a mask of the pairs to assess the model on. If enough pairs cross groups, it
            has only those, since only they can show that a group's offset is wrong.
    """

    context: tuple[str, ...]
    is_informative: np.ndarray


def grouping_of(items: ItemRows, rows: np.ndarray, encoder: Encoder) -> Grouping:
    """Returns the grouping by columns in which a pair's items match far more than by chance."""
    everything = np.ones(len(rows), bool)
    if not isinstance(encoder, TableEncoder) or len(items.shape) > 2:
        return Grouping((), everything)
    items = items if isinstance(items, Table) else Table.of(pd.DataFrame(items, copy=False))
    left_out = set(map(key, encoder.kinds)) - set(map(key, encoder.columns))
    some = rows[:: 1 + len(rows) // _PAIRS_LOOKED_AT]
    considered = (name for name in items if key(name) not in left_out)
    shared = [name for name in considered if _is_mostly_shared(_values(items[name], some))]
    crossing = everything.copy()
    for name in shared:
        crossing &= np.not_equal(*_values(items[name], rows).T)
    if shared and crossing.sum() < _FEWEST_CROSSING_PAIRS:
        return Grouping(tuple(map(str, shared)), everything)
    return Grouping((), crossing)


def _values(column: Column, rows: np.ndarray) -> np.ndarray:
    """Returns `(n, 2)` codes for a column's values on both sides, equal where the values are."""
    return distinct_rows([column.take(rows.ravel())], rows.size)[0].reshape(-1, 2)


def _is_mostly_shared(values: np.ndarray) -> bool:
    same = np.mean(values[:, 0] == values[:, 1])
    chance = np.sum((np.bincount(values.ravel()) / values.size) ** 2)
    error = np.sqrt(chance * (1 - chance) / len(values))
    return bool(same - chance > max((1 - chance) / 2, 4 * error))
