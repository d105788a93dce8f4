"""Putting a scorer's output on the scale of a ranking, with an interval."""

import dataclasses
from typing import Self

import numpy as np
from scipy.special import expit

from confdiff_jax._held_out import quantile
from confdiff_jax.assessment.held_out_scores import HeldOutScores
from confdiff_jax.features import Features
from confdiff_jax.fitting.problem import Problem
from confdiff_jax.latent.amounts import Meaning
from confdiff_jax.latent.model import LatentModel
from confdiff_jax.latent.prior import ScorePrior
from confdiff_jax.learners.gaussian_process import ProcessScorer

_MOST_PAIRS = 3_000


@dataclasses.dataclass(frozen=True, eq=False)
class ScoreScale:
    """A ranking's score is unit · output − centre, with the output first `through_sigmoid` or not.

    Attributes:
        item_variance: of what the features cannot tell about an item, in the output's own units.
            It is None if that is not known, and there is then no interval.
        errors: posterior draws of the error in what they can tell.
    """

    through_sigmoid: bool
    unit: float = 1.0
    centre: float = 0.0
    item_variance: float | None = None
    errors: ProcessScorer | None = None

    @classmethod
    def of_latent(cls, model: LatentModel, outputs: np.ndarray, seed: int) -> Self:
        """Returns the scale for a scorer that comes from this model, centred on these outputs."""
        unit, errors = (
            1.0 if model.as_probabilities else model.unit(),
            ProcessScorer.of_errors(model, seed),
        )
        return cls(model.as_probabilities, unit, 0.0, model.for_new_items()[1], errors)._centred(
            outputs
        )

    @classmethod
    def of_network(
        cls, problem: Problem, outputs: np.ndarray, held_out: HeldOutScores | None
    ) -> Self:
        """Returns the scale for a network, which has no posterior.

        Its error is the item effect in a model whose one feature is its held-out score.
        """
        are_amounts, variance = problem.judgments.kind == "amounts", None
        if held_out:
            answers = held_out.answers.take(slice(_MOST_PAIRS))
            _, first, rows = np.unique(answers.rows, return_index=True, return_inverse=True)
            scores = held_out.scores.ravel()[first, None]
            prior = ScorePrior.of(
                len(first), Features((scores - scores.mean()).astype(np.float32)), problem.seed
            )
            answers = dataclasses.replace(answers, rows=rows.reshape(-1, 2))
            variance = LatentModel.fit(
                prior, answers, Meaning("probabilities", "")
            ).for_new_items()[1]
        return cls(are_amounts, item_variance=variance)._centred(outputs)

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        return self.unit * (expit(outputs) if self.through_sigmoid else outputs) - self.centre

    def gaps(self, outputs: np.ndarray) -> np.ndarray:
        """Returns the amount to expect for `(n, 2)` outputs."""
        return np.clip(np.diff(self(outputs))[:, 0], -1, 1)

    def with_intervals(self, outputs: np.ndarray, features: Features) -> dict[str, np.ndarray]:
        """Returns these items' `score`, and its 95% interval from `low` to `high`."""
        variance = np.full(
            len(outputs), np.nan if self.item_variance is None else self.item_variance
        )
        if self.errors:
            variance += np.mean(self.errors.score(features) ** 2, axis=1)
        margin = quantile(0.95) * np.sqrt(variance)
        return {
            "score": self(outputs),
            "low": self(outputs - margin),
            "high": self(outputs + margin),
        }

    def _centred(self, outputs: np.ndarray) -> Self:
        return dataclasses.replace(self, centre=float(self(outputs).mean()))
