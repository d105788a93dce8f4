"""What version 1 of each format stored must always open. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier, Config, Result, models, run
from confdiff_jax.analysis import tables
from confdiff_jax.analysis.encoders.pretrained import cache
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners import network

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


def test_a_finished_stage_of_a_fit_opens():
    learned = network.read(STORED / "fit-stage.npz", models.Linear(), (2,))
    assert learned[1:] == (6, 4, 0.25, True)
    item = Features(np.float32([[1, 10]]))
    assert [scorer.score(item).item() for scorer in learned.scorers] == [12, 12.5]


def test_the_cache_of_an_encoder_s_vectors_is_found_and_read(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFDIFF_CACHE_DIR", str(shutil.copytree(STORED / "cache", tmp_path / "c")))
    short, long = cache.read(cache.path_of("sample revision", layers=()), [b"short", b"long"])
    np.testing.assert_allclose([short.vector, long.vector], [[0.6, 0.8], [0, -1]])
    assert (short.was_cut, long.was_cut) == (False, True)


@pytest.mark.parametrize("name", ["sheet.xlsx", "sheet.csv"])
def test_a_sheet_that_is_filled_in_keeps_its_ids_its_judge_and_its_hidden_column(name, tmp_path):
    answers = ["b", "a", "tie"]
    if name.endswith(".csv"):
        sheet = pd.read_csv(STORED / name, dtype=str).assign(diff=answers)
        sheet.to_csv(tmp_path / name, index=False)
    else:
        book = openpyxl.load_workbook(STORED / name)
        (cells,) = (column[1:] for column in book.active.columns if column[0].value == "diff")
        for cell, answer in zip(cells, answers, strict=True):
            cell.value = answer
        book.save(tmp_path / name)
    items, judgments, _ = tables.read_pairs(tmp_path / name, None, tables.Options())
    ids = np.array(items.ids.tolist())[judgments.rows]
    assert ids.tolist() == [["007", "MAR1"], ["p3", "007"], ["MAR1", "p3"]]
    assert judgments.answer.tolist() == [1, -1, 0]
    assert judgments.at_random.tolist() == [True, False, True]
    assert (judgments.judge_names, list(items.features)) == (("ann",), ["age"])


def test_a_result_s_networks_predict_as_they_did():
    result, items = Result.load(STORED / "networks"), pd.read_csv(STORED / "networks/items.csv")
    for seed in (0, 1):
        expected = items[f"probability_{seed}"]
        np.testing.assert_allclose(result.predict_proba(items, seed)[:, 1], expected, atol=1e-5)
    assert result.test_rows(1).tolist() == np.flatnonzero(items.tested_by_1).tolist()
