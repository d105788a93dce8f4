"""The graph of comparisons, in which an item is a node and a pair is an edge."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr
from scipy.special import expit

from confdiff_jax.analysis.latent.solving import conjugate_gradients

_TRENDS, _OUTPUTS_TO_SHOW_SIDES = 12, 50_000


def design(columns: np.ndarray, values: ArrayLike, width: int) -> sparse.csr_array:
    """Returns a matrix with `values` at each row's `columns`, except those below 0."""
    is_used = columns >= 0
    data = np.broadcast_to(np.asarray(values, np.float32), columns.shape)[is_used]
    starts = np.append(0, np.cumsum(is_used.sum(axis=1))).astype(np.int32)
    return sparse.csr_array(
        (data, columns[is_used].astype(np.int32), starts), (len(columns), width)
    )


def components(rows: np.ndarray, count: int) -> np.ndarray:
    """Returns a number for each of `count` items, equal where a chain of pairs links two."""
    graph = sparse.coo_array((np.ones(len(rows), bool), rows.T), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def slow_trends(rows: np.ndarray, items: int, answers_per_item: float) -> np.ndarray:
    """Returns `(items, few)` the low eigenvectors of the Laplacian, over their eigenvalues.

    What as many random pairs would give is taken off their variances. Those then add up to nearly 1
    for a long chain, and to about 0 for random pairs. Inverse iteration finds them.
    """
    pairs, group = design(rows, [-1, 1], items), components(rows, items)
    degree = np.maximum(np.bincount(rows.ravel(), minlength=items), 1).astype(np.float32)[:, None]
    # The small shift makes it invertible.
    laplacian = (pairs.T @ pairs + sparse.diags_array(degree[:, 0] / 10_000)).tocsr()
    member = design(group[:, None], 1, group.max() + 1).T

    def centred(vectors: np.ndarray) -> np.ndarray:
        """Removes each linked group's level, of which the pairs say nothing."""
        return vectors - (member @ (degree * vectors) / (member @ degree))[group]

    if not (count := min(_TRENDS, items - member.shape[0])):
        return np.empty((items, 0))
    vectors = centred(np.random.default_rng(0).standard_normal((items, count), np.float32))
    for _ in range(3):
        solved, _ = conjugate_gradients(laplacian.dot, lambda x: x / degree, degree * vectors)
        vectors = linalg.qr(centred(solved) * degree**0.5, mode="economic")[0] / degree**0.5
    gaps = (pairs @ vectors).astype(float)
    eigenvalues, rotation = linalg.eigh(gaps.T @ gaps)
    # The lowest eigenvalue of a random graph (Alon and Boppana's bound). A sparse one's is small.
    by_chance = 1 - 2 * np.sqrt(max(answers_per_item - 1, 1)) / max(answers_per_item, 2)
    excess = 1 - (eigenvalues / np.clip(by_chance, 0.005, eigenvalues[-1])) ** 2
    variances, vectors = excess / eigenvalues**2 / np.sum(eigenvalues**-2.0), vectors @ rotation
    return (vectors / np.abs(vectors).max(axis=0))[:, variances > 0] * np.sqrt(
        2 * variances[variances > 0]
    )


def mixing_of_sides(rows: np.ndarray, features: np.ndarray, outputs: np.ndarray | None) -> float:
    """Returns 1 if the sides look random, and 0 if items or their `features` keep to a side.

    It is also 0 where nothing could show that, since no item was on both sides. Systems meet
    anew in each pair of `outputs`.
    """
    if not (features.size or np.isin(rows[:, 0], rows[:, 1]).any()):
        return 0.0
    shown = rows if outputs is None else outputs[:_OUTPUTS_TO_SHOW_SIDES]
    pairs = design(rows[np.flatnonzero(~pd.DataFrame(shown).duplicated())], [-1, 1], len(features))
    excess = max(_excess(pairs), _excess(pairs @ features))
    # In a ladder, each item is on both sides, and the stronger still comes first. So half of the
    # pairs are used to learn which of two items goes on side b, and half to test that.
    learn, test = pairs[::2], pairs[1::2]
    ahead = test @ lsqr(learn, np.ones(learn.shape[0]), damp=0.1, atol=1e-3, iter_lim=100)[0]
    explained = max(ahead.sum(), 0) ** 2 / (len(ahead) * (ahead @ ahead) + 1e-12)
    return float(expit(3 * (2.5 - excess)) * (1 - explained) ** 4)


def _excess(values: Any) -> float:
    """Returns how far the columns' sums exceed those of random signs, in standard errors."""
    sums, squares = (each.sum(axis=0, dtype=float) for each in (values, values**2))
    variance = 2 * (squares @ squares - (values**4).sum(dtype=float))
    return (sums @ sums - squares.sum()) / np.sqrt(variance + 1)
