"""Answers, labels and a known share of positives, each as a likelihood on the latent values."""

import dataclasses
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from confdiff_jax.analysis.latent.basis import Basis
from confdiff_jax.analysis.latent.graph import design
from confdiff_jax.analysis.latent.likelihoods import GAP_PER_ANSWER, Gaussian, Likelihood, Ordered
from confdiff_jax.analysis.latent.scales import Scales
from confdiff_jax.judgments import Judgments, Labels

# A given share of positives is trusted as much as the labels of this many times the judged items.
_LABELS_PER_ITEM = 4.0


@dataclasses.dataclass(frozen=True, eq=False)
class Observations:
    """A likelihood, and the sparse `design` that makes its gaps from the latent values.

    Attributes:
        through_sigmoid: the number of leading values, the items' scores, that go through the
            sigmoid first. It is 0 unless the answers are about probabilities.
        offset: is added to every gap.
        care: the factor in each row of the design.
    """

    design: sparse.csr_array
    likelihood: Likelihood
    through_sigmoid: int = 0
    offset: float = 0.0
    care: np.ndarray | float = 1.0

    def gaps(self, values: np.ndarray) -> np.ndarray:
        values = values[: self.design.shape[1]].astype(float)
        values[: self.through_sigmoid] = GAP_PER_ANSWER * expit(values[: self.through_sigmoid])
        return self.design @ values + self.offset

    def jacobian(self, values: np.ndarray) -> sparse.csr_array:
        """Returns the gaps' derivatives in all the latent values."""
        data, columns = self.design.data, self.design.indices
        if self.through_sigmoid:
            s, slope = expit(values[: self.through_sigmoid]), np.ones(len(values), np.float32)
            slope[: len(s)] = GAP_PER_ANSWER * s * (1 - s)
            data = data * slope[columns]
        shape = (self.design.shape[0], len(values))
        return sparse.csr_array((data, columns, self.design.indptr), shape)

    def with_likelihood(self, **changes: Any) -> Self:
        return dataclasses.replace(self, likelihood=dataclasses.replace(self.likelihood, **changes))


def of_answers(
    answers: Judgments, basis: Basis, scales: Scales, likelihood: Likelihood, as_probabilities: bool
) -> Observations:
    """Returns the answers, as judges with these scales give them under this likelihood."""
    care, boldness, weight = scales.of_answers(answers)
    on_scores = design(answers.rows, [-1, 1], basis.items)
    whole = sparse.hstack([on_scores, *(each.values for each in basis.of_answers)], "csr")
    whole.data *= np.repeat(care, np.diff(whole.indptr))
    likelihood = dataclasses.replace(likelihood, weight=weight, boldness=boldness)
    return Observations(whole, likelihood, basis.items * as_probabilities, care=care)


def of_labels(labels: Labels, slope: float, threshold: float, items: int) -> Observations:
    """Returns yes/no labels whose log-odds are slope · (g − threshold)."""
    picks = Ordered.of(2.0 * labels.values - 1, np.ones(len(labels.values)))
    on_scores = design(labels.rows[:, None], slope, items)
    return Observations(on_scores, picks, offset=-slope * threshold)


def of_level(share: float, answers: Judgments, items: int) -> Observations:
    """Returns the observation that the items of random pairs have this mean probability."""
    rows = np.unique(answers.random_sample().rows)
    noise = GAP_PER_ANSWER**2 * share * (1 - share) / (_LABELS_PER_ITEM * len(rows))
    mean = Gaussian(answer=np.array([share]), weight=np.ones(1), noise=noise)
    return Observations(design(rows[None], 1 / len(rows), items), mean, items)
