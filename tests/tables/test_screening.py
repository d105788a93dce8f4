import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from confdiff_jax import ConfDiffClassifier, InputError
from confdiff_jax.analysis.fitting.screening import find_leaks
from confdiff_jax.analysis.tables import Options, frames, read_items, read_pairs
from confdiff_jax.judgments import Judgments


@pytest.mark.parametrize("kind", ["picks", "amounts"])
def test_only_a_column_that_reproduces_the_answers_is_a_leak(kind):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 200))
    truth = expit(3 * x + 2 * z)
    columns = {
        "x": x,
        "z": z,
        "name": [f"item {n}" for n in range(200)],
        "pairs_of_items": np.argsort(np.argsort(truth)).astype(str) + "th",
        "index": np.argsort(np.argsort(truth)),
        "copy": -truth,
        "as text": [f"{t:.4%}" for t in truth],
        "grade": pd.qcut(truth, 8, labels=list("hbfdceag")),
        "rare": truth > 0.999,
    }
    rows = rng.integers(200, size=(3000, 2))
    judgments = Judgments.of(rows, np.diff(truth[rows])[:, 0], kind=kind)
    table = frames.of_caller(pd.DataFrame(columns))
    assert find_leaks(table, judgments) == ["copy", "as text", "grade"]
    assert find_leaks(table, judgments.take(slice(10))) == []
    assert find_leaks(table, judgments.take(judgments.answer == 0)) == []


@pytest.mark.parametrize("name", ["gold_score", "avg rating", "Elo", "target", "row_number"])
def test_a_name_that_suggests_the_answer_is_no_feature_in_any_layout(file, name):
    table = file(f"id,age,{name}\np,30,1\nq,40,2\n", "items.csv")
    by_id = file("item_a,item_b,diff\np,q,1\n", "by_id.csv")
    inline = file(f"age_a,age_b,{name}_a,{name}_b,diff\n30,40,1,2,1\n", "inline.csv")
    rated = file(f"id,age,{name},rating\np,30,1,3\nq,40,2,5\n", "rated.csv")
    for options, kept in ((Options(), ["age"]), (Options(features=[name]), ["age", name])):
        for path, items in ((by_id, read_items(table, options)), (inline, None), (rated, None)):
            read = read_pairs(path, items, options)
            assert list(read.items.features) == kept
            assert any(repr(name) in notice for notice in read.notices) == (name not in kept)


def test_our_own_scores_are_no_features(file):
    ours = "id,score,low,high,comparisons,group,se,call,probability,team\np,1,0,2,5,1,1,yes,1,x\n"
    assert read_items(file(ours)).features.columns == ["team"]
    prices = read_items(file("id,low,high,group\np,1,2,x\n"))
    assert list(prices.features) == ["low", "high", "group"]


@pytest.mark.parametrize("features_required", [True, False])
def test_a_column_that_was_the_only_feature_is_named(file, features_required):
    with pytest.raises(InputError, match=r"(?s)no features.*'elo'.*--kind"):
        read_pairs(file("elo_a,elo_b,diff\n1,2,1\n"), features_required=features_required)


def test_a_model_that_uses_such_a_column_predicts_and_is_evaluated(confdiff):
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(60, 2)), columns=["age", "credit_score"])
    truth, rows = expit(items.sum(axis=1).to_numpy()), rng.integers(60, size=(150, 2))
    items.to_csv("items.csv", index_label="id")
    items.assign(label=1 * (truth > 0.5)).to_csv("labels.csv", index=False)
    pairs = pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(diff=np.diff(truth[rows]))
    pairs.to_csv("pairs.csv", index=False)
    fit = "fit pairs.csv --items items.csv --labels labels.csv --model gp --out model --json"
    assert json.loads(confdiff(fit).stdout)["features"] == ["age"]
    kept = json.loads(confdiff(f"{fit} --kind credit_score=number").stdout)
    assert kept["features"] == ["age", "credit_score"]
    confdiff("predict model items.csv")
    loaded = ConfDiffClassifier.load("model")
    np.testing.assert_allclose(loaded.predict_score("items.csv"), loaded.predict_score(items))
    confdiff("evaluate model pairs.csv --items items.csv")
    assert json.loads(confdiff("evaluate model labels.csv --json").stdout)["auc"] > 0.95


def test_columns_of_outcomes_beside_a_difference_are_no_features(file):
    rng = np.random.default_rng(0)
    diff = rng.integers(-1, 2, size=100)
    columns = {"x_a": rng.normal(size=100), "x_b": rng.normal(size=100), "diff": diff}
    columns |= {"winner_model_a": diff < 0, "winner_model_b": diff > 0, "winner_tie": diff == 0}
    path = file((pd.DataFrame(columns) * 1).to_csv(index=False))
    assert read_pairs(path).items.features.columns.tolist() == ["x"]
