"""What the latent model found about each judge, whether a person or a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax.analysis.fitting.preparation import Prepared
from confdiff_jax.analysis.latent.effects import AnswerEffect
from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.scales import Scales

_MOST_ANSWERS_FOR_A_NETWORK = 50_000


class JudgeEstimates(NamedTuple):
    """The people's estimates, and a table that has a row for each model judge too.

    `training_weights` say how much one answer of each model judge counts in training a network.
    """

    judges: Judges
    table: pd.DataFrame
    training_weights: Sequence[np.float32] = ()

    @property
    def flagged(self) -> list[str]:
        """The names of the judges who have a flag."""
        return [str(name) for name in self.table.index[self.table["flag"].fillna("") != ""]]


def of(model: LatentModel) -> JudgeEstimates:
    """Returns what this model found."""
    answers, posterior, weights = model.answers, model.posterior, []
    table = model.judges.table(answers)
    # Each effect's values have a variance of 1, so the effects' variances add up to the score's.
    rest = posterior.variances @ (
        posterior.basis.each("is_tuned") & ~posterior.basis.has(AnswerEffect)
    )
    slopes = model.outside_slopes()
    for own, slope in zip(model.models, slopes, strict=True):
        signs = np.sign(np.diff(own.posterior.scores[answers.rows])[:, 0] * answers.answer)
        explained = max(slope, 0) ** 2 / (slopes @ slopes + rest)
        found = len(own.answers), (1 + signs.sum() / max(signs @ signs, 1)) / 2, explained
        name = answers.judge_names[own.answers.judge[0]]
        table.loc[name, ["answers", "agreement", "weight"]] = found
        weights.append(np.float32(explained * min(1, len(answers) / len(own.answers))))
    return JudgeEstimates(model.judges, table, weights)


def for_network(problem: Prepared) -> JudgeEstimates:
    """Returns the findings for a learner that does not need the latent model for anything else."""
    answers = problem.judgments
    typical = Judges.of(answers, Scales.typical(answers))
    if not (answers.has_several_judges or problem.model_judgments):
        return JudgeEstimates(typical, typical.table(answers))
    found = of(problem.sample(_MOST_ANSWERS_FOR_A_NETWORK).fit(GRADES))
    found.table["answers"] = np.maximum(found.table["answers"], typical.answers)
    return found
