"""`ItemKFold`: scikit-learn's cross-validation, by item."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders import equality, fit_encoder
from confdiff_jax.analysis.fitting.folds import fold_of_items
from confdiff_jax.classifier.arguments import holds_row_numbers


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
            encoder = fit_encoder(sides)
            hashes = equality.item_hashes(sides, encoder)
            rows = equality.identities(sides, hashes, encoder).reshape(-1, 2)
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
