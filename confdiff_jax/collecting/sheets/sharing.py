"""Dividing pairs among the judges' sheets."""

import math
from collections.abc import Sequence

import numpy as np

from confdiff_jax.analysis.fitting.choosing import Chosen, is_new
from confdiff_jax.judgments import Judgments

_OVERLAP = 0.1


def share_out(
    chosen: Chosen, judges: Sequence[str], earlier: Judgments | None, seed: int
) -> list[Chosen]:
    """Returns each judge's pairs: an even share, plus a tenth of the next judge's.

    The overlap measures how well the judges agree. No judge gets a pair twice, or one that they
    answered in `earlier`.
    """
    rng, shares = np.random.default_rng(seed), []
    dealt = [np.arange(first, len(chosen.rows), len(judges)) for first in range(len(judges))]
    for name, own, following in zip(judges, dealt, [*dealt[1:], dealt[0]], strict=True):
        positions = rng.permutation(np.r_[own, following[: math.ceil(_OVERLAP * len(following))]])
        positions = positions[is_new(chosen.rows[positions], _answered_by(name, earlier))]
        rows = rng.permuted(chosen.rows[positions], axis=1)
        shares.append(Chosen(rows, chosen.at_random[positions]))
    return shares


def _answered_by(judge: str, earlier: Judgments | None) -> np.ndarray:
    if earlier is None:
        return np.empty((0, 2), int)
    is_theirs = [str(name).casefold() == judge.casefold() for name in earlier.judge_names]
    return earlier.rows[np.isin(earlier.judge, np.flatnonzero(is_theirs))]
