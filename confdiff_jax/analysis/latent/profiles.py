"""Comparing judges' answers directly, without a fit: who agrees with whom, and with themselves.

A judge's profile is the sum of their answers along each direction: towards each item, and along
each component of the features. Judges who like the same things have similar profiles, even if they
never saw the same pair.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from confdiff_jax.analysis.latent.graph import design
from confdiff_jax.judgments import Judgments

_MOST_JUDGES = 300  # The busiest, who are compared with each other.


class Agreement(NamedTuple):
    """The products of every two of these judges' profiles, and their variances under chance."""

    judges: np.ndarray
    products: np.ndarray
    variances: np.ndarray

    @property
    def z_scores(self) -> np.ndarray:
        return self.products / np.sqrt(self.variances + 1e-30)


class Profiles:
    """Sums values, one for each answer, over each judge.

    The pairs from one rating or one set are not independent, so they are first summed into one row.
    """

    def __init__(self, answers: Judgments, components: np.ndarray) -> None:
        self._answers, items = answers, len(components)
        sources = answers.source_numbers()[:, None].repeat(2, axis=1)
        self._source = answers.ratings().of_pair if answers.are_from_ratings else sources
        judge = np.full(self._source.max() + 1, -1)
        judge[self._source] = answers.judge[:, None]
        self._by_judge = design(judge[:, None], 1, len(answers.judge_names)).T.tocsr()
        # Scaled so that the items and the features add as much noise as each other.
        blocks = sparse.eye_array(items, dtype=np.float32), sparse.csr_array(components)
        seen = np.bincount(answers.rows.ravel(), minlength=items)
        scaled = [b / np.float32(np.linalg.norm(seen @ b.power(2)) ** 0.5 or 1) for b in blocks]
        self._directions = sparse.hstack(scaled, "csr") if components.size else None

    def consistency(self, values: np.ndarray) -> np.ndarray:
        """Returns how far each judge's values confirm each other, in standard errors."""
        rows = self._rows(values)
        squared = _squared(rows)
        noise = self._by_judge @ squared
        excess = _squared(self._by_judge @ rows).sum(axis=1) - noise.sum(axis=1)
        all_terms = _squared(noise).sum(axis=1)
        variance = 2 * (all_terms - self._by_judge @ _squared(squared).sum(axis=1))
        return excess / np.sqrt(np.maximum(variance, all_terms / 100) + 1e-30)

    def agreement(
        self, values: np.ndarray, among: np.ndarray, half: int | None = None
    ) -> Agreement:
        """Compares the judges in the mask `among`, on all their answers or on half 0 or 1."""
        counts = self._by_judge.sum(axis=1) * among
        judges = np.argsort(-counts, kind="stable")[: min(_MOST_JUDGES, np.count_nonzero(counts))]
        by_judge, rows = self._by_judge[judges], self._rows(values)
        if half is not None:
            by_judge, rows = by_judge[:, half::2], rows[half::2]
        products, variances = (
            (each @ each.T).toarray() * ~np.eye(len(judges), dtype=bool)
            for each in (by_judge @ rows, by_judge @ _squared(rows))
        )
        return Agreement(judges, products, variances)

    def _rows(self, values: np.ndarray) -> sparse.csr_array:
        terms = np.outer(values * self._answers.weight, [-1, 1]).astype(np.float32).ravel()
        items = (
            self._answers.rows.max() + 1 if self._directions is None else self._directions.shape[0]
        )
        places = self._source.ravel(), self._answers.rows.ravel()
        rows = sparse.csr_array((terms, places), (self._by_judge.shape[1], items))
        return rows if self._directions is None else rows @ self._directions


def _squared(matrix: sparse.csr_array) -> sparse.csr_array:
    """Equals `matrix.power(2)`, without sorting its indices first."""
    return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
