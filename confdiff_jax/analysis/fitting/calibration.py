"""The line from a score to the log-odds of being positive. Labels fit it, if there are any."""

from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.special import expit, logit, logsumexp, softmax

from confdiff_jax.held_out.scores import ScoredLabels
from confdiff_jax.metrics import Estimate

_SAME_SCORE = 1e-5
_SHARES = expit(np.linspace(-5, 5, 81))
# The log-odds' standard deviation over the items has a log-normal prior.
_USUAL_SPREAD, _LOG_SPREAD_ERROR = 1.8, 0.8
_LOG_SPREADS = np.linspace(-3.5, 3.5, 29) * _LOG_SPREAD_ERROR
_QUANTILES, _MOST_LABELS = 200, 4_000


class Calibration(NamedTuple):
    """The log-odds are slope · (score − threshold)."""

    slope: float = 1.0
    threshold: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.float32(self.slope) * (scores - np.float32(self.threshold))


def from_labels(
    labels: ScoredLabels, scores: np.ndarray, prior: float | None, *, are_log_odds: bool
) -> tuple[Calibration, np.ndarray]:
    """Returns the line, and each label's probability under the line that the other labels give.

    It averages over a grid of slopes and of shares of positives among the items with these
    `scores`. A `prior` fixes the share. If the scores `are_log_odds` already, half of the prior
    weight is on leaving them so, and the labels move them only as far as they give reason to.
    """
    scores, sign = _quantiles(scores), 2 * labels.values[:, None] - 1
    slope, threshold, share, weight = _lines(scores, prior, are_log_odds=are_log_odds)
    surprise, some = _surprise(labels, slope, threshold), slice(_MOST_LABELS)
    log_posterior = np.log(weight) - surprise.sum(axis=0)
    posterior = softmax(log_posterior)
    best_slope = float(np.exp(posterior @ np.log(slope)))
    best = Calibration(best_slope, _threshold_for_mean(scores, best_slope, posterior @ share))

    probabilities = expit(best(labels.scores))
    # Dividing a label's likelihood out of the posterior leaves the posterior without it.
    of_own_label = np.exp(logsumexp(log_posterior) - logsumexp(log_posterior + surprise, axis=1))
    probabilities[some] = np.where(sign[some, 0] > 0, of_own_label, 1 - of_own_label)
    return best, probabilities


def even_odds(labels: ScoredLabels, scores: np.ndarray) -> Estimate:
    """Returns the score at which a label is as likely yes as no, with its 95% interval."""
    slope, threshold, _, weight = _lines(_quantiles(scores), None, are_log_odds=False)
    posterior = softmax(np.log(weight) - _surprise(labels, slope, threshold).sum(axis=0))
    order = np.argsort(threshold)
    found = np.interp([0.5, 0.025, 0.975], np.cumsum(posterior[order]), threshold[order])
    return Estimate(*map(float, found))


def _quantiles(scores: np.ndarray) -> np.ndarray:
    return np.quantile(scores, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)


def _lines(scores: np.ndarray, prior: float | None, *, are_log_odds: bool) -> np.ndarray:
    """Returns a grid of lines as four rows: slope, threshold, share of positives, prior weight."""
    shares = _SHARES if prior is None else np.array([prior])
    slopes = _USUAL_SPREAD * np.exp(_LOG_SPREADS) / max(scores.std(), _SAME_SCORE)
    thresholds = np.concatenate([_thresholds_for(scores, slope, shares) for slope in slopes])
    weights = np.outer(
        np.exp(-((_LOG_SPREADS / _LOG_SPREAD_ERROR) ** 2) / 2), shares * (1 - shares)
    )
    lines = np.c_[
        np.repeat(slopes, len(shares)), thresholds, np.resize(shares, weights.size), weights.ravel()
    ]
    if are_log_odds:
        lines = np.r_[lines, [[1, 0, prior or expit(scores).mean(), weights.sum()]]]
    return lines.T


def _surprise(labels: ScoredLabels, slope: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """Returns `(labels, lines)` negative log-likelihoods."""
    scores, values = (each[:_MOST_LABELS, None] for each in labels)
    return np.logaddexp(0, (1 - 2 * values) * slope * (scores - threshold))


def threshold_for_share(scores: np.ndarray, share_above: float) -> float:
    """Returns the threshold that leaves closest to `share_above` of the scores above it.

    It lies midway between two distinct scores, so that rounding cannot split items that tie.
    """
    scores = np.sort(scores.astype(float))
    gaps = np.flatnonzero(np.diff(scores) > _SAME_SCORE)
    if not len(gaps):
        return float(scores[0])
    nearest = gaps[np.argmin(np.abs(1 - (gaps + 1) / len(scores) - share_above))]
    return float(scores[nearest : nearest + 2].mean())


def _threshold_for_mean(scores: np.ndarray, slope: float, share: float) -> float:
    """Returns the threshold at which these items' mean probability is `share`."""

    def excess(threshold: float) -> float:
        return float(expit(slope * (scores - threshold)).mean()) - share

    return optimize.brentq(excess, scores.min() - 50 / slope, scores.max() + 50 / slope)


def _thresholds_for(scores: np.ndarray, slope: float, shares: np.ndarray) -> np.ndarray:
    """Does roughly the same for many shares, by interpolation."""
    tried = np.linspace(scores.max() + 7 / slope, scores.min() - 7 / slope, 100)
    return np.interp(
        logit(shares), logit(expit(slope * (scores - tried[:, None])).mean(axis=1)), tried
    )
