"""Choosing the next pairs to ask: mostly the informative ones, and a fifth at random."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from confdiff_jax.encoders import ItemRows, fit_encoder, take
from confdiff_jax.errors import InputError
from confdiff_jax.features import Features
from confdiff_jax.judgments import Judgments, pair_keys
from confdiff_jax.latent.information import Uncertainty
from confdiff_jax.latent.model import LatentModel
from confdiff_jax.latent.posterior import threads_for
from confdiff_jax.latent.prior import ScorePrior
from confdiff_jax.tables.sheet import independent_pairs

RANDOM_SHARE = 0.2
_FEWEST_ANSWERS, _MOST_ANSWERS = 30, 10_000
_POOL, _CANDIDATES, _CANDIDATES_PER_PAIR = 3_000, 3_000, 10
# Beyond this many in a batch, answers that are not known yet would change the choice, so the rest
# are drawn at random.
_MOST_CHOSEN = 2_000


class Chosen(NamedTuple):
    """`(n, 2)` row numbers, and for each pair whether it was drawn at random."""

    rows: np.ndarray
    at_random: np.ndarray


def choose(
    items: ItemRows,
    count: int,
    judgments: Judgments | None,
    seed: int,
    *,
    kinds: Mapping[str, str] | None = None,
    encoder: str | None = None,
    candidates: np.ndarray | None = None,
) -> Chosen:
    """Returns the next `count` pairs to ask, in random order and with their sides shuffled.

    While there are few answers, all pairs are random. No pair is repeated, or asked again, while
    new ones remain. If `candidates` is given, only those pairs may be asked.
    """
    if count < 1 or len(items) < 2:
        raise InputError(
            f"Choosing needs at least one pair and two items, not {count} and {len(items)}."
        )
    asked = np.empty((0, 2), int) if judgments is None else judgments.rows
    rng = np.random.default_rng([seed, len(asked)])  # Each round draws differently.

    def draw(count: int, taken: np.ndarray) -> np.ndarray:
        if candidates is None:
            return random_pairs(len(items), count, rng, taken)
        return _only_new(rng.permutation(candidates), taken)[:count]

    random = draw(count, asked)
    if judgments is None or np.count_nonzero(judgments.weight) < _FEWEST_ANSWERS:
        return Chosen(random, np.ones(len(random), bool))

    wanted = min(count - int(RANDOM_SHARE * count + rng.random()), _MOST_CHOSEN)
    taken = np.concatenate([asked, random[: count - wanted]])
    offered = None if candidates is None else draw(_CANDIDATES, taken)

    def features_of(rows: np.ndarray) -> Features:
        some = take(items, rows)
        return fit_encoder(some, kinds, pretrained=encoder).transform(some)

    pool = rng.permutation(len(items))[:_POOL] if offered is None else np.unique(offered)
    informative = _most_informative(features_of, pool, wanted, judgments, taken, offered, rng)
    random = _only_new(random, informative) if len(_only_new(random, asked)) == count else random
    rows = np.concatenate([informative, random])[:count]
    rows = np.where(rng.random((len(rows), 1)) < 0.5, rows, rows[:, ::-1])
    order = rng.permutation(len(rows))
    return Chosen(rows[order], order >= len(informative))


def at_random(item_count: int, count: int, judgments: Judgments | None, seed: int) -> Chosen:
    """Returns random pairs that have not been judged, for items with no features to choose by."""
    asked = None if judgments is None else judgments.rows
    return Chosen(
        random_pairs(item_count, count, np.random.default_rng(seed), asked), np.ones(count, bool)
    )


def random_pairs(
    item_count: int, count: int, rng: np.random.Generator, taken: np.ndarray | None = None
) -> np.ndarray:
    """Returns `(count, 2)` random pairs of two different items.

    No pair is repeated, or among those `taken`, while new ones remain.
    """
    taken = np.empty((0, 2), int) if taken is None else taken
    if item_count * (item_count - 1) // 2 > 4 * (count + len(taken)):  # Most draws will be new.
        found = np.empty((0, 2), int)
        while len(found) < count:
            drawn = independent_pairs(item_count, 2 * count, rng)
            found = _only_new(np.concatenate([found, drawn]), taken)
        return found[:count]
    every = rng.permutation(np.transpose(np.triu_indices(item_count, 1)))
    rows = np.concatenate([_only_new(every, taken), np.resize(every, (count, 2))])[:count]
    return rng.permuted(rows, axis=1)


def _most_informative(
    features_of: Callable[[np.ndarray], Features],
    pool: np.ndarray,
    count: int,
    judgments: Judgments,
    taken: np.ndarray,
    offered: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Returns the `count` pairs whose answers would most reduce the uncertainty about the pool.

    It fits the one model to the answers so far. It chooses among the `offered` pairs, or if
    that is None, among pairs of the pool that are not `taken`.
    """
    if not count or (offered is not None and not len(offered)):
        return np.empty((0, 2), int)
    answers = judgments.take(rng.permutation(np.flatnonzero(judgments.weight))[:_MOST_ANSWERS])
    used = np.union1d(pool, answers.rows)
    answers = dataclasses.replace(answers, rows=np.searchsorted(used, answers.rows))
    answers = answers.with_unit_weights()
    features, seed = features_of(used), int(rng.integers(2**31))

    with threads_for(len(used)):
        model = LatentModel.fit(ScorePrior.of(len(used), features, seed), answers)
        uncertainty = Uncertainty(model, np.searchsorted(used, pool), rng)
        if offered is None:
            drawn = uncertainty.candidates(max(_CANDIDATES, _CANDIDATES_PER_PAIR * count), rng)
            offered = _only_new(used[drawn], taken)
        return offered[uncertainty.best(np.searchsorted(used, offered), count)]


def is_new(rows: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Returns a mask of the pairs that have two different items, and are not taken or repeats."""
    keys = pair_keys(rows)
    is_first = np.zeros(len(rows), bool)
    is_first[np.unique(keys, return_index=True)[1]] = True
    return is_first & ~np.isin(keys, pair_keys(taken)) & (rows[:, 0] != rows[:, 1])


def _only_new(rows: np.ndarray, taken: np.ndarray) -> np.ndarray:
    return rows[is_new(rows, taken)]
