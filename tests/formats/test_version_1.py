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


def items_and_predictions(name):
    if name.endswith(".npz"):
        with np.load(STORED / name) as stored:
            return stored["images"], stored["expected"]
    items = pd.read_csv(STORED / name)
    return items, items.expected


@pytest.mark.parametrize(
    ("model", "predictions"),
    [
        ("model", "predictions.csv"),
        ("table-model", "table-predictions.csv"),  # The default MLP, on every kind of column.
        ("image-model", "image-predictions.npz"),
    ],
)
def test_a_model_opens_whole_and_survives_being_saved_again(model, predictions, tmp_path):
    items, expected = items_and_predictions(predictions)
    summary = json.loads((STORED / model / "model.json").read_text(encoding="utf-8"))["summary"]
    opened = ConfDiffClassifier.load(STORED / model)
    opened.save(tmp_path)
    for classifier in (opened, ConfDiffClassifier.load(tmp_path)):
        np.testing.assert_allclose(classifier.predict_proba(items)[:, 1], expected, atol=1e-5)
        assert {key: classifier.summary_[key] for key in summary} == summary
        classifier.write_report(tmp_path / "report.html")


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
