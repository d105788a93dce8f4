"""Choosing the next pairs to ask: mostly the informative ones, and a fifth at random."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.analysis.encoders import Encoder, ItemRows, TableEncoder, take
from confdiff_jax.analysis.encoders.encoder import with_default_pretrained
from confdiff_jax.analysis.encoders.pretrained.choosing import AUTO, wants_the_default
from confdiff_jax.analysis.fitting.board.choosing import Outputs, best_for_board
from confdiff_jax.analysis.fitting.preparation import Prepared, usable_encoder
from confdiff_jax.analysis.latent.information import Uncertainty, best_for_ranking
from confdiff_jax.analysis.latent.solving import threads_for
from confdiff_jax.judgments import Judgments, pair_keys

RANDOM_SHARE = 0.2
_FEWEST_ANSWERS, _MOST_ANSWERS = 30, 10_000
_POOL, _RANKING_POOL, _CANDIDATES, _CANDIDATES_PER_PAIR = 3_000, 600, 3_000, 10
# Beyond this many in a batch, answers that are not known yet would change the choice, so the rest
# are drawn at random.
_MOST_CHOSEN = 2_000
# A pretrained encoder spends about half a minute of a CPU on items that nobody has judged.
_TOKENS_FOR_CANDIDATES = 75_000
_notice_once = functools.cache(notice)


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
    encoder: str | None = AUTO,
    candidates: np.ndarray | None = None,
    outputs: Outputs | None = None,
    for_ranking: bool = False,
    only_at_random: bool = False,
) -> Chosen:
    """Returns the next `count` pairs to ask, in random order and with their sides shuffled.

    While people have given few answers, all pairs are random. No pair is repeated, or asked again,
    while new ones remain. If `candidates` is given, only those pairs may be asked. The pairs serve
    a ranking of these items if that is asked for, or if they have no usable feature. If the items
    are `outputs`, the pairs are candidates of two systems, and serve the systems' board.
    """
    if count < 1 or len(items) < 2:
        raise InputError(
            f"Choosing needs at least one pair and two items, not {count} and {len(items)}."
        )
    if judgments is None:
        judgments = Judgments.of(np.empty((0, 2)), [], kind="picks")
    people = judgments.take(~np.isin(judgments.judge, judgments.model_judges))
    asked, for_ranking = people.rows, for_ranking or not math.prod(items.shape)
    rng = np.random.default_rng([seed, len(asked)])  # Each round draws differently.
    if outputs and candidates is not None:
        candidates = candidates[outputs.across_systems(candidates)]
        people = people.take(outputs.across_systems(asked))

    def draw(count: int, taken: np.ndarray) -> np.ndarray:
        if candidates is not None:
            return _only_new(rng.permutation(candidates), taken)[:count]
        return (_even_pairs if for_ranking else random_pairs)(len(items), count, rng, taken)

    random = draw(count, asked)
    if only_at_random or np.count_nonzero(people.weight) < _FEWEST_ANSWERS:
        return Chosen(random, np.ones(len(random), bool))

    wanted = min(count - int(RANDOM_SHARE * count + rng.random()), _MOST_CHOSEN)
    taken = np.concatenate([asked, random[: count - wanted]])
    offered = None if candidates is None else draw(_CANDIDATES, taken)
    informative = np.empty((0, 2), int)
    if wanted and (offered is None or len(offered)):
        chooser = _Chooser(items, kinds, encoder, judgments, taken, rng)
        best = chooser.for_ranking if for_ranking else chooser.for_classifier
        if outputs and offered is not None:
            informative = offered[best_for_board(chooser.some_answers(), outputs, offered, wanted)]
        else:
            informative = best(offered, wanted)
    random = _only_new(random, informative) if len(_only_new(random, asked)) == count else random
    rows = np.concatenate([informative, random])[:count]
    rows = np.where(rng.random((len(rows), 1)) < 0.5, rows, rows[:, ::-1])
    order = rng.permutation(len(rows))
    return Chosen(rows[order], order >= len(informative))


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
            a = rng.integers(item_count, size=2 * count)
            drawn = np.c_[a, (a + rng.integers(1, item_count, size=2 * count)) % item_count]
            found = _only_new(np.concatenate([found, drawn]), taken)
        return found[:count]
    every = rng.permutation(np.transpose(np.triu_indices(item_count, 1)))
    rows = np.concatenate([_only_new(every, taken), np.resize(every, (count, 2))])[:count]
    return rng.permuted(rows, axis=1)


def pairs_within(groups: np.ndarray, rng: np.random.Generator, each: int = 20) -> np.ndarray:
    """Returns pairs of two items of one group: all of a small group's, or `each` for each item."""
    order = np.lexsort((rng.random(len(groups)), groups))
    pairs = np.concatenate([np.c_[order[:-gap], order[gap:]] for gap in range(1, each + 1)])
    return rng.permuted(pairs[groups[pairs[:, 0]] == groups[pairs[:, 1]]], axis=1)


