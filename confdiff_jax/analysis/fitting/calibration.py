"""From scores to yes and no: a classifier's line to the log-odds, and a ranking's boundary."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, logsumexp, softmax

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.fitting.assessment.claims import support_from
from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.held_out.scores import ScoredLabels
from confdiff_jax.judgments import Labels
from confdiff_jax.metrics import Estimate

YES, NO, TOO_CLOSE = "yes", "no", "too close"
_CLEAR = 2.0  # Standard errors.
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


class Lines:
    """The posterior over a grid of lines, given some labels. `best` is its mean.

    The grid is of slopes, and of shares of positives among the items with these `scores`. A `prior`
    fixes the share. If the scores `are_log_odds` already, half of the prior weight is on leaving
    them so, and the labels move them only as far as they give reason to.
    """

    def __init__(
        self, labels: ScoredLabels, scores: np.ndarray, prior: float | None, are_log_odds: bool
    ) -> None:
        scores = np.quantile(scores, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        shares = _SHARES if prior is None else np.array([prior])
        slopes = _USUAL_SPREAD * np.exp(_LOG_SPREADS) / max(scores.std(), _SAME_SCORE)
        of_slopes = np.exp(-((_LOG_SPREADS / _LOG_SPREAD_ERROR) ** 2) / 2)
        thresholds = [_thresholds_for(scores, slope, shares) for slope in slopes]
        grid = slopes[:, None], thresholds, shares, np.outer(of_slopes, shares * (1 - shares))
        lines = np.reshape(np.broadcast_arrays(*grid), (4, -1))
        if are_log_odds:
            lines = np.c_[lines, [1, 0, prior or expit(scores).mean(), lines[3].sum()]]
        slope, self._threshold, share, weight = lines

        self._labels, (own, values) = labels, (each[:_MOST_LABELS, None] for each in labels)
        self._surprise = np.logaddexp(0, (1 - 2 * values) * slope * (own - self._threshold))
        self._log_posterior = np.log(weight) - self._surprise.sum(axis=0)
        posterior = softmax(self._log_posterior)
        slope = float(np.exp(posterior @ np.log(slope)))
        self.best = Calibration(slope, float(_thresholds_for(scores, slope, posterior @ share)))

    def held_out_probabilities(self) -> np.ndarray:
        """Returns each label's probability of a yes, under the line that the other labels give."""
        found, some = expit(self.best(self._labels.scores)), slice(_MOST_LABELS)
        # Dividing a label's likelihood out of the posterior leaves the posterior without it.
        without = logsumexp(self._log_posterior + self._surprise, axis=1)
        of_own_label = np.exp(logsumexp(self._log_posterior) - without)
        found[some] = np.where(self._labels.values[some] > 0, of_own_label, 1 - of_own_label)
        return found

    def even_odds(self) -> Estimate:
        """Returns the score at which a label is as likely yes as no, with its 95% interval."""
        order = np.argsort(self._threshold)
        below = np.cumsum(softmax(self._log_posterior)[order])
        return Estimate(*np.interp([0.5, 0.025, 0.975], below, self._threshold[order]).tolist())


class Boundary(NamedTuple):
    """The score at which yes and no are equally likely, or else why the labels show none.

    `calls` has `YES`, `NO` or `TOO_CLOSE` for each item, or "" if there is no boundary.
    """

    labels: int
    score: Estimate | None
    calls: np.ndarray
    why_none: str = ""
    are_opposed: bool = False


def boundary(fit: RankingFit, labels: Labels) -> Boundary:
    """Returns the boundary. Labels of items that were not judged are not used."""
    place = pd.Index(fit.rows).get_indexer(labels.rows)
    scored = ScoredLabels(fit.scores[place[place >= 0]], labels.values[place >= 0])
    none = Boundary(len(scored.values), None, np.full(len(fit.scores), "", object))
    if len(np.unique(scored.values)) < 2:
        return none._replace(why_none="The labels of the ranked items do not hold a yes and a no.")
    if (support := support_from(scored)) < -_CLEAR:
        why = "The items that the judges put ahead are mostly labelled no."
        return none._replace(why_none=why, are_opposed=True)
    if support < _CLEAR:
        return none._replace(why_none="The items labelled yes do not clearly score higher.")
    score = Lines(scored, fit.scores, None, are_log_odds=False).even_odds()
    lead = fit.scores - score.value
    reach = np.where(lead > 0, score.high - score.value, score.value - score.low)
    is_clear = np.abs(lead) > np.hypot(quantile(0.95) * fit.errors, reach)
    calls = np.where(is_clear, np.where(lead > 0, YES, NO), TOO_CLOSE)
    return Boundary(len(scored.values), score, calls.astype(object))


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


def _thresholds_for(scores: np.ndarray, slope: float, shares: np.ndarray) -> np.ndarray:
    """Returns the thresholds at which these items' mean probability is each of the `shares`."""
    tried = np.linspace(scores.max() + 12 / slope, scores.min() - 12 / slope, 100)
    means = expit(slope * (scores - tried[:, None])).mean(axis=1)
    return np.interp(logit(shares), logit(means), tried)
