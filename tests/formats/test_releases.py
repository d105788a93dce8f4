"""What each release stored, with simulated answers, must always open. Never regenerate these files.

The release itself made each `release-*` folder, on the oldest libraries that it allowed.
"""

import gzip
import json
import pickle
import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.collecting.app import create_app
from confdiff_jax.collecting.opening import Request, opened

HERE = Path(__file__).parent
RELEASES = [HERE / f"release-0.{minor}.0" for minor in (1, 2, 3)]
PICKLES = sorted(path for release in RELEASES for path in (release / "pickles").iterdir())


def unpickled(path):
    if path.suffix == ".joblib":
        return joblib.load(path)
    return pickle.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parts[-3]}-{path.name}")
def test_a_pickle_loads_whole_and_survives_being_pickled_or_saved(
    path, tmp_path, monkeypatch, request
):
    monkeypatch.chdir(path.parents[1])  # One names its pictures by a relative path.
    stored = unpickled(path)
    loaded = stored["estimator"]
    loaded.save(tmp_path)
    again = pickle.loads(pickle.dumps(loaded))
    copies = loaded, again, ConfDiffClassifier.load(tmp_path, loaded.model)
    for classifier in copies:
        assert json.loads(stored["summary"]).items() <= classifier.summary_.items()
        judges = classifier.judges_.reset_index().to_dict("records")
        for before, now in zip(json.loads(stored["judges"]), judges, strict=True):
            assert before.items() <= now.items()
        classifier.write_report(tmp_path / "report.html")
    assert clone(loaded).get_params().keys() == ConfDiffClassifier().get_params().keys()
    if loaded.encoder == "pretrained" or "/" in str(loaded.encoder):
        request.getfixturevalue("real_weights")
    for classifier in copies:
        probabilities = classifier.predict_proba(stored["items"])[:, 1]
        np.testing.assert_allclose(probabilities, stored["probabilities"], atol=1e-4)
    assert loaded.score(stored["pairs"], stored["c"]) == pytest.approx(stored["score"], abs=1e-5)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_an_unfitted_pickle_has_the_defaults_of_newer_parameters(release):
    classifier, folds, table = pickle.loads((release / "unfitted.pkl").read_bytes())
    stored = {} if release.name == "release-0.1.0" else {"encoder": None}  # The default then.
    assert vars(classifier) == vars(ConfDiffClassifier("confdiff-abs", 0.3, epochs=7, **stored))
    assert (folds.get_n_splits(), table.items) == (3, [[1.0]])


@pytest.mark.parametrize("name", ["gp-text", "blend", "network", "calibrated"])
def test_a_model_of_0_2_opens_whole_and_gives_the_stored_probabilities(name):
    folder = RELEASES[1] / "models" / name
    items = pd.read_csv(folder.with_suffix(".csv"))
    record = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    classifier = ConfDiffClassifier.load(folder)
    np.testing.assert_allclose(classifier.predict_proba(items)[:, 1], items.expected, atol=1e-4)
    assert record["summary"].items() <= classifier.summary_.items()
    assert classifier.judges_.index.tolist() == [judge["judge"] for judge in record["judges"]]


def test_a_collection_of_0_2_keeps_its_answers_its_undone_task_and_its_links(confdiff):
    shutil.copytree(RELEASES[1] / "collection", ".", dirs_exist_ok=True)
    links = json.loads(Path("links.json").read_text())
    summary = json.loads(confdiff("fit study --out model --model gp --json").stdout)
    assert [summary[name] for name in ("pairs", "anchors", "judges")] == [42, 6, 3]
    with opened(Path("study"), Request()) as site:
        client = create_app(site).test_client()
        statuses = {name: client.get(link).status_code for name, link in links.items()}
        assert statuses == {"ann": 200, "bo": 200, "cy": 404, "organiser": 200}
        for name in ("answers.csv", "labels.csv"):
            Path("download.csv").write_bytes(client.get(links["organiser"] + name).data)
            stored = pd.read_csv(name)
            pd.testing.assert_frame_equal(pd.read_csv("download.csv")[stored.columns], stored)

        undone = client.post(f"{links['ann']}next").json["tasks"][0]
        assert undone["attempt"] == 1
        address = f"{links['ann']}tasks/{undone['id']}/answer"
        for attempt, is_stored in enumerate([False, True]):
            reply = client.post(address, json={"attempt": attempt, "answer": 1, "seconds": 2}).json
            assert (reply["is_stored"], reply["answered"]) == (is_stored, 24 + is_stored)
