"""Checking a fitted model on new labelled items, or on new pairs with no labels."""

from typing import Any

import numpy as np
from sklearn import metrics as scikit_metrics

from confdiff_jax.classifier import verdict
from confdiff_jax.classifier.arguments import take
from confdiff_jax.classifier.assessment import Evidence, probability
from confdiff_jax.classifier.estimator import ConfDiffClassifier
from confdiff_jax.classifier.report import fingerprint
from confdiff_jax.pairs import Examples
from confdiff_jax.tables import JudgedPairs, LabelledItems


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
        "warnings": {},
    }


def on_pairs(classifier: ConfDiffClassifier, judged: JudgedPairs) -> dict[str, Any]:
    """Returns what a report would say, from these pairs, and the error of their differences."""
    summary = classifier.summary_
    used, rows = np.unique(judged.rows, return_inverse=True)
    scores = classifier.decision_function(take(judged.items.features, used))[rows.reshape(-1, 2)]
    pairs = Examples.of(
        judged.identity[judged.rows], judged.c / summary["shrinkage"], judged.weights
    )
    prior = summary["prior"] if summary["prior_given"] else None
    context = () if judged.crosses_groups else judged.context
    found = verdict.reach(
        Evidence(pairs, scores), prior, context, signs=judged.signs_only
    ).to_json()
    if fingerprint(judged.c) == summary["fingerprint"]:
        found["warnings"]["training pairs"] = (
            "These look like the pairs that the model was fitted on, so the figures flatter it. "
            "The fit's own report has honest ones."
        )
    errors = summary["shrinkage"] * np.diff(probability(scores))[:, 0] - judged.c
    error = float(np.average(errors**2, weights=judged.weights))
    return {"kind": "pairs", "pairs": pairs.size, **found, "mean_squared_error": error}
