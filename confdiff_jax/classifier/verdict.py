"""What may honestly be claimed for a model, given the kind of pairs that it was judged on."""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy.stats import binomtest

from confdiff_jax import metrics
from confdiff_jax.classifier.assessment import Evidence, assess, nothing_learned
from confdiff_jax.metrics import Estimate


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verdict:
    """The claims. A figure that cannot be backed is None, and `withheld` says why.

    Attributes:
        learned: the model predicts held-out judgments significantly better than chance.
        agreement: the share of held-out pairs, ties aside, that it puts in the judges' order.
        warnings: plain sentences, by a short name for each cause.
    """

    learned: bool
    prior: float
    prior_interval: tuple[float, float] = (0.0, 1.0)
    r_squared: Estimate | None = None
    agreement: Estimate | None = None
    accuracy: Estimate | None = None
    precision: Estimate | None = None
    recall: Estimate | None = None
    withheld: str | None = None
    warnings: dict[str, str] = dataclasses.field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Returns plain values, with null for a bound that is infinite."""

        def plain(value: Any) -> Any:
            if isinstance(value, Estimate):
                return {
                    k: float(v) if math.isfinite(v) else None for k, v in value._asdict().items()
                }
            return list(value) if isinstance(value, tuple) else value

        return {name: plain(value) for name, value in vars(self).items()}


def reach(
    evidence: Evidence | None, given_prior: float | None, context: tuple[str, ...], *, signs: bool
) -> Verdict:
    """Estimates accuracy without labels where the pairs allow it, and ranking where they do not."""
    if evidence is None:
        reason = (
            "No pair could be held out with both of its items, as when a few items are in nearly "
            "all of them. Nothing shows whether the model works: compare items drawn at random."
        )
        return Verdict(
            learned=False, prior=given_prior or 0.5, withheld=reason, warnings={"untested": reason}
        )

    agreement = metrics.agreement(*evidence.columns, **evidence.sample)
    if not signs and not context:
        found = assess(evidence, given_prior)
        quality = found.quality._asdict() if found.quality else {}
        return Verdict(
            learned=found.quality is not None,
            prior=found.prior,
            prior_interval=(found.prior_interval.low, found.prior_interval.high),
            r_squared=found.r_squared,
            agreement=agreement,
            withheld=found.warnings.get("no signal"),
            warnings=found.warnings,
            **{name: quality.get(name) for name in ("accuracy", "precision", "recall")},
        )

    r_squared = None if signs else metrics.explained_variance(*evidence.columns, **evidence.sample)
    learned = agreement.low > 0.5 or (r_squared is not None and r_squared.low > 0)
    ranking = Verdict(
        learned=learned,
        prior=given_prior or evidence.mean_probability,
        r_squared=r_squared,
        agreement=agreement,
    )
    if not learned:
        reason = nothing_learned(evidence)
        return dataclasses.replace(ranking, withheld=reason, warnings={"no signal": reason})
    if evidence.anchors is not None:
        scores, labels = evidence.anchors
        quality = against_labels(scores >= 0, labels > 0)
        warnings = {"context": _ANCHORED} if context else {}
        return dataclasses.replace(ranking, warnings=warnings, **quality)
    cause, reason = ("context", _within(context)) if context else ("signs only", _SIGNS)
    return dataclasses.replace(ranking, withheld=reason, warnings={cause: reason})


def against_labels(predicted: np.ndarray, positive: np.ndarray) -> dict[str, Any]:
    """Returns accuracy, precision and recall with Wilson intervals; None where nothing counts."""

    def share(hits: np.ndarray) -> Estimate | None:
        if not len(hits):
            return None
        interval = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
        return Estimate(float(hits.mean()), float(interval.low), float(interval.high))

    return {
        "accuracy": share(predicted == positive),
        "precision": share(positive[predicted]),
        "recall": share(predicted[positive]),
    }


_ANCHORED = (
    "The pairs stay within groups, so only the labelled items fix each group's level. In a group "
    "that has none, trust the ranking but not the labels."
)
_SIGNS = (
    "The pairs say which item is ahead, but not by how much. That gives a ranking, which the prior "
    "cuts in two. Accuracy cannot be estimated from it, and the probabilities are not calibrated."
)


def _within(context: tuple[str, ...]) -> str:
    names = ", ".join(repr(name) for name in context)
    return (
        f"Both items of every pair have the same {names}, so whatever those items have in common "
        "cancels. The model ranks items within one such group, but nothing fixes the group's "
        "level, so its labels and their accuracy are unknown. Add many pairs that cross groups, or "
        "labelled items from each."
    )
