"""What version 4 of the model format stored must always open. Never regenerate these files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier, InputError

STORED = Path(__file__).parent / "version-4"


def test_a_model_with_no_cut_opens_whole_and_gives_only_the_stored_scores():
    items = pd.read_csv(STORED / "scores.csv")
    record = json.loads((STORED / "no-cut" / "model.json").read_text(encoding="utf-8"))
    classifier = ConfDiffClassifier.load(STORED / "no-cut")
    found = classifier.predict_score(items)
    np.testing.assert_allclose(found, items[list(found)], atol=1e-4)
    assert record["summary"].items() <= classifier.summary_.items()
    with pytest.raises(InputError, match="prior"):
        classifier.predict(items)
