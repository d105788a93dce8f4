"""Draws the splits, pairs and test sets of a study from labelled items.

`positive` holds the class of every item, `pool` the row numbers that may be drawn, and all
results are row numbers into the whole set.
"""

import bisect
import math

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.pairs import Examples

_Classes = tuple[np.ndarray, np.ndarray]  # The positive rows, and the negative ones.


def split_by_class(rng: np.random.Generator, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Splits each class at random into training and test rows, 80 to 20."""
    train = np.zeros(len(positive), bool)
    for rows in _classes(np.arange(len(positive)), positive):
        train[rng.choice(rows, _floor(0.8 * len(rows)), replace=False)] = True
    return np.flatnonzero(train), np.flatnonzero(~train)


def draw_pairs(
    rng: np.random.Generator, pool: np.ndarray, positive: np.ndarray, prior: float, count: int
) -> np.ndarray:
    """Pairs up 2·count distinct items, of which exactly ⌊2·count·prior⌋ are positive."""
    rows = np.concatenate(_draw_items(rng, _classes(pool, positive), count, prior, share=prior))
    return rng.permutation(rows).reshape(count, 2)


def draw_pcomp(
    rng: np.random.Generator, pool: np.ndarray, positive: np.ndarray, prior: float, count: int
) -> Examples:
    """Draws Pcomp pairs of distinct items by their labels, the more positive item first.

    (+, +), (+, −) and (−, −) come in the shares p² : pq : q², to the nearest pair. The targets
    are zero: the order is all that such a pair says.
    """
    classes = _classes(pool, positive)
    positives, negatives = _draw_items(rng, classes, count, prior, share=_pooled_share(prior))
    # Of every 1 + p positives, p are on the lower side, and each of those has a positive partner.
    lower = max(round(len(positives) * prior / (1 + prior)), len(positives) - count)
    labels = np.arange(count)[:, None] < [len(positives) - lower, lower]
    rows = np.empty((count, 2), int)
    rows[labels], rows[~labels] = positives, negatives
    return Examples.of(rng.permutation(rows), np.zeros(count))


def draw_positives(
    rng: np.random.Generator, pool: np.ndarray, positive: np.ndarray, count: int
) -> np.ndarray:
    """Draws up to `count` distinct positive items."""
    positives, _ = _classes(pool, positive)
    if not len(positives):
        raise InputError("There is no positive item to draw. Check the positive classes.")
    return rng.choice(positives, min(count, len(positives)), replace=False)


def cut_to_prior(
    rng: np.random.Generator,
    pool: np.ndarray,
    positive: np.ndarray,
    prior: float,
    *,
    classes: np.ndarray | None = None,
    limit: int | None = None,
) -> np.ndarray:
    """Returns the largest test set with this prior, of at most `limit` rows, in row order.

    The cut is random. Given every item's original class in `classes`, it is that of the authors'
    code, which keeps the first rows in class order and so drops whole classes; `limit` then
    thins that set at random.
    """
    if classes is None:
        ordered = rng.permutation(pool)
    else:
        ordered = pool[np.argsort(classes[pool], kind="stable")]
    sides = _classes(ordered, positive)
    shares = (prior, 1 - prior)
    largest = min(len(rows) / share for rows, share in zip(sides, shares, strict=True))
    size = largest if limit is None else min(largest, limit)
    kept = [
        rng.choice(rows[: _floor(largest * share)], _floor(size * share), replace=False)
        for rows, share in zip(sides, shares, strict=True)
    ]
    if not all(len(rows) for rows in kept):
        within = "" if limit is None else f" and a limit of {limit:,} items"
        raise InputError(
            f"No test set with both classes has a prior of {prior:g}, given {len(sides[0]):,} "
            f"positive and {len(sides[1]):,} negative items{within}. "
            "Use more test items, or a prior nearer to 0.5."
        )
    return np.sort(np.concatenate(kept))


def most_pairs(pool: np.ndarray, positive: np.ndarray, prior: float) -> int:
    """Returns the most pairs that both `draw_pairs` and `draw_pcomp` can draw."""
    classes = _classes(pool, positive)
    return min(_most_pairs(classes, share) for share in (prior, _pooled_share(prior)))


def _pooled_share(prior: float) -> float:
    """Returns the share of positives among the items of Pcomp pairs."""
    return prior * (1 + prior) / (2 * (1 - prior * (1 - prior)))


def _needs(pairs: int, share: float) -> tuple[int, int]:
    """Returns the positive and the negative items that these pairs take."""
    wanted = _floor(2 * pairs * share)
    return wanted, 2 * pairs - wanted


def _most_pairs(classes: _Classes, share: float) -> int:
    positives, negatives = map(len, classes)

    def are_too_many(pairs: int) -> bool:
        wanted, rest = _needs(pairs, share)
        return wanted > positives or rest > negatives

    return bisect.bisect_left(range(positives + negatives + 1), True, key=are_too_many) - 1


def _draw_items(
    rng: np.random.Generator, classes: _Classes, count: int, prior: float, share: float
) -> _Classes:
    """Draws the items of `count` pairs at this prior, of which `share` are to be positive."""
    (positives, negatives), (wanted, rest) = classes, _needs(count, share)
    if count > (possible := _most_pairs(classes, share)):
        raise InputError(
            f"{count:,} pairs at a prior of {prior:g} need {wanted:,} positive and {rest:,} "
            f"negative items, but there are {len(positives):,} and {len(negatives):,}. "
            f"At most {possible} pairs are possible."
        )
    return rng.choice(positives, wanted, replace=False), rng.choice(negatives, rest, replace=False)


def _classes(pool: np.ndarray, positive: np.ndarray) -> _Classes:
    is_positive = positive[pool].astype(bool)
    return pool[is_positive], pool[~is_positive]


def _floor(value: float) -> int:
    """Rounds down, but not below a whole number missed by float error, like 100·0.29."""
    return math.floor(value + 1e-6)
