"""Putting the scores in a unit that a user can check: the log-odds of a pick, or an amount."""

from typing import NamedTuple

import numpy as np

from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.likelihoods import GAP_PER_ANSWER
from confdiff_jax.analysis.latent.posterior import Posterior
from confdiff_jax.analysis.latent.prompts import ModelViews
from confdiff_jax.judgments import Judgments

_EXTRAPOLATION = 0.2  # The relative error of a large gap, where only tiny ones were judged.


class Unit(NamedTuple):
    """The factor on the model's scores, and its standard error as a share of it."""

    factor: float
    error: float


def unit_of(
    answers: Judgments, judges: Judges, posterior: Posterior, *, of_wins: bool = False
) -> Unit:
    """Returns the unit for these pairs, put again to judges like those who do not guess."""
    of_wins, likelihood = of_wins or answers.kind == "picks", posterior.answers.likelihood
    if not answers.answer.any():  # Ties alone show no scale.
        return Unit(1.0 if of_wins else 1 / GAP_PER_ANSWER, 0.0)
    scales = judges.scales
    # Only those who are all but surely reversed are turned round.
    sign = 1 - 2 * scales.reversal**4 * (1 - scales.opposition)
    care, boldness, weight = scales._replace(care=sign * scales.care).of_answers(answers)
    weight *= np.minimum(3 * np.abs(care), 1)  # One who only ever ties is no judge either.
    gaps = np.diff(posterior.scores[answers.rows])[:, 0] + 1e-3  # Never all 0.
    noise = care**2 * posterior.variance_of_answer_effects()
    # New outputs will vary as a model judge found these to.
    foretold = posterior.gaps_from(ModelViews, posterior.coefficients)
    mean_of = likelihood.expected_sign if of_wins else likelihood.expected
    means = mean_of(care * (gaps + foretold), noise, boldness)
    factor, pull = 0.0, weight * gaps
    if not of_wins:
        factor = pull @ means / (pull @ gaps + 1e-12)
    else:
        for _ in range(8):  # Newton's steps of a logistic regression.
            fitted = np.tanh(factor * gaps / 2)
            factor += 2 * pull @ (means - fitted) / (pull @ (gaps * (1 - fitted**2)) + 1e-12)

    # Other judges would be more or less sure than these.
    sizes, shares = care * boldness, weight / (weight.sum() + 1e-12)
    of_judges = np.bincount(answers.judge + 1, shares * (sizes - shares @ sizes))[1:]
    relative = np.linalg.norm(of_judges) / max(shares @ sizes, 1e-3)
    unseen = max(1 - np.mean(gaps**2) / (2 * posterior.scores[answers.rows].var() + 1e-12), 0)
    return Unit(max(float(factor), 1e-3), float(np.hypot(relative, _EXTRAPOLATION * unseen**2)))
