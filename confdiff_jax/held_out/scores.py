"""A model's scores on items that it was not trained on, beside the answers about them."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import logit

from confdiff_jax import metrics
from confdiff_jax._support.sample import sigmoid
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate


class ScoredLabels(NamedTuple):
    """The scores and the 0/1 labels of a random sample of items."""

    scores: np.ndarray
    values: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class HeldOutScores:
    """Answers about held-out items, with the scores that a model gave those items.

    Attributes:
        answers: corrected for their judges, if they are known. Equal items have equal `rows`.
        scores: `(n, 2)` scores of their items.
        order: `(n,)` the sign of each answer before its judge's side bias was subtracted, so that
            ties stay ties.
        item_scores: scores of a larger sample of items, from which to take the mean probability.
        was_still_improving: training stopped while the held-out loss was still falling.
        labels: held-out labelled items, if there are any.
        expected_answers: gives the amounts for `scores`, if not as differences of their sigmoids.
    """

    answers: Judgments
    scores: np.ndarray
    order: np.ndarray | None = None
    item_scores: np.ndarray | None = None
    labels: ScoredLabels | None = None
    was_still_improving: bool = False
    expected_answers: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first three arguments of the functions in `metrics`: g1, g2 and c."""
        return self.scores[:, 0], self.scores[:, 1], self.answers.answer

    @property
    def dependence(self) -> dict[str, Any]:
        """The keyword arguments that give `metrics` each answer's items, weight and judge."""
        answers = self.answers
        return {"rows": answers.rows, "weights": answers.weight, "judges": answers.judge}

    @property
    def known_mean(self) -> dict[str, Any]:
        """The keyword arguments that give `metrics` the mean probability of `item_scores`."""
        if self.item_scores is None:
            return {}
        s = sigmoid(self.item_scores)
        return {"mean_probability": s.mean(), "mean_error": s.std() / np.sqrt(s.size)}

    @property
    def mean_probability(self) -> float:
        """The model's mean probability, which is its own estimate of the prior."""
        return float(sigmoid(self.scores if self.item_scores is None else self.item_scores).mean())

    def r_squared(self) -> Estimate:
        """Returns the share of the answers' variation that the model explains."""
        first, second, answer = self.columns
        if self.expected_answers:  # `metrics` takes scores whose sigmoids differ by that much.
            second = logit(0.5 + 0.4999 * self.expected_answers(self.scores))
            first = -second
        return metrics.explained_variance(first, second, answer, **self.dependence)

    def agreement(self) -> Estimate:
        """Returns the share of the answers, ties aside, that the model puts in the same order."""
        first, second, answer = self.columns
        order = answer if self.order is None else self.order
        return metrics.agreement(first, second, order, **self.dependence)

    def drawn_at_random(self) -> Self | None:
        """Returns only the pairs that were drawn at random, or None if there are none."""
        kept = self.answers.at_random
        if not kept.any():
            return None
        return dataclasses.replace(
            self,
            answers=self.answers.take(kept),
            scores=self.scores[kept],
            order=None if self.order is None else self.order[kept],
        )
