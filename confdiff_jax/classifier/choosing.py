"""`choose_pairs`: which pairs to ask next."""

import numbers
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.encoders.pretrained import AUTO
from confdiff_jax.analysis.fitting.choosing import choose
from confdiff_jax.classifier import arguments


def choose_pairs(
    items: Any,
    n: int,
    rows: Any = None,
    c: Any = None,
    judges: Any = None,
    random_state: Any = 0,
    *,
    encoder: str | None = AUTO,
    for_ranking: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns `(n, 2)` row numbers of the pairs to ask next, and `(n,)` which of them are random.

    About a fifth are drawn at random, and the rest are those that the model would learn most from.
    Until there are 30 answers, all are random. Keep the second array, and give it to `fit` or
    `rank` as `at_random`: only random pairs can show the prior, the accuracy or a league's order.

    Args:
        items: an array or a DataFrame with a row for each item. Without features, give a list of
            their names or just their number. None stands for the rows up to the last in `rows`.
        n: how many pairs. It is best to ask about 50, and then to choose again.
        rows, c, judges: the answers so far, as `fit` takes them.
        encoder: a pretrained encoder for text and pictures, as `ConfDiffClassifier` takes it.
            A ranking has one only on request, as in `rank`.
        for_ranking: choose for `rank` on these items, and not for a classifier of new ones. Items
            without features always get that.

    >>> new_rows, at_random = choose_pairs(np.arange(100.0).reshape(-1, 1), 5)
    >>> new_rows.shape, bool(at_random.all())
    ((5, 2), True)
    """
    if not isinstance(n, numbers.Integral) or n < 1:
        raise InputError(f"n must be a positive whole number, not {n!r}.")
    if (rows is None) != (c is None):
        raise InputError("rows and c go together: give both, or neither.")
    table, judgments = _table_of(items, rows), None
    if rows is not None and (np.size(rows) or np.size(c)):
        judgments = arguments.check_answers(arguments.check_pairs(rows, table)[1], c, judges=judges)
    seed = int(check_random_state(random_state).randint(2**31))
    chosen = choose(table, int(n), judgments, seed, encoder=encoder, for_ranking=for_ranking)
    return chosen.rows, chosen.at_random


def _table_of(items: Any, rows: Any) -> ItemRows:
    if items is None:
        if rows is None or not np.size(rows):
            raise InputError("Give the items, or their number.")
        items = int(np.max(rows)) + 1
    if isinstance(items, numbers.Integral):
        return np.empty((max(int(items), 0), 0))
    if np.ndim(items) == 1 and all(isinstance(name, str) for name in items):
        return np.empty((len(items), 0))
    return arguments.as_table(items)
