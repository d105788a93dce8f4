"""Comparing judges' tastes directly, without a fit: who agrees with whom, and with themselves.

A judge's profile is the sum of their answers along each direction: towards each item, and along
each component of the features. Judges who like the same things have similar profiles, even if they
never saw the same pair.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from confdiff_jax.judgments import Judgments

FEWEST_ANSWERS = 20
"""With fewer, a judge is not flagged, turned round or put in a camp."""

_MOST_JUDGES = 300  # The busiest, who are compared with each other.
_CLEAR, _LIKELY = 3.0, 2.0  # Standard errors.
_BETWEEN_CAMPS = 1 / 3  # Camps agree with each other at most this much, as a share of within.
_SMALLEST_CAMP = 0.15
_TOSSES, _BEYOND_LUCK = 10, 4.0


class _Split(NamedTuple):
    """Two groups of judges. `contrast` is the z-score of agreement within them, less between."""

    judges: np.ndarray
    is_in_larger: np.ndarray
    contrast: float
    is_of_camps: bool


class Tastes:
    """The directions that each answer speaks of. All the answers must have a known judge."""

    def __init__(self, answers: Judgments, components: np.ndarray) -> None:
        count, self._answers = len(answers), answers
        starts = np.arange(0, 2 * count + 1, 2)
        signs = np.tile(np.array([-1, 1], np.float32), count)
        items = sparse.csr_array((signs, answers.rows.flatten(), starts), (count, len(components)))
        shape, places = (len(answers.judge_names), count), (answers.judge, np.arange(count))
        self._items, self._by_judge = items, sparse.csr_array((answers.weight, places), shape)
        self._repeats = _squares(self._by_judge @ abs(items)).sum() - 2 * answers.weight.sum()
        # Scaled so that the items and the features add as much noise as each other.
        blocks = [items, sparse.csr_array(items @ components)]
        blocks = [b / np.float32(np.sum(b.power(2).sum(axis=0) ** 2) ** 0.25 or 1) for b in blocks]
        self._directions = sparse.hstack(blocks, "csr")
        self._own_directions = blocks[1] if answers.pairs_share_noise else self._directions

    def variance_from_views(self, errors: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Returns what views of items add to the variance of each judge's Σ errors · values.

        A judge's view of an item enters all their answers about it, so those errors are alike.
        """
        if self._answers.pairs_share_noise:
            return np.zeros(len(self._answers.judge_names))

        def products(values: np.ndarray) -> np.ndarray:
            """Sums the products of every two of a judge's values that share an item."""
            return _squares(self._sums(values, self._items)) - 2 * (self._by_judge @ values**2)

        view = max(products(errors).sum(), 0) / max(self._repeats, len(errors))
        return view * np.maximum(products(values), 0)

    def self_consistency(self, values: np.ndarray) -> np.ndarray:
        """Returns how far each judge's values confirm each other, in standard errors."""
        squared = self._own_directions.power(2)
        noise = self._sums(values**2, squared)
        excess = _squares(self._sums(values, self._own_directions)) - noise.sum(axis=1)
        variance = 2 * (_squares(noise) - self._by_judge @ (values**4 * _squares(squared)))
        return excess / np.sqrt(np.maximum(variance, 1e-2 * _squares(noise)) + 1e-30)

    def opposed(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Returns a mask of the judges who clearly oppose the majority, counted by heads.

        A fit has two mirror-image solutions, and from a start that trusts everyone it can miss a
        large minority. The leading eigenvector of the judges' agreement finds it.
        """
        judges, _, variance, agreement = self._agreement(values, among)
        is_opposed = np.zeros(len(among), bool)
        if len(judges) > 2 and variance.any():
            side = np.sign(np.linalg.eigh(agreement)[1][:, -1])
            side *= np.sign(side.sum())
            overlaps = np.count_nonzero(variance, axis=1)
            if side @ agreement @ side > _beyond_chance(len(judges)) * np.sqrt(2 * overlaps.sum()):
                is_opposed[judges] = agreement @ side < -_LIKELY * np.sqrt(overlaps)
        return is_opposed

    def camps(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Returns 1 or 2 for the judges of two camps that hardly agree, and otherwise 0."""
        camp, rng = np.zeros(len(among), int), np.random.default_rng(0)
        split = next((each for each in self._splits(values, among) if each.is_of_camps), None)
        if split is None:
            return camp
        # Profiles along a few features line up by luck more often than the z-scores allow for.
        tossed = (values * rng.choice([-1, 1], len(values)) for _ in range(_TOSSES))
        by_luck = [max((s.contrast for s in self._splits(v, among)), default=0) for v in tossed]
        if split.contrast > np.mean(by_luck) + _BEYOND_LUCK * np.std(by_luck):
            camp[split.judges] = np.where(split.is_in_larger, 1, 2)
        return camp

    def _splits(self, values: np.ndarray, among: np.ndarray) -> Iterator[_Split]:
        """Yields the splits that the two leading eigenvectors of the judges' agreement give."""
        judges, products, variance, agreement = self._agreement(values, among)
        for vector in np.linalg.eigh(agreement)[1].T[::-1][:2] if len(judges) > 3 else ():
            larger = np.sign(vector) == (np.sign(np.sign(vector).sum()) or 1)
            blocks = np.ix_(larger, larger), np.ix_(~larger, ~larger), np.ix_(larger, ~larger)
            overlap = np.array([variance[block].sum() for block in blocks])
            if np.mean(~larger) < _SMALLEST_CAMP or not overlap.all():
                continue
            alike = np.array([products[block].sum() for block in blocks]) / overlap
            error, weaker = np.sqrt([2, 2, 1] / overlap), np.argmin(alike[:2])
            contrast = (alike[weaker] - alike[2]) / np.hypot(error[weaker], error[2])
            is_of_camps = (
                (alike[:2] > _CLEAR * error[:2]).all()
                and alike[2] < _BETWEEN_CAMPS * alike[weaker]
                and contrast > _beyond_chance(len(judges))
            )
            yield _Split(judges, larger, float(contrast), bool(is_of_camps))

    def _sums(
        self, values: np.ndarray, directions: sparse.csr_array, judges: np.ndarray | None = None
    ) -> sparse.csr_array:
        """Returns each judge's weighted sum of these values, along each direction."""
        by_judge = self._by_judge if judges is None else self._by_judge[judges]
        terms = by_judge.data * values[by_judge.indices].astype(np.float32)
        weighted = sparse.csr_array((terms, by_judge.indices, by_judge.indptr), by_judge.shape)
        return weighted @ directions

    def _agreement(self, values: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns the judges compared, and their profiles' products, variances and z-scores."""
        counts = np.bincount(self._answers.judge, minlength=len(among)) * among
        judges = np.argsort(-counts, kind="stable")[:_MOST_JUDGES]
        judges = judges[counts[judges] >= FEWEST_ANSWERS]
        both = (
            self._sums(values, self._directions, judges),
            self._sums(values**2, self._directions.power(2), judges),
        )
        products, variance = (
            (each @ each.T).toarray() * ~np.eye(len(judges), dtype=bool) for each in both
        )
        return judges, products, variance, products / np.sqrt(variance + 1e-30)


def _squares(matrix: sparse.csr_array) -> np.ndarray:
    """Returns each row's sum of squares."""
    squared = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    return squared @ np.ones(matrix.shape[1])


def _beyond_chance(judges: int) -> float:
    """Returns a z-score that the best of all the ways to split these judges seldom has by luck."""
    return float(np.sqrt(2 * np.log(2) * judges)) + 1.5
