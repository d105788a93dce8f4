"""From checked arguments to a problem for the fitter, with what the user should know about it."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax.classifier import arguments, folds
from confdiff_jax.classifier.arguments import Judged
from confdiff_jax.classifier.fitting import Problem
from confdiff_jax.classifier.groups import grouping_of
from confdiff_jax.classifier.preparation import Preparation
from confdiff_jax.errors import InputError
from confdiff_jax.pairs import Examples
from confdiff_jax.training.method import Method
from confdiff_jax.training.methods import find_method

_FEWEST_PAIRS, _FEW_PAIRS = 10, 100
_MATCH = "confdiff-match"


def pose(judged: Judged, anchors: Any, item_ids: Any, kinds: Mapping[str, str] | None) -> Problem:
    """Encodes the items, and works out which of their rows are the same item."""
    table, pairs = judged.items, judged.pairs
    if pairs.size < _FEWEST_PAIRS:
        raise InputError(f"A fit needs at least {_FEWEST_PAIRS} judged pairs, not {pairs.size}.")
    if item_ids is not None and np.shape(item_ids) != (len(table),):
        raise InputError(f"item_ids must have one entry for each of the {len(table):,} items.")
    known = (
        None if item_ids is None else pd.factorize(np.asarray(item_ids), use_na_sentinel=False)[0]
    )
    preparation = Preparation.fit(table, kinds, known)
    items = preparation.transform(table)
    identity = folds.identities(items) if known is None else known

    labelled = None
    if anchors is not None:
        anchor_table, rows, labels = arguments.check_anchors(anchors, table)
        if rows is None:
            rows = len(items) + np.arange(len(labels))
            items = np.concatenate([items, preparation.transform(anchor_table)])
            identity = _with_anchors(identity, folds.identities(items))
        labelled = Examples.of(np.stack([rows, rows], axis=1), labels, anchor=True)
    context, telling = grouping_of(table, pairs.rows, preparation)
    return Problem(items, identity, pairs, labelled, context, telling, preparation)


def choose_method(
    chosen: str | Method, prior: Any, problem: Problem
) -> tuple[Method, Problem, dict[str, str]]:
    """Suits the method and the pairs to each other, and returns warnings that say what was done."""
    method, pairs, warnings = find_method(chosen), problem.pairs, {}
    if prior is not None and not (isinstance(prior, numbers.Real) and 0 < float(prior) < 1):
        raise InputError(f"The prior must be between 0 and 1, both excluded, not {prior!r}.")
    if method.data not in ("confdiff", "signs"):
        raise InputError(
            f"{method.name} does not learn from judged differences. Use a confdiff method or "
            "bradley-terry."
        )
    if method.data == "confdiff" and pairs_are_signs(pairs):
        method = find_method("bradley-terry")
        warnings["method changed"] = (
            "Every difference is -1 or +1, with no ties. Those are signs, not amounts, so the "
            "method is bradley-terry."
        )
    if method.needs_prior and prior is None:
        why = warnings.get("method changed", f"The method is {method.name}.")
        raise InputError(f"{why} It needs the prior, which is the share of positives: give it.")
    if problem.anchors is not None and problem.context and method.name != _MATCH:
        raise InputError(f"Only {_MATCH} can learn the level of each context from labelled items.")

    if method.data == "signs":
        pairs = pairs._replace(target=np.sign(pairs.target))
    if _is_sorted(pairs.target):
        warnings["sorted pairs"] = (
            "The pairs are sorted: one side is ahead far more often than chance allows. "
        )
        if method.name == _MATCH or method.data == "signs":
            warnings["sorted pairs"] += f"That does not matter to {method.name}."
        else:
            problem = problem._replace(swap_sides=True)
            warnings["sorted pairs"] += (
                f"{method.name} needs random order, so sides were swapped at random."
            )
    if pairs.size < _FEW_PAIRS:
        warnings["few pairs"] = (
            f"{pairs.size} pairs are very few. Expect a weak model and wide intervals below "
            f"{_FEW_PAIRS}; several hundred serve far better."
        )
    return method, problem._replace(pairs=pairs), warnings


def pairs_are_signs(pairs: Examples) -> bool:
    """Says whether the pairs tell only which item is ahead. With ties, ±1 are amounts."""
    return bool(np.all(np.abs(pairs.target) == 1))


def _with_anchors(identity: np.ndarray, by_features: np.ndarray) -> np.ndarray:
    """An anchor that equals a known item is that item, so it is held out with it."""
    known = np.arange(by_features.max() + 1) + identity.max() + 1
    known[by_features[: len(identity)]] = identity
    return np.concatenate([identity, known[by_features[len(identity) :]]])


def _is_sorted(c: np.ndarray) -> bool:
    excess, decided = abs(np.sign(c).sum()), np.count_nonzero(c)
    return bool(excess > 4 * np.sqrt(decided) or excess == decided >= _FEWEST_PAIRS)
