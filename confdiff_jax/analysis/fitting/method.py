"""Choosing the training method that fits the kind of answers, and converting them if needed."""

import dataclasses
from typing import Any

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.fitting.settings import BRADLEY_TERRY, MATCH, Settings
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import Judgments

FEWEST_PAIRS, _FEW_PAIRS = 10, 100
_SORTED_SHARE = 0.8


def choose_method(settings: Settings, judgments: Judgments) -> tuple[Any, Judgments, Warnings]:
    """Returns the method, or its name, the answers in the form that it needs, and any warning.

    Picks always use `bradley-terry`, and asking for that method turns amounts into picks.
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
    return method, judgments, warnings


def checked_pairs(answers: Judgments, method: str, seed: int) -> tuple[Judgments, Warnings]:
    """Warns of few or sorted pairs. The papers' risks need random sides, so get them swapped."""
    (pair, _), warnings = answers.distinct_pairs(), {}
    if (count := min(int(pair.max()) + 1, len(answers.first_of_each_source()))) < _FEW_PAIRS:
        warnings["few pairs"] = (
            f"{count} different pairs are very few. Expect a weak model and wide intervals below "
            f"{_FEW_PAIRS}; several hundred serve far better."
        )
    signs = np.sign(np.bincount(pair, np.sign(answers.answer)))  # A repeated pair counts once.
    excess, decided = abs(signs.sum()), np.count_nonzero(signs)
    is_uneven = excess > 4 * np.sqrt(decided) or excess == decided >= FEWEST_PAIRS
    if answers.are_from_sets or not is_uneven:
        return answers, warnings
    share = (1 + excess / decided) / 2
    start = "The pairs are sorted: one" if share >= _SORTED_SHARE else "One"
    said = f"{start} side is ahead in {share:.0%} of the pairs, far more than chance allows."
    remedy = "The fit needs no random order, and allows for any lean of the judges that it finds."
    if method != MATCH and answers.kind == "amounts":
        remedy = f"{method} needs random order, so sides were swapped at random."
        swap = np.random.default_rng([seed, 1]).random(len(answers)) < 0.5
        rows = np.where(swap[:, None], answers.rows[:, ::-1], answers.rows)
        answer = np.where(swap, -answers.answer, answers.answer)
        answers = dataclasses.replace(answers, rows=rows, answer=answer)
    return answers, warnings | {"sorted pairs": f"{said} {remedy}"}
