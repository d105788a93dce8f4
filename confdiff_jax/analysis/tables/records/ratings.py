"""Turning ratings of single items into pairs.

Only ratings by the same judge are compared, so a judge's overall generosity cancels.
"""

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables.options import Options

_OFFSETS = 4  # Each rating is paired with up to twice this many, so the cost is linear.


def span(ratings: np.ndarray, source: str, options: Options, notices: list[str]) -> float:
    """Returns the difference in ratings that counts as an answer of 1, and adds a notice."""
    if not np.ptp(ratings):
        raise InputError(f"{source}: every rating is the same, so there is nothing to learn.")
    low, high = sorted((0.0 - v if options.reverse else v) for v in (ratings.min(), ratings.max()))
    ahead = "lower" if options.reverse else "higher"
    said = f"{source}: compared the ratings within each judge, with the {ahead} one above."
    if options.scale is None:
        said += f" They run from {low:g} to {high:g}; if the scale is wider, pass --scale LOW:HIGH."
    notices.append(said)
    return high - low if options.scale is None else 1.0


def pairing(judge: np.ndarray, item: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `(n, 2)` positions of one judge's ratings of two items, and the pairs' weights.

    Each judge's ratings are shuffled into a ring, and each is paired with its nearest neighbours. A
    judge's m ratings hold m - 1 independent differences, so their pairs' weights add up to m - 1,
    less the weight of those that are left out for being about one item.
    """
    rng = np.random.default_rng(0)
    order = rng.permutation(len(judge))
    order = order[np.argsort(judge[order], kind="stable")]
    _, starts, counts = np.unique(judge[order], return_index=True, return_counts=True)
    start, count = np.repeat(starts, counts), np.repeat(counts, counts)
    place = np.arange(len(order)) - start
    rings = []
    for offset in range(1, _OFFSETS + 1):
        # Halfway round the ring, each pair would come up twice.
        first = np.flatnonzero((2 * offset < count) | ((2 * offset == count) & (place < offset)))
        second = start[first] + (place[first] + offset) % count[first]
        rings.append(np.stack([first, second], axis=1))
    pairs = np.concatenate(rings)
    size = count[pairs[:, 0]]
    weight = (size - 1) / np.minimum(_OFFSETS * size, size * (size - 1) / 2)
    differ = item[order[pairs[:, 0]]] != item[order[pairs[:, 1]]]
    pairs, weight = order[pairs[differ]], weight[differ]
    more, more_weight = _pairs_for_the_rest(judge, item, pairs, rng)
    return np.concatenate([pairs, more]), np.concatenate([weight, more_weight])


def _pairs_for_the_rest(
    judge: np.ndarray, item: np.ndarray, pairs: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs each rating whose neighbours were all of its own item with a rating of another."""
    alone = np.flatnonzero(np.bincount(pairs.ravel(), minlength=len(judge)) == 0)
    keys = judge.astype(np.int64) << 32 | item
    order = np.argsort(keys, kind="stable")

    def run_of(values: np.ndarray) -> list[np.ndarray]:
        return [np.searchsorted(values[order], values[alone], side) for side in ("left", "right")]

    (start, end), (own_start, own_end) = run_of(judge), run_of(keys)
    count, others = end - start, (end - start) - (own_end - own_start)
    partner = start + (own_end - start + rng.integers(np.maximum(others, 1))) % count
    return np.c_[alone, order[partner]][others > 0], (others / count)[others > 0]
