"""Each judge's care and boldness, from the evidence: the likelihood of all the answers.

As a function of one judge's parameters, that is the likelihood of their answers given everybody
else's. It is worked out on a grid. The prior is that of three kinds of judge: typical ones, whose
care is normal, their mirror images, and guessers, whose care is 0. The evidence sets that too.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaln, softmax

from confdiff_jax.analysis.latent.likelihoods import Likelihood
from confdiff_jax.analysis.latent.profiles import Profiles
from confdiff_jax.judgments import Judgments

_CARE, _LOG_BOLDNESS = np.arange(-20, 21) / 7, np.arange(-5, 6) / 4
# What is expected before any answers: typical, reversed and guessing judges among twenty; and the
# spread of care and of the logarithm of boldness, which counts as this many judges.
_KINDS = np.array([17.0, 1.0, 2.0])
_SPREAD, _JUDGES_OF_SPREAD = 0.25, 4


class Scales(NamedTuple):
    """A value for each judge, in the order of `Judgments.judge_names`.

    Attributes:
        care: how strongly they follow the scores if they do not guess. The median judge's is 1.
        boldness: how much of the scale they use. The median judge's is 1.
        guessing, reversal: the probabilities that they are a judge of that kind.
        consistency: how far they keep to a view that the others do not share, in standard errors.
    """

    care: np.ndarray
    boldness: np.ndarray
    guessing: np.ndarray
    reversal: np.ndarray
    consistency: np.ndarray

    @classmethod
    def typical(cls, answers: Judgments) -> Self:
        ones = np.ones(len(answers.judge_names))
        return cls(ones, ones, 0 * ones, 0 * ones, 0 * ones)

    def of_answers(self, answers: Judgments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns each answer's care, boldness and weight. An unknown judge is a typical one."""
        care, boldness, attention = (
            np.append(each, 1).astype(np.float32)[answers.judge]
            for each in (self.care, self.boldness, 1 - self.guessing)
        )
        return care, boldness, attention * answers.weight


def first_guess(
    answers: Judgments, profiles: Profiles, log_evidence: Callable[[Scales], float]
) -> Scales:
    """Returns typical judges, except that a minority who oppose the rest may start turned round.

    From a start that trusts everyone, a fit would take a large reversed minority for noise. The
    leading eigenvector of the judges' agreement finds it, and the more probable start is taken.
    """
    trusting = Scales.typical(answers)
    found = profiles.agreement(answers.answer, trusting.care > 0)
    side = np.linalg.eigh(found.z_scores)[1][:, -1].round(6)
    is_opposed = side * (np.sign(side).sum() or side[0]) < 0
    if not (count := is_opposed.sum()):
        return trusting
    turned = trusting._replace(care=trusting.care.copy())
    turned.care[found.judges[is_opposed]] = -1
    counts = _KINDS[:2] + [len(side), 0]
    prior_odds = betaln(*(counts + [-count, count])) - betaln(*counts)
    return turned if log_evidence(turned) + prior_odds > log_evidence(trusting) else trusting


