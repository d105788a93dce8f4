"""Answers, labels and a known share of positives, each as a likelihood on the items' scores.

Judge j sees the gap between items a and b as

    scale_j · (g(b) − g(a)) + u_j(b) − u_j(a) + side bias_j

where u_j is their own view. For differences of probabilities, sigmoid(g) takes the place of g.
"""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit

from confdiff_jax.analysis.latent.basis import Part
from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.likelihoods import GAP_PER_ANSWER, Gaussian, Likelihood, Ordered
from confdiff_jax.judgments import Judgments, Labels

ITEM_VIEWS, FEATURE_VIEWS, SIDE_BIASES = "views of items", "views of features", "side biases"

_EFFECT_VARIANCE = 0.05  # Small, so that judges differ only as far as their answers show it.
_BUSY_SHARE, _BUSY_ANSWERS = 0.08, 20  # Such a judge could teach the shared weights their taste.
_MOST_BUTTONS, _FEWEST_PRESSES = 10, 5  # On each side of a tie; and of a button, on average.
# A given share of positives is trusted as much as the labels of this many times the judged items.
_LABELS_PER_ITEM = 4.0


@dataclasses.dataclass(frozen=True, eq=False)
class Observations:
    """A likelihood, and the sparse `design` that makes its gaps from the latent values.

    Attributes:
        through_sigmoid: the number of leading values, the items' scores, that go through the
            sigmoid first. It is 0 unless the answers are about probabilities.
        unrepeated: for each answer, how many of its two items its judge saw only there.
        offset: is added to every gap.
    """

    design: sparse.csr_array
    likelihood: Likelihood
    through_sigmoid: int = 0
    unrepeated: np.ndarray | float = 0.0
    offset: float = 0.0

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


def likelihood_for(answers: Judgments, *, as_probabilities: bool) -> Likelihood:
    """Returns the likelihood that suits these answers, before it is tuned."""
    buttons = len(np.unique(np.abs(answers.answer[answers.answer != 0])))
    are_buttons = buttons <= min(_MOST_BUTTONS, len(answers) / _FEWEST_PRESSES)
    are_graded = are_buttons and not (as_probabilities or answers.are_from_ratings)
    if answers.kind == "picks" or are_graded:
        return Ordered.of(answers.answer, answers.weight)
    return Gaussian(answer=answers.answer, weight=answers.weight)


def of_answers(
    answers: Judgments,
    judges: Judges,
    likelihood: Likelihood,
    components: np.ndarray,
    as_probabilities: bool,
) -> tuple[Observations, dict[str, Part]]:
    """Returns the answers as these judges gave them, and the parts for the judges' effects.

    `likelihood` supplies its parameters. `components` are the items' features in a few
    dimensions, for the views of busy judges. Ratings come as differences within a judge, in which
    that judge's offset cancels.
    """
    items = len(components)
    scale, noise, has_bias = judges.of_answers(answers)
    # Numbered as they appear, so that the judges' names change nothing.
    judge = np.where(answers.judge < 0, -1, pd.factorize(answers.judge)[0])
    # With one judge, a view could not be told from the score.
    has_view = (judge >= 0) & (np.count_nonzero(judges.answers) > 1)
    item_views, unrepeated = _item_views(answers, judge, has_view & (not answers.pairs_share_noise))
    designs = {
        ITEM_VIEWS: item_views,
        FEATURE_VIEWS: _feature_views(answers, np.where(has_view, judge, -1), components),
        SIDE_BIASES: _design(np.where(has_bias, judge, -1)[:, None], 1, judge.max() + 1),
    }
    on_scores = _design(answers.rows, scale[:, None] * [-1, 1], items)
    weight = answers.weight * (scale != 0) / (noise if likelihood.weighs_by_noise else 1)
    uncertainty = float(np.mean(likelihood.uncertainty))
    likelihood = dataclasses.replace(
        likelihood, answer=answers.answer, weight=weight, blur=0.0, uncertainty=uncertainty
    )
    design = sparse.hstack([on_scores, *designs.values()], "csr")
    effects = {name: Part(own[:0], _EFFECT_VARIANCE) for name, own in designs.items()}
    return Observations(design, likelihood, items * as_probabilities, unrepeated), effects


def of_labels(labels: Labels, slope: float, threshold: float, items: int) -> Observations:
    """Returns yes/no labels whose log-odds are slope · (g − threshold)."""
    picks = Ordered.of(2.0 * labels.values - 1, np.ones(len(labels.values)))
    return Observations(
        _design(labels.rows[:, None], slope, items), picks, offset=-slope * threshold
    )


def of_level(share: float, answers: Judgments, items: int) -> Observations:
    """Returns the observation that the items of random pairs have this mean probability."""
    rows = np.unique(answers.random_sample().rows)
    noise = GAP_PER_ANSWER**2 * share * (1 - share) / (_LABELS_PER_ITEM * len(rows))
    mean = Gaussian(answer=np.array([share]), weight=np.ones(1), noise=noise)
    return Observations(_design(rows[None], 1 / len(rows), items), mean, items)


def _item_views(
    answers: Judgments, judge: np.ndarray, has_view: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """Returns the design of each judge's view of the items that they saw more than once.

    A view that enters only one answer is just more noise in it, and needs no coefficient. The
    second result counts those for each answer.
    """
    seen = pd.factorize((judge[:, None].astype(np.int64) << 32 | answers.rows).ravel())[0]
    seen = seen.reshape(-1, 2)
    is_repeated = np.bincount(seen[has_view].ravel(), minlength=seen.max() + 1) > 1
    column = np.where(is_repeated, np.cumsum(is_repeated) - 1, -1)[seen]
    unrepeated = has_view * np.sum(column < 0, axis=1, dtype=np.float32)
    return _design(column, [-1, 1], int(is_repeated.sum())), unrepeated


def _feature_views(
    answers: Judgments, judge: np.ndarray, components: np.ndarray
) -> sparse.csr_array:
    """Returns the design of each busy judge's own weights on the `components`."""
    counts, width = np.bincount(judge + 1)[1:], components.shape[1]
    is_busy = counts >= max(_BUSY_SHARE * len(judge), _BUSY_ANSWERS)
    first = np.append(np.where(is_busy, np.cumsum(is_busy) - 1, -1), -1)[judge] * width
    if not width or not is_busy.any():
        return sparse.csr_array((len(judge), 0), dtype=np.float32)
    differences = components[answers.rows[:, 1]] - components[answers.rows[:, 0]]
    return _design(first[:, None] + np.arange(width), differences, width * int(is_busy.sum()))


def _design(columns: np.ndarray, values: ArrayLike, width: int) -> sparse.csr_array:
    """Returns a matrix with `values` at each row's `columns`, except those below 0."""
    is_used = columns >= 0
    data = np.broadcast_to(np.asarray(values, np.float32), columns.shape)[is_used]
    starts = np.append(0, np.cumsum(is_used.sum(axis=1))).astype(np.int32)
    return sparse.csr_array(
        (data, columns[is_used].astype(np.int32), starts), (len(columns), width)
    )
