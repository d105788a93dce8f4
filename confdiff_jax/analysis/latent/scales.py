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
_MOST_JUDGES = 10_000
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
    # Any further judges have so few answers that they may as well be typical, which saves memory.
    busiest = np.argsort(-count, kind="stable")[: min(np.count_nonzero(count), _MOST_JUDGES)]
    logs = _log_likelihoods(answers, likelihood, gaps, gap_variance, busiest)
    likelihoods = softmax(logs / repetition[busiest, None, None], axis=(1, 2))
    # Turning every judge and every score round fits as well, but fewer reversed ones are likelier.
    both = (_posterior(each) for each in (likelihoods, likelihoods[:, ::-1]))
    *found, opposition = _summary(max(both, key=lambda each: each.log_odds), consistency[busiest])
    everybody = np.array(Scales.typical(answers)[:-1])
    everybody[:, busiest] = found
    return Scales._make([*everybody, opposition])


def _summary(found: "_Posterior", consistency: np.ndarray) -> Scales:
    """Returns the scales to fit with, allowing for what `found` does not know of: own views."""
    # One who does not follow the others is no guesser if they agree with themselves.
    log_odds_of_view = np.maximum(consistency - 1, 0) ** 2 / 2 - 3
    own_view = found.unrelated * expit(log_odds_of_view)
    guessing = found.unrelated - own_view
    care = (found.care + own_view + 1e-9) / (1 - guessing + 1e-9)
    attention = 1 - guessing
    care, boldness = (each / _median(np.abs(each), attention) for each in (care, found.boldness))
    # No number of answers can tell a careless judge from one whose own view is just larger.
    trust = 1 / (1 + (consistency / _STRONG_VIEW) ** 2)
    care, boldness = trust * care + (1 - trust) * (1 - 2 * found.reversed), boldness**trust
    # Where nobody can be predicted, there is nothing to compare a judge with.
    is_signal = expit(np.logaddexp(found.log_odds - 3, log_odds_of_view.max() - np.log(len(care))))
    care, guessing = 1 + is_signal * (care - 1), is_signal * guessing
    differing = found.differing + own_view
    opposition = max(_of_a_tie(attention, care), _of_camps(differing, log_odds_of_view))
    return Scales(care, boldness, guessing, is_signal * found.reversed, consistency, opposition)


def _log_likelihoods(
    answers: Judgments,
    likelihood: Likelihood,
    gaps: np.ndarray,
    gap_variance: np.ndarray,
    judges: np.ndarray,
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
    counts = sparse.csr_array((answers.weight, (answers.judge + 1, cell)), shape)[judges + 1]
    return (counts @ table.T).reshape(-1, len(_CARE), len(_LOG_BOLDNESS))


class _Posterior(NamedTuple):
    """Each judge's mean care and boldness, and the probabilities of their kinds.

    Attributes:
        log_odds: the evidence for this posterior, over that for a care of 0 in every judge.
        differing: the probability of a care that is under a half, and not 0.
    """

    log_odds: float
    care: np.ndarray
    boldness: np.ndarray
    reversed: np.ndarray
    unrelated: np.ndarray
    differing: np.ndarray


def _posterior(likelihoods: np.ndarray) -> _Posterior:
    """Fits the prior by expectation-maximisation."""
    counts, of_boldness = np.zeros((3, len(_CARE))), 0 * _LOG_BOLDNESS
    for _ in range(10):
        shares = softmax(np.log(_KINDS + counts.sum(axis=1)))
        typical = _normal(_CARE, counts[0] + counts[1, ::-1], expected=1)
        bold = _normal(_LOG_BOLDNESS, of_boldness, expected=0)
        of_kinds = np.stack([typical, typical[::-1], _CARE == 0]) * shares[:, None]
        prior, by_care = of_kinds.sum(axis=0), likelihoods @ bold + 1e-300
        evidence = (by_care @ prior)[:, None]
        by_care, by_boldness = by_care / evidence, (prior @ likelihoods + 1e-300) * bold / evidence
        counts, of_boldness = of_kinds * by_care.sum(axis=0), by_boldness.sum(axis=0)
    of_shares = _KINDS @ np.log(shares * _KINDS.sum() / _KINDS)
    return _Posterior(
        log_odds=of_shares - np.log(by_care[:, _CARE == 0]).sum(),
        care=by_care @ (prior * _CARE),
        boldness=np.exp(by_boldness @ _LOG_BOLDNESS),
        reversed=by_care @ of_kinds[1],
        unrelated=by_care @ of_kinds[2],
        differing=by_care @ (prior * (_CARE < 0.5) * (_CARE != 0)),
    )


def _normal(grid: np.ndarray, counts: np.ndarray, expected: float) -> np.ndarray:
    """Returns the normal distribution that fits these counts, pulled toward what was expected."""
    mean = (counts @ grid + expected) / (counts.sum() + 1)
    mean = max(mean, expected / 4)  # Typical judges cannot be the reversed ones.
    variance = (counts @ (grid - mean) ** 2 + 4 * _SPREAD**2) / (counts.sum() + 4)
    return softmax(-((grid - mean) ** 2) / variance / 2)


def _of_a_tie(attention: np.ndarray, care: np.ndarray) -> float:
    """Returns 1 if as many judges oppose the scores as follow them, and soon 0 if fewer do."""
    heads = np.array([attention @ np.clip(sign * care, 0, 1) for sign in (1, -1)])
    log_odds = betaln(*(_KINDS[:2] + heads[::-1])) - betaln(*(_KINDS[:2] + heads))
    return float(min(2 * expit(log_odds), 1) ** 2)


def _of_camps(differing: np.ndarray, log_odds_of_view: np.ndarray) -> float:
    """Returns the probability that the judges who differ do so by taste.

    Few people misread a question, whereas a camp may have any size. But a camp needs a panel in
    which many judges show views of their own.
    """
    count, misreading = np.sum(differing**2), _KINDS[1] / _KINDS.sum()
    sizes = np.array([count, len(differing) - count])
    for_a_camp = betaln(*(sizes + 1)) - sizes @ np.log([misreading, 1 - misreading])
    for_views = np.sum(np.logaddexp(0, log_odds_of_view + 1) - np.log(2))
    return float(expit(np.log(_ODDS_OF_CAMPS) + for_a_camp + log_expit(for_views)))


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    return float(np.interp(weights.sum() / 2, below, values[order]))
