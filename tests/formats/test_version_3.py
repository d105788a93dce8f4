"""What version 3 of the model format stored must always open. Never regenerate these files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from confdiff_jax import ConfDiffClassifier

STORED = Path(__file__).parent / "version-3"


def test_a_model_opens_whole_and_gives_the_stored_probabilities_and_intervals():
    items = pd.read_csv(STORED / "predictions.csv")
    record = json.loads((STORED / "gp" / "model.json").read_text(encoding="utf-8"))
    classifier = ConfDiffClassifier.load(STORED / "gp")
    found = classifier.predict_score(items).assign(
        probability=classifier.predict_proba(items)[:, 1]
    )
    np.testing.assert_allclose(found, items[list(found)], atol=1e-4)
    assert record["summary"].items() <= classifier.summary_.items()
    assert (
        json.loads(classifier.judges_.reset_index().to_json(orient="records")) == record["judges"]
    )


def test_an_earlier_version_gives_scores_in_the_same_order_and_no_intervals():
    items = pd.read_csv(STORED.parent / "version-2" / "predictions.csv")
    found = ConfDiffClassifier.load(STORED.parent / "version-2" / "gp").predict_score(items)
    assert found.score.rank().equals(items.gp.rank())
    assert found[["low", "high"]].isna().all(axis=None)
