"""Splitting pairs by item, so that no held-out item was seen in training."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from confdiff_jax.classifier.arguments import holds_row_numbers
from confdiff_jax.classifier.preparation import Preparation
from confdiff_jax.classifier.sketch import hashes
from confdiff_jax.errors import InputError

_FEW_VALUES, _MOST_PATTERNS = 12, 10_000


def identities(items: np.ndarray) -> np.ndarray:
    """Numbers the items, giving rows with equal features the same number."""
    numbers = pd.factorize(hashes(items))[0]
    patterns = items[np.unique(numbers, return_index=True)[1][:_MOST_PATTERNS]]
    # A few yes/no columns repeat among different items, and will again among new ones.
    combinations = 1
    for column in patterns.reshape(len(patterns), -1).T:
        values = len(np.unique(column))
        combinations *= values
        if values > _FEW_VALUES or combinations > 2 * len(patterns):
            return numbers
    return np.arange(len(items))


def fold_of_items(rows: np.ndarray, count: int, folds: int, rng: Any) -> np.ndarray:
    """Deals items 0 to count − 1 into folds. Items linked by pairs stay together if they can.

    A pair whose items fall in two folds can be trained on by neither, so keeping small clusters
    whole wastes none.
    """
    graph = coo_array((np.ones(len(rows), bool), rows.T), shape=(count, count))
    _, unit = connected_components(graph, directed=False)
    if np.bincount(unit[rows[:, 0]]).max() > max(1, len(rows) / (2 * folds)):
        unit = np.arange(count)
    # Units in no pair are dealt last, so that they cannot leave a fold without pairs.
    paired = np.zeros(unit.max() + 1, bool)
    paired[unit[rows]] = True
    order = np.concatenate([rng.permutation(np.flatnonzero(part)) for part in (paired, ~paired)])
    return np.argsort(order)[unit] % folds


class ItemKFold(BaseCrossValidator):
    """Cross-validation in which a test pair shares no item with any training pair.

    Where items recur, an ordinary split by pair flatters the model, which has met the test items
    before. Pairs with one item on each side of a split are used by neither side. Row numbers
    are taken as the items' identities, so give an item one row.

    >>> rows = np.arange(20).reshape(10, 2)
    >>> [(len(train), len(test)) for train, test in ItemKFold(2).split(rows)]
    [(5, 5), (5, 5)]
    """

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0) -> None:
        if n_splits < 2:
            raise InputError(f"n_splits must be at least 2, not {n_splits}.")
        self.n_splits, self.random_state = n_splits, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Returns the number of folds."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields positions of training and test pairs. `X` is what `fit` takes first."""
        pairs = np.asarray(X)
        if holds_row_numbers(pairs):
            rows = np.unique(pairs, return_inverse=True)[1].reshape(-1, 2)
        else:
            sides = pairs.reshape(-1, *pairs.shape[2:])
            rows = identities(Preparation.fit(sides, None).transform(sides)).reshape(-1, 2)
        rng = check_random_state(self.random_state)
        fold = fold_of_items(rows, rows.max() + 1, self.n_splits, rng)[rows]
        for index in range(self.n_splits):
            train, test = (fold != index).all(axis=1), (fold == index).all(axis=1)
            if not train.any() or not test.any():
                raise InputError(
                    f"These {len(rows)} pairs cannot be split by item into {self.n_splits} folds. "
                    "Use fewer folds, or more pairs."
                )
            yield np.flatnonzero(train), np.flatnonzero(test)
