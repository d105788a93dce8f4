"""Checking a fitted model on new labelled items, or on new pairs with no labels."""

from typing import Any

import numpy as np
from sklearn import metrics as scikit_metrics

from confdiff_jax._held_out import sigmoid
from confdiff_jax.classifier import sketch, verdict
from confdiff_jax.classifier.arguments import ItemRows, take
from confdiff_jax.classifier.assessment import Evidence
from confdiff_jax.classifier.estimator import ConfDiffClassifier
from confdiff_jax.classifier.groups import grouping_of
from confdiff_jax.classifier.problem import pairs_are_signs
from confdiff_jax.judgments import Judgments
from confdiff_jax.pairs import Examples
from confdiff_jax.tables import Items, LabelledItems

_HARMLESS_OVERLAP = 0.05


def on_labels(classifier: ConfDiffClassifier, labelled: LabelledItems) -> dict[str, Any]:
    """Returns accuracy, precision and recall with intervals, the AUC and the Brier score."""
    s, positive = classifier.predict_proba(labelled.items.features)[:, 1], labelled.labels > 0
    shares = verdict.against_labels(s >= 0.5, positive)
    has_both = 0 < positive.sum() < len(positive)
    return {
        "kind": "labels",
        "items": len(positive),
        **{name: estimate and estimate._asdict() for name, estimate in shares.items()},
        "auc": float(scikit_metrics.roc_auc_score(positive, s)) if has_both else None,
        "brier": float(np.mean((s - positive) ** 2)),
        "warnings": _if_seen(classifier, labelled.items.features),
    }


def on_pairs(classifier: ConfDiffClassifier, compared: Items, judged: Judgments) -> dict[str, Any]:
    """Returns what a report would say, from these pairs, and the error of their differences."""
    summary = classifier.summary_
    used, rows = np.unique(judged.rows, return_inverse=True)
    items = take(compared.features, used)
    scores = classifier.decision_function(items)[rows.reshape(-1, 2)]
    identities = judged.rows if compared.identity is None else compared.identity[judged.rows]
    pairs = Examples.of(identities, judged.answer / summary["shrinkage"], judged.weight)
    prior = summary["prior"] if summary["prior_given"] else None
    context, telling = grouping_of(compared.features, judged.rows, classifier._preparation)
    evidence = Evidence(pairs.take(telling), scores[telling])
    found = verdict.reach(evidence, prior, context, signs=pairs_are_signs(pairs)).to_json()
    found["warnings"] |= _if_seen(classifier, items)
    errors = summary["shrinkage"] * np.diff(sigmoid(scores))[:, 0] - judged.answer
    error = float(np.average(errors**2, weights=judged.weight))
    return {"kind": "pairs", "pairs": pairs.size, **found, "mean_squared_error": error}


def _if_seen(classifier: ConfDiffClassifier, items: ItemRows) -> dict[str, str]:
    share = sketch.share_in(classifier._sketch, classifier._preparation.transform(items))
    if share <= _HARMLESS_OVERLAP:
        return {}
    return {
        "seen items": f"About {share:.0%} of these items equal ones that the model was fitted on, "
        "so the figures may flatter it. They say little about new items; the fit's report does."
    }
