"""What version 2 of the model format stored must always open. Never regenerate these files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier

STORED = Path(__file__).parent / "version-2"


@pytest.mark.parametrize("learner", ["gp", "trees", "blend", "linear"])
def test_a_model_opens_whole_and_gives_the_stored_probabilities(learner):
    items = pd.read_csv(STORED / "predictions.csv")
    record = json.loads((STORED / learner / "model.json").read_text(encoding="utf-8"))
    classifier = ConfDiffClassifier.load(STORED / learner)
    np.testing.assert_allclose(classifier.predict_proba(items)[:, 1], items[learner], atol=1e-4)
    assert record["summary"].items() <= classifier.summary_.items()
    assert classifier.judges_.reset_index().to_dict("records") == record["judges"]
