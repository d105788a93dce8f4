"""Putting a scorer's output on the scale of a ranking, with an interval."""

import dataclasses
from typing import Self

import numpy as np
from scipy.special import expit

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners.gaussian_process import ProcessScorer
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.analysis.latent.effects import ItemEffects
from confdiff_jax.analysis.latent.intervals import cautious
from confdiff_jax.analysis.latent.likelihoods import GAP_PER_ANSWER
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.held_out.scores import HeldOutScores
from confdiff_jax.judgments import Judgments

_MOST_PAIRS, _MOST_ITEMS = 3_000, 300
# What a network's error is taken to be, until held-out answers show otherwise. As much is added for
# a pretrained encoder, whose firm prior orders items well but understates how far apart they lie.
_UNSEEN_VARIANCE = 0.5


@dataclasses.dataclass(frozen=True, eq=False)
class ScoreScale:
    """A ranking's score is unit · output − centre, with the output first `through_sigmoid` or not.

    Attributes:
        item_variance: of what the features cannot tell about an item, in the output's own units.
            It is None if that is not known, and there is then no interval.
        score_variance: of any further error, in the score's units.
        errors: posterior draws of the error in what they can tell.
    """

    through_sigmoid: bool
    unit: float = 1.0
    centre: float = 0.0
    item_variance: float | None = None
    score_variance: float = 0.0
    errors: ProcessScorer | None = None

    @classmethod
    def of(
        cls,
        problem: Problem,
        model: LatentModel | None,
        outputs: np.ndarray,
        held_out: HeldOutScores | None,
    ) -> Self:
        """Returns the scale, centred on these outputs. `model` is None for a network.

        A kernel can mistake item effects for a pattern, and a network has no posterior. So the size
        of the error is measured on held-out items, and the posterior says only where it is larger.
        """
        scale, variance = cls(problem.judgments.kind == "amounts"), 0.0
        if model:
            distinct = len(np.unique(problem.held_out_together))
            errors = ProcessScorer.of_errors(model, distinct, problem.seed)
            own = model.posterior.variance_of(ItemEffects)
            unit = 1.0 if model.as_probabilities else model.unit.factor
            scale = cls(model.as_probabilities, unit, item_variance=own, errors=errors)
            variance = own + np.mean(errors.score(problem.features.take(slice(_MOST_ITEMS))) ** 2)
        scale = dataclasses.replace(scale, centre=float(scale(outputs).mean()))
        if held_out is None:
            return scale
        has_encoder = any(block.kind == "pretrained" for block in problem.features.blocks)
        at_first = variance + _UNSEEN_VARIANCE if has_encoder else variance or _UNSEEN_VARIANCE
        measured = _squared_error(held_out, scale(held_out.scores), at_first)
        expected = variance * np.mean((scale(outputs + 0.5) - scale(outputs - 0.5)) ** 2)
        more = float(max(measured**0.5 - expected**0.5, 0) ** 2)  # The two margins are added.
        return dataclasses.replace(
            scale, item_variance=scale.item_variance or 0.0, score_variance=more
        )

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        return self.unit * (expit(outputs) if self.through_sigmoid else outputs) - self.centre

    def gaps(self, outputs: np.ndarray) -> np.ndarray:
        """Returns the amount to expect for `(n, 2)` outputs."""
        return np.clip(np.diff(self(outputs))[:, 0], -1, 1)

    def with_intervals(self, outputs: np.ndarray, features: Features) -> dict[str, np.ndarray]:
        """Returns these items' `score`, and its 95% interval from `low` to `high`."""
        own = np.nan if self.item_variance is None else self.item_variance
        variance = np.full(len(outputs), own)
        if self.errors:
            variance += np.mean(self.errors.score(features) ** 2, axis=1)
        margin, more = (quantile(0.95) * np.sqrt(each) for each in (variance, self.score_variance))
        return {
            "score": self(outputs),
            "low": self(outputs - margin) - more,
            "high": self(outputs + margin) + more,
        }


def _squared_error(held_out: HeldOutScores, scores: np.ndarray, expected_variance: float) -> float:
    """Returns the mean squared error of held-out scores, from item effects fitted around them."""
    # All the answers about some items, since only an item that recurs can show its effect.
    some = np.argsort(held_out.answers.rows.min(axis=1), kind="stable")[:_MOST_PAIRS]
    answers, are_picks = held_out.answers.take(some), held_out.answers.kind == "picks"
    _, first, rows = np.unique(answers.rows, return_index=True, return_inverse=True)
    answer = held_out.order[some] if are_picks and held_out.order is not None else answers.answer
    answers = Judgments.of(
        rows.reshape(-1, 2), answer, kind=answers.kind, weight=np.minimum(answers.weight, 1)
    )
    scores, gap = scores[some].ravel()[first], 1.0 if are_picks else GAP_PER_ANSWER
    model = LatentModel.fit(ScorePrior.around(gap * scores, expected_variance), answers, GRADES)
    of_slope = (model.unit.factor * gap * model.outside_slopes()[0] - 1) ** 2 * scores.var()
    of_items = model.unit.factor**2 * cautious(model.posterior).variance_of(ItemEffects)
    return float(of_items + of_slope)
