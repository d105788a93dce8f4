"""What version 1 of each format stored must always open. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier, Config, Result, run

STORED = Path(__file__).parent / "version-1"
RUN = {
    "model": "linear",
    "method": "pcomp-teacher",
    "options": {"teacher_selects": 1},
    "epochs": 3,
    "seeds": 1,
    "tune": True,
    "lr": 0.01,
    "weight_decay": 0.01,
    "quiet": True,
}


def test_a_model_gives_the_stored_probabilities():
    items = pd.read_csv(STORED / "predictions.csv")
    classifier = ConfDiffClassifier.load(STORED / "model")
    np.testing.assert_allclose(classifier.predict_proba(items)[:, 1], items.expected, atol=1e-5)


def test_a_run_s_result_opens_and_its_config_stage_and_checkpoint_resume(tmp_path):
    shutil.copytree(STORED / "run", tmp_path, dirs_exist_ok=True)
    stored = Result.load(tmp_path / "result.json")
    assert (
        stored.accuracy.mean
        == json.loads((tmp_path / "result.json").read_text())["accuracy"]["mean"]
    )
    (tmp_path / "result.json").unlink()
    resumed = run(Config(**RUN, out=tmp_path))
    assert resumed.seconds.train == stored.seconds.train  # Only the checkpoint knows this.
    assert resumed.diagnostics["tuned"] == stored.diagnostics["tuned"]
    assert resumed.accuracy.mean == pytest.approx(stored.accuracy.mean)
