"""What the latent model found about each judge, whether a person or a model."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.prior import ScorePrior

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
    answers, judges, weights = model.answers, model.judges, []
    if answers.kind == "amounts" and not model.posterior.answers.likelihood.weighs_by_noise:
        judges = judges.weighed_by_scale_alone()
    table = judges.table(answers)
    # Each part's functions have a variance of 1, so the parts' variances add up to the score's.
    parts = len(model.prior.basis.spans)
    rest = model.posterior.variances[:parts] @ model.prior.basis.is_tuned
    slopes = model.outside_slopes()
    for own, slope in zip(model.models, slopes, strict=True):
        signs = np.sign(np.diff(own.posterior.scores[answers.rows])[:, 0] * answers.answer)
        explained = max(slope, 0) ** 2 / (slopes @ slopes + rest)
        found = len(own.answers), (1 + signs.sum() / max(signs @ signs, 1)) / 2, explained
        name = answers.judge_names[own.answers.judge[0]]
        table.loc[name, ["answers", "agreement", "weight"]] = found
        weights.append(np.float32(explained * min(1, len(answers) / len(own.answers))))
    return JudgeEstimates(model.judges, table, weights)


def for_network(problem: Problem) -> JudgeEstimates:
    """Returns the findings for a learner that does not need the latent model for anything else."""
    answers, typical = problem.judgments, Judges.typical(problem.judgments)
    if np.count_nonzero(typical.answers) < 2 and not problem.model_judgments:
        return JudgeEstimates(typical, typical.table(answers))
    samples = [
        each.take(slice(_MOST_ANSWERS_FOR_A_NETWORK))
        for each in (answers, *problem.model_judgments)
    ]
    used = np.unique(np.concatenate([each.rows for each in samples]))
    people, *models = (dataclasses.replace(s, rows=np.searchsorted(used, s.rows)) for s in samples)
    features = None if problem.features.are_images else problem.features.take(used)
    prior = ScorePrior.of(len(used), features, problem.seed, len(models))
    found = of(LatentModel.fit(prior, people, GRADES, model_answers=models))
    is_person = ~found.table["is_model"].to_numpy()  # A network's answers are weighed by noise too.
    found.table.loc[is_person, "weight"] = found.judges.table(people)["weight"][is_person]
    found.table["answers"] = np.maximum(found.table["answers"], typical.answers)
    return found