def _even_pairs(
    item_count: int, count: int, rng: np.random.Generator, taken: np.ndarray
) -> np.ndarray:
    """Returns random pairs like `random_pairs`, but of the items that have had the fewest."""
    found = np.empty((0, 2), int)
    while len(found) < count:
        so_far = np.concatenate([taken, found])
        had = np.bincount(so_far.ravel(), minlength=item_count)
        size = min(count - len(found), item_count // 2)
        neediest = np.lexsort((rng.random(item_count), had))[: 2 * size]
        new = _only_new(rng.permutation(neediest).reshape(-1, 2), so_far)
        found = np.concatenate(
            [found, new if len(new) else random_pairs(item_count, size, rng, so_far)]
        )
    return found


@dataclasses.dataclass(frozen=True)
class _Chooser:
    """Fits the latent model to the answers so far, and returns the pairs that would teach it most.

    It chooses among the `offered` pairs, or if that is None, among any that are not `taken`.
    """

    items: ItemRows
    kinds: Mapping[str, str] | None
    encoder: str | None
    judgments: Judgments
    taken: np.ndarray
    rng: np.random.Generator

    def for_classifier(self, offered: np.ndarray | None, count: int) -> np.ndarray:
        rng = self.rng
        pool = rng.permutation(len(self.items))[:_POOL] if offered is None else np.unique(offered)
        answers = self.some_answers()
        encoder = self._encoder(answers, pool)
        if encoder and wants_the_default(self.encoder):
            needed = np.append(answers.rows, (pool if offered is None else offered)[: 2 * count])
            encoder, found = with_default_pretrained(encoder, self.items, needed)
            for text in found.values():
                _notice_once(f"Warning: {text}")
        if offered is None:
            pool = self._affordable(encoder, answers, pool[:, None], 2 * count)[:, 0]
        else:
            offered = self._affordable(encoder, answers, offered, 2 * count)
            pool = np.unique(offered)
        prepared = self._prepared(answers, encoder, pool)
        with threads_for(len(prepared.features)):
            if not (prior := prepared.score_prior()).kernels:
                return self.for_ranking(offered, count)
            uncertainty = Uncertainty(prepared.fit(None, prior), prepared.positions(pool), rng)
            if offered is None:
                drawn = uncertainty.candidates(max(_CANDIDATES, _CANDIDATES_PER_PAIR * count), rng)
                offered = _only_new(prepared.item_rows[drawn], self.taken)
            return offered[uncertainty.best(prepared.positions(offered), count)]

    def for_ranking(self, offered: np.ndarray | None, count: int) -> np.ndarray:
        """The work is cubic in the items, so of very many it takes those with few answers."""
        had = np.bincount(self.taken.ravel(), minlength=len(self.items))
        need = had * self.rng.uniform(0.5, 1, len(had)) + self.rng.random(len(had))
        if offered is None:
            pool = np.argsort(need)[:_RANKING_POOL]
            drawn = self.rng.choice(pool, (max(2 * _CANDIDATES, _CANDIDATES_PER_PAIR * count), 2))
            offered = _only_new(drawn, self.taken)
        else:
            offered = offered[np.argsort(need[offered].min(axis=1))]
            first_seen = np.sort(np.unique(offered, return_index=True)[1]) // 2
            offered = offered[: np.r_[first_seen, len(offered)][: _RANKING_POOL + 1][-1]]
        if not len(offered):
            return offered
        answers, pool = self.some_answers(), np.unique(offered)
        prepared = self._prepared(answers, self._encoder(answers, pool), pool)
        with threads_for(len(prepared.features)):
            return offered[
                best_for_ranking(prepared.fit_ranking(), prepared.positions(offered), count)
            ]

    def some_answers(self) -> Judgments:
        """Returns a sample of people's answers, and of each model judge's."""
        answers = self.judgments.take(self.rng.permutation(len(self.judgments)))
        source = np.where(np.isin(answers.judge, answers.model_judges), answers.judge, -1)
        return answers.take(pd.Series(source).groupby(source).cumcount().to_numpy() < _MOST_ANSWERS)

    def _encoder(self, answers: Judgments, pool: np.ndarray) -> Encoder | None:
        return usable_encoder(self.items, np.append(pool, answers.rows), self.kinds, self.encoder)

    def _affordable(
        self, encoder: Encoder | None, answers: Judgments, rows: np.ndarray, fewest: int
    ) -> np.ndarray:
        """Returns the candidates, each a row of items, that are worth a pretrained encoder's time.

        Those are the first few, and all whose items it must read for the answers anyway.
        """
        if not (isinstance(encoder, TableEncoder) and encoder.pretrained):
            return rows
        distinct, first = np.unique(rows, return_index=True)
        work = encoder.tokens(take(self.items, distinct)) * ~np.isin(distinct, answers.rows)
        spent = np.cumsum(np.bincount(first // rows.shape[1], work, len(rows)))
        is_early = (spent <= _TOKENS_FOR_CANDIDATES) | (np.arange(len(rows)) < fewest)
        return rows[is_early | np.isin(rows, answers.rows).all(axis=1)]

    def _prepared(self, answers: Judgments, encoder: Encoder | None, pool: np.ndarray) -> Prepared:
        return Prepared(answers, self.items, encoder, also=pool, seed=int(self.rng.integers(2**31)))


def is_new(rows: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Returns a mask of the pairs that have two different items, and are not taken or repeats."""
    keys = pair_keys(rows)
    is_first = np.zeros(len(rows), bool)
    is_first[np.unique(keys, return_index=True)[1]] = True
    return is_first & ~np.isin(keys, pair_keys(taken)) & (rows[:, 0] != rows[:, 1])


def _only_new(rows: np.ndarray, taken: np.ndarray) -> np.ndarray:
    return rows[is_new(rows, taken)]
