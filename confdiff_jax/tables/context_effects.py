"""Testing whether a column that belongs to neither item, such as the shop, changes the answers."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, numbers, roles, vectors
from confdiff_jax.tables.columns import Column, key
from confdiff_jax.tables.distinct import distinct_rows
from confdiff_jax.tables.table import Table

_PAIRS_TESTED = 5_000
_MOST_INPUTS = 400
_COMMON_WORDS = 30
_FALSE_ALARMS = 0.001
_MOST_CODES = 12


class _LinearFit(NamedTuple):
    """The answers, a linear model's predictions of them, and each pair's differences of inputs."""

    answer: np.ndarray
    predicted: np.ndarray
    gaps: np.ndarray

    def products(self, strength_by: np.ndarray | None = None) -> np.ndarray:
        """Returns each residual times each input's difference: the statistics of a score test.

        If an input's effect differs between groups of pairs, so does the mean of its column. With
        `strength_by`, those groups may follow the model more or less strongly, or lean to a side.
        """
        residual = self.answer - self.predicted
        for group in () if strength_by is None else np.unique(strength_by):
            own = strength_by == group
            c, x = (each[own] - each[own].mean() for each in (self.answer, self.predicted))
            residual[own] = c - max(c @ x, 0) / (x @ x + 1e-12) * x
        return residual[:, None] * self.gaps


def changes_answers(
    features: Table, rows: np.ndarray, answer: np.ndarray
) -> Callable[[Column], bool]:
    """Returns the test for these answers. It raises a false alarm once in a thousand times."""
    # Ties are left out, or a column that only marks them would seem to matter.
    some = np.random.default_rng(0).permutation(np.flatnonzero(answer))[:_PAIRS_TESTED]
    line = functools.cache(lambda: _linear_fit(features, rows[some], answer[some]))
    return lambda column: (
        len(some) > 0 and _changes_the_answers(column.take(some), rows[some], line())
    )


def _linear_fit(features: Table, rows: np.ndarray, answer: np.ndarray) -> _LinearFit:
    each = (v for name in features for v in _rough_features(features[name].take(rows.ravel())))
    inputs = np.stack([np.zeros(rows.size), *itertools.islice(each, _MOST_INPUTS)], axis=1)

    def fitted(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaps = inputs[1::2] - inputs[::2]
        return gaps, np.linalg.solve(gaps.T @ gaps + np.eye(gaps.shape[1]), gaps.T @ answer)

    # Adding powers of the model's own score reveals a context that only shifts the threshold.
    score = pd.Series(inputs @ fitted(inputs)[1]).rank(pct=True).to_numpy() * 2 - 1
    gaps, weights = fitted(np.column_stack([inputs, score, score**2, score**3]))
    # The test assumes normal means, which fails for an input that few pairs differ in.
    is_common = np.count_nonzero(gaps, axis=0) >= max(10, len(rows) / 50)
    return _LinearFit(answer, gaps @ weights, gaps[:, is_common])


def _rough_features(column: Column) -> Iterator[np.ndarray]:
    """Yields quick features of a column: ranks and their squares, or its common words as 0/1."""
    if (values := numbers.if_numeric(column)) is None:
        try:
            values = vectors.parse(column)[:, :_MOST_INPUTS]
        except InputError:
            words = pc.utf8_split_whitespace(pc.utf8_lower(cells.text(column)))
            word, row = (
                words.flatten().dictionary_encode().indices.to_numpy(),
                pc.list_parent_indices(words).to_numpy(),
            )
            for common in np.argsort(-np.bincount(word))[:_COMMON_WORDS]:
                yield 1.0 * (np.bincount(row[word == common], minlength=len(column)) > 0)
            return
    for ranks in (pd.DataFrame(values).rank(pct=True).fillna(0.5) - 0.5).to_numpy().T:
        yield from (ranks, ranks**2)


def _changes_the_answers(column: Column, rows: np.ndarray, line: _LinearFit) -> bool:
    """Returns whether any input's effect varies with the column, by an analysis of variance.

    A number with many values is mostly a measure of the answer, such as how sure the judge was. It
    counts only if it changes which items are ahead, and not just how clearly.
    """
    from scipy import special  # It is slow to import, and most files have no column to test.

    codes = distinct_rows([column], len(column))[0]
    tests: list[tuple[np.ndarray, np.ndarray | None]] = [(codes, None)]
    if (values := numbers.if_numeric(column)) is not None:
        ranks = pd.Series(values).rank(pct=True).fillna(0.5).to_numpy()
        thirds = pd.factorize((2.999 * ranks).astype(int))[0]
        is_measure = codes.max() >= _MOST_CODES and not roles.IDENTIFIER.fullmatch(key(column.name))
        tests = [(thirds, thirds)] if is_measure else [*tests, (thirds, None)]
    for group, strength_by in tests if line.gaps.size else ():
        products = line.products(strength_by)
        pairs = pd.DataFrame(products).groupby([group, *np.sort(rows).T]).mean()
        # Repeated answers to a pair are correlated, so they are averaged. If pairs often repeat
        # across groups as well, single answers are used.
        if len(pairs) > 1.5 * len(np.unique(np.sort(rows), axis=0)):
            pairs = pd.DataFrame(products, group)
        pairs = pairs - pairs.mean()
        means = pairs.groupby(level=0).transform("mean")
        groups = group.max() + 1
        if 1 < groups < len(pairs):
            explained = ((means**2).sum() / (pairs**2).sum().clip(lower=1e-12)).clip(0, 1)
            chance = special.betainc((len(pairs) - groups) / 2, (groups - 1) / 2, 1 - explained)
            if chance.min() * len(chance) < _FALSE_ALARMS:
                return True
    return False
