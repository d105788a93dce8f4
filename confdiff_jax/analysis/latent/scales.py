"""Each judge's care and boldness, from the evidence: the likelihood of all the answers.

As a function of one judge's parameters, that is the likelihood of their answers given everybody
else's. It is worked out on a grid. The prior has three kinds of judge: typical ones, whose care is
normal; their mirror images; and those whose care is 0. The evidence sets that prior too.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaln, expit, log_expit, softmax

from confdiff_jax.analysis.latent.likelihoods import Likelihood
from confdiff_jax.analysis.latent.profiles import Profiles
from confdiff_jax.judgments import Judgments

_CARE, _LOG_BOLDNESS = np.arange(-20, 21) / 7, np.arange(-5, 6) / 4
_KINDS = np.array([17, 1, 2])  # How many of twenty judges are expected to be of each kind.
_SPREAD = 0.25  # Expected of care and of the logarithm of boldness. It counts as four judges.
_FEW_ANSWERS = 8  # So few count for half, or weighting them would mostly inflate the lead.
_STRONG_VIEW = 8  # In standard errors.
_ODDS_OF_CAMPS = 0.005  # That opposed judges have a taste, before counting them.


class Scales(NamedTuple):
    """A value for each judge, in the order of `Judgments.judge_names`.

    Attributes:
        care: how strongly they follow the scores if they do not guess. The median judge's is 1.
        boldness: how much of the scale they use. The median judge's is 1.
        guessing, reversal: the probabilities that they guess, and have the question backwards.
        consistency: how far they keep to a view that the others do not share, in standard errors.
        opposition: one probability: that nobody is reversed, and some have the opposite taste.
    """

    care: np.ndarray
    boldness: np.ndarray
    guessing: np.ndarray
    reversal: np.ndarray
    consistency: np.ndarray
    opposition: float = 0.0

    @classmethod
    def typical(cls, answers: Judgments) -> Self:
        ones = np.ones(len(answers.judge_names))
        return cls(ones, ones, 0 * ones, 0 * ones, 0 * ones)

    @property
    def influence(self) -> np.ndarray:
        """How far each judge's answers move the scores."""
        return (1 - self.guessing) * self.care

    def of_answers(self, answers: Judgments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns each answer's care, boldness and weight. An unknown judge is a typical one."""
        care, boldness, attention = (
            np.append(each, 1).astype(np.float32)[answers.judge]
            for each in (self.care, self.boldness, 1 - self.guessing)
        )
        return care, boldness, attention * answers.weight

    def with_tastes_kept(self) -> Self:
        """As far as opposed judges have a taste, they count like the others, and it is a view."""
        return self._replace(care=self.care + self.opposition * (1 - self.care))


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
    if found.z_scores[np.ix_(is_opposed, ~is_opposed)].sum() >= 0:
        return trusting
    turned = trusting._replace(care=trusting.care.copy())
    turned.care[found.judges[is_opposed]] = -1
    count, typical, reversed_ = is_opposed.sum(), _KINDS[0] + len(side), _KINDS[1]
    prior_odds = betaln(typical - count, reversed_ + count) - betaln(typical, reversed_)
    return turned if log_evidence(turned) + prior_odds > log_evidence(trusting) else trusting


def estimate(
    answers: Judgments,
    profiles: Profiles,
    likelihood: Likelihood,
    gaps: np.ndarray,
    gap_variance: np.ndarray,
) -> Scales:
    """Returns the posterior of each judge, given the `gaps` that the other judges' answers imply.

    `gap_variance` is that of their errors, and of the judge's own effects.
    """

    def total(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(answers.judge + 1, answers.weight * values, len(answers.judge_names) + 1)

    predicted, count = likelihood.expected(gaps, gap_variance), total(1.0)[1:]
    slope = total(predicted * answers.answer) / (total(predicted**2) + 1e-12)
    errors = answers.answer - slope[answers.judge + 1] * predicted
    consistency, alike = (np.maximum(profiles.consistency(each), 0) for each in (errors, predicted))
    # Errors that repeat each other, along the same directions as the predictions, are fewer
    # independent looks at a judge than they seem. This is the design effect of that clustering.
    repetition = 1 + (2 * consistency * alike + _FEW_ANSWERS) / (count + 1)
    logs = _log_likelihoods(answers, likelihood, gaps, gap_variance)
    likelihoods = softmax(logs / repetition[:, None, None], axis=(1, 2))
    # Turning every judge and every score round fits as well, but fewer reversed ones are likelier.
    both = (_posterior(each, count > 0) for each in (likelihoods, likelihoods[:, ::-1]))
    best = max(both, key=lambda found: found.log_evidence)

    # One who does not follow the others is no guesser if they agree with themselves.
    for_a_view = np.maximum(consistency - 1, 0) ** 2 / 2
    guessing = best.unrelated * expit(np.log(_KINDS[0]) - for_a_view)
    care = (best.care + best.unrelated - guessing + 1e-9) / (1 - guessing + 1e-9)
    attention = (1 - guessing) * (count > 0)
    care, boldness = (each / _median(np.abs(each), attention) for each in (care, best.boldness))
    # No number of answers can tell a careless judge from one whose own view is just larger.
    trust = 1 / (1 + (consistency / _STRONG_VIEW) ** 2)
    care, boldness = trust * care + (1 - trust) * (1 - 2 * best.reversed), boldness**trust
    # The opposed are not turned round if they may as well be the ones who are right.
    heads = np.array([attention @ np.clip(sign * care, 0, 1) for sign in (1, -1)])
    tie = (
        min(2 * expit(betaln(*(_KINDS[:2] + heads[::-1])) - betaln(*(_KINDS[:2] + heads))), 1) ** 2
    )
    opposition = max(
        tie, _of_camps((best.opposed + best.unrelated - guessing)[count > 0] ** 2, for_a_view)
    )
    return Scales(care, boldness, guessing, best.reversed, consistency, opposition)


def _log_likelihoods(
    answers: Judgments,
    likelihood: Likelihood,
    gaps: np.ndarray,
    gap_variance: np.ndarray,
) -> np.ndarray:
    """Returns `(judges, care, boldness)`. Answers that are nearly alike are worked out together."""
    size, ahead = np.abs(answers.answer), np.where(answers.answer < 0, -gaps, gaps)
    steps = 20 * size, 3 * ahead / (gaps.std() + 1e-9), 2 * np.log1p(gap_variance)
    cell = pd.factorize(sum(np.rint(s).astype(np.int64) << 20 * n for n, s in enumerate(steps)))[0]
    sizes = np.zeros(cell.max() + 1, size.dtype)
    sizes[cell] = size
    ahead, variance = (
        np.bincount(cell, each) / np.bincount(cell) for each in (ahead, gap_variance)
    )
    grid = np.meshgrid(_CARE, np.exp(_LOG_BOLDNESS), range(len(sizes)), indexing="ij")
    care, boldness, each = (axis.ravel() for axis in grid)
    # One whose care is 0 answers as if to another pair.
    noise = np.where(care == 0, np.mean(gaps**2) + variance[each], care**2 * variance[each])
    tried = dataclasses.replace(
        likelihood, answer=sizes[each], boldness=boldness, extra_noise=noise, uncertainty=0.0
    )
    table = tried.log_densities(care * ahead[each]).reshape(-1, len(sizes))
    shape = len(answers.judge_names) + 1, len(sizes)
    counts = sparse.csr_array((answers.weight, (answers.judge + 1, cell)), shape)[1:]
    return (counts @ table.T).reshape(-1, len(_CARE), len(_LOG_BOLDNESS))


class _Posterior(NamedTuple):
    """Each judge's mean care and boldness, and the probabilities of two kinds and of a care < 0."""

    log_evidence: float
    care: np.ndarray
    boldness: np.ndarray
    reversed: np.ndarray
    unrelated: np.ndarray
    opposed: np.ndarray


def _posterior(likelihoods: np.ndarray, has_answers: np.ndarray) -> _Posterior:
    """Fits the prior by expectation-maximisation."""
    shares, typical, bold = (
        _KINDS,
        _normal(_CARE, 0 * _CARE, 1),
        _normal(_LOG_BOLDNESS, 0 * _LOG_BOLDNESS, 0),
    )
    for _ in range(10):
        prior = np.stack([typical, typical[::-1], _CARE == 0]) * shares[:, None] / shares.sum()
        by_care = likelihoods @ bold + 1e-300
        evidence = by_care @ prior.sum(axis=0)
        by_care /= evidence[:, None]
        by_boldness = (prior.sum(axis=0) @ likelihoods + 1e-300) * bold / evidence[:, None]
        counts = prior * (has_answers @ by_care)
        shares = _KINDS + counts.sum(axis=1)
        typical = _normal(_CARE, counts[0] + counts[1, ::-1], 1)
        bold = _normal(_LOG_BOLDNESS, has_answers @ by_boldness, 0)
    log_evidence = np.log(evidence).sum() + _KINDS @ np.log(shares / shares.sum())
    care, opposed = (
        by_care @ (prior.sum(axis=0) * each) for each in (_CARE, (_CARE < 0.5) & (_CARE != 0))
    )
    boldness = np.exp(by_boldness @ _LOG_BOLDNESS)
    return _Posterior(log_evidence, care, boldness, by_care @ prior[1], by_care @ prior[2], opposed)


def _normal(grid: np.ndarray, counts: np.ndarray, expected: float) -> np.ndarray:
    """Returns the normal distribution that fits these counts, pulled toward what was expected."""
    mean = (counts @ grid + expected) / (counts.sum() + 1)
    mean = max(mean, expected / 4)  # Typical judges cannot be the reversed ones.
    variance = (counts @ (grid - mean) ** 2 + 4 * _SPREAD**2) / (counts.sum() + 4)
    return softmax(-((grid - mean) ** 2) / variance / 2)


def _of_camps(opposed: np.ndarray, for_a_view: np.ndarray) -> float:
    """Returns the probability that the opposed judges differ in taste.

    Few people misread a question, whereas a camp may have any size. But a camp needs a panel in
    which many judges show views of their own.
    """
    count, others, misreading = opposed.sum(), np.sum(1 - opposed), _KINDS[1] / _KINDS.sum()
    for_a_camp = betaln(count + 1, others + 1) - [count, others] @ np.log(
        [misreading, 1 - misreading]
    )
    for_views = np.sum(np.logaddexp(0, for_a_view - 2) - np.log(2))
    return float(expit(np.log(_ODDS_OF_CAMPS) + for_a_camp + log_expit(for_views)))


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    return float(np.interp(weights.sum() / 2, below, values[order]))
