"""Splitting pairs by item, so that no held-out item, or near copy of it, was seen in training."""

import math
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.latent.graph import components
from confdiff_jax.judgments import Labels

FOLDS = 5
# Fewer folds are fitted as the data grow, while they still hold out about this many.
_ENOUGH_ITEMS, _ENOUGH_PAIRS = 10_000, 100_000
_MINOR_SHARE = 0.01  # Of the pairs. Moving an item that is in more could empty a fold.
_DIMENSIONS, _MOST_COPIES, _JUMP, _HUGE_JUMP = 16, 32, 2.5, 25.0
_VALUES_AT_ONCE, _MOST_ITEMS = 4_000_000, 300_000


def fold_of_rows(
    together: np.ndarray, pairs: np.ndarray, labels: Labels | None, seed: int
) -> np.ndarray:
    """Returns the fold that holds out each row, or -1. Rows with one number stay `together`."""
    rows = together[pairs]
    fold = fold_of_items(rows, together.max() + 1, FOLDS, np.random.default_rng(seed))
    # A fold with an item that is in every pair would leave nothing to train on.
    usable = [k for k in range(FOLDS) if (fold[rows] != k).all(axis=1).any() and k in fold[rows]]
    if not usable:
        raise InputError("The pairs are too few, or cover too few items, to hold any out.")
    share = min(_ENOUGH_ITEMS / len(np.unique(rows)), _ENOUGH_PAIRS / len(rows))
    usable = usable[: math.ceil(FOLDS * share)]
    if labels is not None:
        # Held out, so that their labels can be used to calibrate and to assess.
        labelled = np.unique(together[labels.rows])
        counts = np.bincount(rows.ravel(), minlength=len(fold))
        is_minor = counts[labelled] <= _MINOR_SHARE * len(rows)
        labelled = labelled[is_minor & ~np.isin(fold[labelled], usable)][: len(fold) // FOLDS]
        fold[labelled] = np.resize(usable, len(labelled))
    renumbered = np.full(FOLDS, -1)
    renumbered[usable] = range(len(usable))
    return renumbered[fold][together]


def fold_of_items(rows: np.ndarray, count: int, folds: int, rng: Any) -> np.ndarray:
    """Returns a fold for each of `count` items.

    A pair that spans two folds is lost to the training of both. So each connected component goes to
    one fold, unless one is too large for that, and then items are assigned singly.
    """
    unit = components(rows, count)
    if np.bincount(unit[rows[:, 0]]).max() > max(1, len(rows) / (2 * folds)):
        unit = np.arange(count)
    # Items in no pair are assigned last, so that the pairs spread evenly over the folds.
    paired = np.zeros(unit.max() + 1, bool)
    paired[unit[rows]] = True
    order = np.concatenate([rng.permutation(np.flatnonzero(part)) for part in (paired, ~paired)])
    return np.argsort(order)[unit] % folds


def near_duplicates(features: Features, identity: np.ndarray) -> np.ndarray:
    """Returns a number for each row, which is the same for one item and for near-duplicates.

    An item's near-duplicates are its nearest neighbours, if the next one is `_JUMP` times as far
    away. That needs no scale, and does not chain up items that are merely dense.
    """
    first = np.unique(identity, return_index=True)[1]
    if not 2 < len(first) <= _MOST_ITEMS:
        return identity
    points = _projected(features)[first]
    most = min(_MOST_COPIES, len(first) - 2)
    distances, neighbours = scipy.spatial.KDTree(points).query(points, most + 2, eps=_JUMP)
    # A large part of the items is more likely a class than copies, so it needs a far larger jump.
    jump = np.where(np.arange(most) < max(len(first) // 10, 1), _JUMP, _HUGE_JUMP)
    # Equal rows are one item already, unless they are equal by chance.
    is_jump = (distances[:, 2:] > jump * distances[:, 1:-1]) & (distances[:, 1:-1] > 1e-6)
    is_copy = np.cumsum(is_jump[:, ::-1], axis=1)[:, ::-1] > 0
    links = np.c_[np.nonzero(is_copy)[0], neighbours[:, 1:-1][is_copy]]
    together = components(links, len(first))
    return together[identity] if together.max() >= FOLDS else identity


def _projected(features: Features) -> np.ndarray:
    """Returns the items in a few random dimensions, which keep their distances roughly."""
    rng, width = np.random.default_rng(0), int(np.prod(features.dense.shape[1:]))
    directions = rng.standard_normal((width, _DIMENSIONS), np.float32)
    directions /= np.float32(max(width, 1) ** 0.5)
    parts = features.in_parts(1 + _VALUES_AT_ONCE // max(width, 1))
    points = np.concatenate([part.flat() @ directions for part in parts])
    for _, kind, values, _ in features.blocks:
        if kind not in ("length", "style"):
            size = 1 if sparse.issparse(values) or kind == "pretrained" else values.shape[1] ** 0.5
            directions = rng.standard_normal((values.shape[1], _DIMENSIONS), np.float32)
            points += values @ directions / size
    return points
