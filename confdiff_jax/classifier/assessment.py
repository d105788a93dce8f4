"""What held-out pairs say about a model, without labels, and what the user should be told."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from confdiff_jax import metrics, prior
from confdiff_jax._held_out import sigmoid
from confdiff_jax.pairs import Examples
from confdiff_jax.prior import PriorInterval

_WIDE_INTERVAL = 0.2
_SHRUNKEN = 0.7
_CONFIDENCE_TO_CONTRADICT = 0.99
_HARMLESS_PRIOR_ERROR = 0.02  # Judges' own mean confidence is seldom nearer the truth.


class Evidence(NamedTuple):
    """A model's scores on data that it was not trained on.

    Attributes:
        scores: `(n, 2)` scores of `pairs`.
        item_scores: scores of a larger sample of items, which fix the model's mean probability.
        anchors: scores and 0/1 labels of a random sample of items.
    """

    pairs: Examples
    scores: np.ndarray
    item_scores: np.ndarray | None = None
    anchors: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first scores, the second scores and c."""
        return self.scores[:, 0], self.scores[:, 1], self.pairs.target

    @property
    def sample(self) -> dict[str, Any]:
        """The keywords that say how the pairs depend on one another."""
        return {"rows": self.pairs.rows, "weights": self.pairs.weight}

    @property
    def level(self) -> dict[str, Any]:
        """The keywords that give the model's mean probability, where a larger sample has it."""
        if self.item_scores is None:
            return {}
        s = sigmoid(self.item_scores)
        return {"mean_probability": s.mean(), "mean_error": s.std() / np.sqrt(s.size)}

    @property
    def mean_probability(self) -> float:
        """The model's mean probability, which is its own estimate of the prior."""
        return float(sigmoid(self.scores if self.item_scores is None else self.item_scores).mean())


@dataclasses.dataclass(frozen=True)
class Assessment:
    """The verdict on a model.

    Attributes:
        r_squared: the share of the held-out differences that the model explains.
        prior: the prior that was given, or else the estimate.
        prior_interval: the priors that the data allow, whatever was given.
        quality: accuracy, precision and recall, or None if nothing was learned.
        warnings: plain sentences, by a short name for each cause.
    """

    r_squared: metrics.Estimate
    prior: float
    prior_interval: PriorInterval
    quality: metrics.Metrics | None
    warnings: dict[str, str]


def assess(evidence: Evidence, given_prior: float | None) -> Assessment:
    """Judges a model. Nothing is estimated unless it explains held-out differences."""
    columns, sample = evidence.columns, evidence.sample
    r_squared = metrics.explained_variance(*columns, **sample)
    if not r_squared.low > 0:
        level = evidence.mean_probability if given_prior is None else given_prior
        unknown = PriorInterval(0.0, 1.0)
        return Assessment(r_squared, level, unknown, None, {"no signal": nothing_learned(evidence)})

    interval = _bounds(evidence)
    shrinkage = held_out_shrinkage(evidence, given_prior)
    warnings = {}
    if given_prior is None:
        level, assumed = _estimated_prior(evidence, interval), (interval.low, interval.high)
        if interval.high - interval.low > _WIDE_INTERVAL:
            warnings["wide prior"] = (
                f"The pairs do not pin down the share of positives: it may be {interval.low:.2f} "
                f"to {interval.high:.2f}. The ranking stands, but all probabilities may be too "
                "high or too low together. Supply the prior, or a few labelled items."
            )
    else:
        level, assumed = given_prior, (given_prior, given_prior)
        low, high = _bounds(evidence, _CONFIDENCE_TO_CONTRADICT)
        if not low - _HARMLESS_PRIOR_ERROR <= given_prior <= high + _HARMLESS_PRIOR_ERROR:
            assumed = (min(interval.low, given_prior), max(interval.high, given_prior))
            warnings["contradicted prior"] = (
                f"The pairs contradict the prior of {given_prior:g}: they put the share of "
                f"positives at {interval.low:.2f} to {interval.high:.2f}. Check it, or omit it."
            )
    if shrinkage < _SHRUNKEN:
        warnings["small differences"] = (
            f"The judged differences span only {shrinkage:.0%} of the scale. Either no item is a "
            "clear case, or the judges understate; the pairs cannot tell which. If some items are "
            "clearly positive and some clearly negative, use the option 'rescale'."
        )
    g1, g2, c = columns
    quality = metrics.estimate(g1, g2, c, assumed, **evidence.level, **sample)
    return Assessment(r_squared, level, interval, quality, warnings)


def nothing_learned(evidence: Evidence) -> str:
    """Returns the warning for a model that held-out pairs do not bear out."""
    return (
        f"Nothing was learned that {evidence.pairs.size:,} held-out pairs can confirm: the model "
        "does not predict their judgments clearly better than chance. Do not use its predictions. "
        "More pairs, or more telling features, may help."
    )


def held_out_shrinkage(evidence: Evidence, given_prior: float | None) -> float:
    """Returns the smallest factor by which the judges may have understated differences."""
    return prior.shrinkage(*evidence.columns, given_prior, **evidence.sample)


def _bounds(evidence: Evidence, confidence: float = 0.95) -> PriorInterval:
    options = {**evidence.level, **evidence.sample, "anchors": evidence.anchors}
    return prior.bounds(*evidence.columns, confidence=confidence, **options)


def _estimated_prior(evidence: Evidence, interval: PriorInterval) -> float:
    """Returns the model's own level, moved toward the anchors as far as they are the surer."""
    level = evidence.mean_probability
    if evidence.anchors is None:
        return level
    scores, labels = evidence.anchors
    errors = labels - sigmoid(scores)
    # One more imagined error keeps a few lucky anchors from seeming exact.
    anchor_variance = (np.sum((errors - errors.mean()) ** 2) + 0.25) / len(errors) ** 2
    low, high = _bounds(evidence._replace(anchors=None))
    own_variance = (high - low) ** 2 / 12
    level += errors.mean() * own_variance / (own_variance + anchor_variance)
    return float(np.clip(level, max(interval.low, 1e-3), min(interval.high, 1 - 1e-3)))
