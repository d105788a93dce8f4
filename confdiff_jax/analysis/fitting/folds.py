"""Splitting pairs by item, so that no held-out item was seen in training."""

import math
from typing import Any

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.analysis.latent.graph import components

FOLDS = 5
# Fewer folds are fitted as the data grow, while they still hold out about this many.
_ENOUGH_ITEMS, _ENOUGH_PAIRS = 10_000, 100_000
_MINOR_SHARE = 0.01  # Of the pairs. Moving an item that is in more could empty a fold.


def fold_of_rows(problem: Problem) -> np.ndarray:
    """Returns the fold that holds out each row of the features, or -1 if none does."""
    together = problem.held_out_together
    rows = together[problem.judgments.rows]
    fold = fold_of_items(rows, together.max() + 1, FOLDS, np.random.default_rng(problem.seed))
    # A fold with an item that is in every pair would leave nothing to train on.
    usable = [k for k in range(FOLDS) if (fold[rows] != k).all(axis=1).any() and k in fold[rows]]
    if not usable:
        raise InputError("The pairs are too few, or cover too few items, to hold any out.")
    share = min(_ENOUGH_ITEMS / len(np.unique(rows)), _ENOUGH_PAIRS / len(rows))
    usable = usable[: math.ceil(FOLDS * share)]
    if problem.labels is not None:
        # Held out, so that their labels can be used to calibrate and to assess.
        labelled = np.unique(together[problem.labels.rows])
        pairs = np.bincount(rows.ravel(), minlength=len(fold))
        is_minor = pairs[labelled] <= _MINOR_SHARE * len(rows)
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
