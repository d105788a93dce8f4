"""No probability, label or feature that nothing backs and nobody asked for."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from confdiff_jax import ConfDiffClassifier, InputError
from tests.warned import allowing

FIT = "fit pairs.csv --items items.csv --model gp --out model"


def table(result):
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.fixture(params=["picks", "grades", "small amounts"])
def study(request, confdiff):
    """84% of the items are positive, and the simulated answers show only their order."""
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=(150, 2)), rng.integers(150, size=(400, 2))
    gap = np.diff(x[rows, 0])[:, 0] + rng.normal(0, 0.5, 400)
    c = {"picks": np.sign(gap), "grades": np.clip(gap.round(), -2, 2) / 2}
    c = c.get(request.param, gap / 20)
    items = pd.DataFrame(x, columns=["size", "age"]).rename_axis("id")
    items.assign(label=1 * (x[:, 0] > -1)).to_csv("items.csv")
    pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(diff=c).to_csv("pairs.csv", index=False)
    return items, rows, c


def test_predict_writes_scores_until_a_prior_or_labels_back_the_cut(study, confdiff):
    summary = json.loads(confdiff(f"{FIT} --json").stdout)
    result = confdiff("predict model items.csv")
    assert list(table(result)) == ["id", "score", "low", "high"]
    assert table(result).score.corr(study[0]["size"]) > 0.9
    assert [summary[name] for name in ("prior", "level_from", "called_positive")] == [None] * 3
    assert "--prior" in result.stderr and "--labels" in result.stderr
    assert "--prior" in confdiff("predict model items.csv --threshold 0.3", code=2).stderr
    for file in ("items.csv", "pairs.csv --items items.csv"):
        figures = json.loads(confdiff(f"evaluate model {file} --json").stdout)
        assert figures["accuracy"] is None and figures["auc"] > 0.85

    pd.read_csv("items.csv")[["id", "label"]][:60].to_csv("labels.csv", index=False)
    for remedy in ("--prior 0.84", "--labels labels.csv"):
        confdiff(f"{FIT} {remedy}")
        assert table(confdiff("predict model items.csv")).label.mean() > 0.75


@allowing("no cut", "signs only", "grades", "small differences")
def test_the_estimator_and_its_copies_raise_and_name_the_remedies(study, tmp_path):
    items, rows, c = study
    fitted = ConfDiffClassifier(model="gp").fit(rows, c, items)
    fitted.save(tmp_path / "model")
    copies = pickle.loads(pickle.dumps(fitted)), ConfDiffClassifier.load(tmp_path / "model")
    for classifier in (fitted, *copies):
        for method in (classifier.predict, classifier.predict_proba):
            with pytest.raises(InputError, match=r"prior.*anchors"):
                method(items)
        assert classifier.prior_ is None
        assert classifier.predict_score(items).score.corr(items["size"]) > 0.9


@pytest.mark.parametrize("study", ["picks"], indirect=True)
def test_labels_that_oppose_the_answers_stop_the_fit_until_it_is_reversed(
    study, confdiff, tmp_path
):
    labels = pd.read_csv("items.csv")[["id", "label"]]
    labels.assign(label=1 - labels.label).to_csv("labels.csv", index=False)
    assert "--reverse" in confdiff(f"{FIT} --labels labels.csv", code=2).stderr
    assert not (tmp_path / "model").exists()
    confdiff(f"{FIT} --labels labels.csv --reverse")


def test_rank_uses_only_the_features_that_are_named(confdiff):
    rng = np.random.default_rng(0)
    truth, rows = rng.normal(size=60), rng.integers(60, size=(150, 2))
    c = np.where(rng.random(150) < expit(2 * np.diff(truth[rows])[:, 0]), 1, -1)
    pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(diff=c).to_csv("p.csv", index=False)
    plain = table(confdiff("rank p.csv"))
    items = plain.assign(team=np.where(plain.id % 2, "red", "blue"), size=truth[plain.id])
    items.to_csv("items.csv", index=False)
    pd.testing.assert_frame_equal(table(confdiff("rank p.csv --items items.csv --by team")), plain)

    helped = table(confdiff("rank p.csv --items items.csv --features size"))
    before, after = (each.score.corr(pd.Series(truth[each.id])) for each in (plain, helped))
    assert after > before + 0.1
    assert "'sise'" in confdiff("rank p.csv --items items.csv --features sise", code=2).stderr
