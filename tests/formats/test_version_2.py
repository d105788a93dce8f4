"""Models and collections of version 2 must always open. Never regenerate these files."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.collecting import database
from confdiff_jax.collecting.app import create_app
from confdiff_jax.collecting.opening import Request, opened

STORED = Path(__file__).parent / "version-2"


@pytest.mark.parametrize("learner", ["gp", "trees", "blend", "linear"])
def test_a_model_opens_whole_and_gives_the_stored_probabilities(learner):
    items = pd.read_csv(STORED / "predictions.csv")
    record = json.loads((STORED / learner / "model.json").read_text(encoding="utf-8"))
    classifier = ConfDiffClassifier.load(STORED / learner)
    np.testing.assert_allclose(classifier.predict_proba(items)[:, 1], items[learner], atol=1e-4)
    assert record["summary"].items() <= classifier.summary_.items()
    assert classifier.judges_.reset_index().to_dict("records") == record["judges"]


def test_a_collection_keeps_its_crowd_its_retired_item_and_the_answers_of_one_gone(confdiff):
    shutil.copytree(STORED / "collection", ".", dirs_exist_ok=True)
    links = json.loads(Path("links.json").read_text())
    assert pd.read_csv(io.StringIO(confdiff("rank study").stdout)).comparisons.sum() == 48
    with opened(Path("study"), Request()) as site:
        client = create_app(site).test_client()
        assert [client.get(link).status_code for link in links.values()] == [200] * 4
        for name in ("answers.csv", "judges.csv"):
            Path("download.csv").write_bytes(client.get(links["organiser"] + name).data)
            stored = pd.read_csv(name)
            pd.testing.assert_frame_equal(pd.read_csv("download.csv")[stored.columns], stored)
        assert client.post(f"{links['worker']}next").json["completion"] == "C0DE"
        assert database.read(site.folder, "SELECT id FROM items WHERE is_retired")[0][0] == "p003"