def estimate(
    answers: Judgments,
    profiles: Profiles,
    likelihood: Likelihood,
    gaps: np.ndarray,
    gap_variance: np.ndarray,
    extra_noise: np.ndarray,
) -> Scales:
    """Returns the posterior of each judge, given the `gaps` that the other judges' answers imply.

    `gap_variance` is that of their errors, and `extra_noise` that of the judge's other effects.
    """

    def total(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(answers.judge + 1, answers.weight * values, len(answers.judge_names) + 1)

    predicted, count = likelihood.expected(gaps, extra_noise), total(1.0)[1:]
    slope = total(predicted * answers.answer) / (total(predicted**2) + 1e-12)
    consistency = profiles.consistency(answers.answer - slope[answers.judge + 1] * predicted)
    consistency = np.maximum(consistency, 0)
    # Errors that repeat each other, along the same directions as the predictions, are fewer
    # independent looks at the judge than they seem. This is the design effect of that clustering.
    repetition = 1 + 2 * consistency * np.maximum(profiles.consistency(predicted), 0) / (count + 1)
    logs = _log_likelihoods(answers, likelihood, gaps, gap_variance, extra_noise)
    logs /= repetition[:, None, None]
    # Guesses would not confirm each other, beyond the standard error that chance gives.
    logs_of_guessing = logs[:, len(_CARE) // 2] - np.maximum(consistency - 1, 0)[:, None] ** 2 / 2
    likelihoods = softmax(np.concatenate([logs, logs_of_guessing[:, None]], axis=1), axis=(1, 2))
    # Turning every judge and every score round fits as well. Fewer reversed judges are likelier.
    mirrored = likelihoods[:, np.r_[len(_CARE) - 1 : -1 : -1, -1]]
    _, chances, boldness = max(
        (_posterior(e, count > 0) for e in (likelihoods, mirrored)), key=lambda f: f[0]
    )
    kinds = chances.sum(axis=2)
    care = chances[:, :2, :-1].sum(axis=1) @ _CARE / (kinds[:, :2].sum(axis=1) + 1e-300)
    is_attentive = (1 - kinds[:, 2]) * (count > 0)
    care, boldness = (each / _median(np.abs(each), is_attentive) for each in (care, boldness))
    return Scales(care, boldness, kinds[:, 2], kinds[:, 1], consistency)


def _log_likelihoods(
    answers: Judgments,
    likelihood: Likelihood,
    gaps: np.ndarray,
    gap_variance: np.ndarray,
    extra_noise: np.ndarray,
) -> np.ndarray:
    """Returns `(judges, care, boldness)`. Answers that are nearly alike are worked out together."""
    size, ahead = np.abs(answers.answer), np.where(answers.answer < 0, -gaps, gaps)
    steps = (
        40 * size,
        4 * ahead / (gaps.std() + 1e-9),
        *(3 * np.log1p(v) for v in (gap_variance, extra_noise)),
    )
    cell = pd.factorize(sum(np.rint(s).astype(np.int64) << 15 * n for n, s in enumerate(steps)))[0]
    sizes = np.zeros(cell.max() + 1, size.dtype)
    sizes[cell] = size
    ahead, variance, noise = (
        np.bincount(cell, each) / np.bincount(cell) for each in (ahead, gap_variance, extra_noise)
    )
    care, boldness, each = (
        a.ravel()
        for a in np.meshgrid(_CARE, np.exp(_LOG_BOLDNESS), range(len(sizes)), indexing="ij")
    )
    tried = dataclasses.replace(
        likelihood,
        answer=sizes[each],
        boldness=boldness,
        extra_noise=noise[each] + care**2 * variance[each],
        uncertainty=0.0,
    )
    table = tried.log_densities(care * ahead[each]).reshape(-1, len(sizes))
    shape = len(answers.judge_names) + 1, len(sizes)
    counts = sparse.csr_array((answers.weight, (answers.judge + 1, cell)), shape)[1:]
    return (counts @ table.T).reshape(-1, len(_CARE), len(_LOG_BOLDNESS))


def _posterior(
    likelihoods: np.ndarray, has_answers: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Fits the prior by expectation-maximisation. The last care in `likelihoods` is for guessing.

    Returns the log evidence, `(judges, kinds, care)` probabilities, and each judge's boldness.
    """
    shares, of_care, of_boldness = _KINDS, (1.0, _SPREAD), (0.0, _SPREAD)
    for _ in range(10):
        typical, bold = _normal(_CARE, *of_care), _normal(_LOG_BOLDNESS, *of_boldness)
        prior = np.zeros((3, len(_CARE) + 1))
        prior[0, :-1], prior[1, :-1], prior[2, -1] = typical, typical[::-1], 1
        prior *= shares[:, None] / shares.sum()
        by_care = likelihoods @ bold + 1e-300
        evidence = by_care @ prior.sum(axis=0)
        counts = prior * ((has_answers / evidence) @ by_care)
        by_boldness = (prior.sum(axis=0) @ likelihoods + 1e-300) * bold / evidence[:, None]
        shares = _KINDS + counts.sum(axis=1)
        of_care = _moments(_CARE, counts[0, :-1] + counts[1, -2::-1], 1.0)
        of_boldness = _moments(_LOG_BOLDNESS, has_answers @ by_boldness, 0.0)
    log_evidence = np.log(evidence).sum() + _KINDS @ np.log(shares / shares.sum())
    chances = prior * (by_care / evidence[:, None])[:, None]
    return log_evidence, chances, np.exp(by_boldness @ _LOG_BOLDNESS)


def _normal(grid: np.ndarray, mean: float, spread: float) -> np.ndarray:
    return softmax(-(((grid - mean) / spread) ** 2) / 2)


def _moments(grid: np.ndarray, counts: np.ndarray, expected: float) -> tuple[float, float]:
    """Returns the judges' mean and spread, each pulled toward what was expected."""
    mean = (counts @ grid + expected) / (counts.sum() + 1)
    squares = counts @ (grid - mean) ** 2 + _JUDGES_OF_SPREAD * _SPREAD**2
    return mean, np.sqrt(squares / (counts.sum() + _JUDGES_OF_SPREAD))


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    return float(np.interp(weights.sum() / 2, below, values[order]))
