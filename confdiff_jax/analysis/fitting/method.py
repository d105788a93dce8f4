"""Choosing the training method that fits the kind of answers, and converting them if needed."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.fitting.settings import BRADLEY_TERRY, MATCH, Settings
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import Judgments

FEWEST_PAIRS, _FEW_PAIRS = 10, 100
_SORTED_SHARE = 0.8


class MethodChoice(NamedTuple):
    """The method (a name or a `Method`), the answers as it needs them, and what to warn of."""

    method: Any
    name: str
    judgments: Judgments
    warnings: Warnings


def choose_method(settings: Settings, judgments: Judgments, seed: int) -> MethodChoice:
    """Returns the method to use, with the answers in the form that it needs.

    Picks always use `bradley-terry`, and asking for that method turns amounts into picks. The
    papers' risks assume that sides are in random order, so sorted pairs are shuffled for them.
    """
    method, name, warnings = settings.method, settings.method, {}
    wants_picks, needs_prior = method == BRADLEY_TERRY, False
    if not settings.has_usual_method:
        from confdiff_jax.training.methods import find_method

        method = find_method(method)
        name, wants_picks, needs_prior = method.name, method.data == "signs", method.needs_prior
        if method.data not in ("confdiff", "signs"):
            raise InputError(
                f"{name} does not learn from judged differences. Use a confdiff method or "
                f"{BRADLEY_TERRY}."
            )
    if wants_picks and judgments.kind == "amounts":
        if settings.answers == "amounts":
            raise InputError(f"{name} learns from picks, so the answers cannot be amounts.")
        judgments = judgments.taken_as("picks", f"{name} uses only their signs")
    elif judgments.kind == "picks" and not wants_picks:
        if name != MATCH:
            warnings["method changed"] = (
                f"The answers are signs, not amounts, so the method is {BRADLEY_TERRY}, not {name}."
            )
        method = name = BRADLEY_TERRY
    if needs_prior and judgments.kind == "amounts" and settings.prior is None:
        raise InputError(
            f"The method is {name}. It needs the prior, which is the share of positives: give it."
        )

    pair, _ = judgments.distinct_pairs()
    if (count := min(int(pair.max()) + 1, len(judgments.first_of_each_source()))) < _FEW_PAIRS:
        warnings["few pairs"] = (
            f"{count} different pairs are very few. Expect a weak model and wide intervals below "
            f"{_FEW_PAIRS}; several hundred serve far better."
        )
    if not judgments.are_from_sets and (imbalance := _side_imbalance(pair, judgments.answer)):
        if name == MATCH or judgments.kind == "picks":
            warnings["sorted pairs"] = f"{imbalance} That does not matter to {name}."
        else:
            judgments = _in_random_order(judgments, seed)
            warnings["sorted pairs"] = (
                f"{imbalance} {name} needs random order, so sides were swapped at random."
            )
    return MethodChoice(method, name, judgments, warnings)


def _side_imbalance(pair: np.ndarray, answer: np.ndarray) -> str | None:
    """Returns a sentence if one side wins too often for chance. A repeated pair counts once."""
    signs = np.sign(np.bincount(pair, np.sign(answer)))
    excess, decided = abs(signs.sum()), np.count_nonzero(signs)
    if not (excess > 4 * np.sqrt(decided) or excess == decided >= FEWEST_PAIRS):
        return None
    share = (1 + excess / decided) / 2
    start = "The pairs are sorted: one" if share >= _SORTED_SHARE else "One"
    return f"{start} side is ahead in {share:.0%} of the pairs, far more than chance allows."


def _in_random_order(judgments: Judgments, seed: int) -> Judgments:
    swap = np.random.default_rng([seed, 1]).random(len(judgments)) < 0.5
    return dataclasses.replace(
        judgments,
        rows=np.where(swap[:, None], judgments.rows[:, ::-1], judgments.rows),
        answer=np.where(swap, -judgments.answer, judgments.answer),
    )
