import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from confdiff_jax.analysis.tables.records import ratings
from confdiff_jax.judgments import Judgments


@pytest.fixture
def worth(confdiff):
    """300 ratings, by judges who differ in generosity far more than the items do in worth."""
    rng = np.random.default_rng(0)
    X, judge, item = rng.normal(size=(100, 12)), np.arange(300) % 10, np.arange(300) // 3
    worth = X[:, :6].sum(axis=1) / 2
    items = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(id=range(100), label=rng.random(100) < expit(4 * worth))
    )
    items.to_csv("items.csv", index=False)
    rating = np.round(worth[item] + rng.normal(0, 1.5, 300) + 3 * judge)
    pd.DataFrame({"id": item, "judge": judge, "rating": rating}).to_csv("ratings.csv", index=False)
    return worth


def test_generosity_cancels_and_a_rating_counts_once(worth, confdiff):
    table = pd.read_csv(io.StringIO(confdiff("rank ratings.csv").stdout))
    assert np.corrcoef(table.score, worth[table.id])[0, 1] > 0.7
    assert set(table.comparisons) == {3}


@pytest.mark.parametrize("each", [2, 3, 5])
def test_a_judge_s_few_ratings_count_as_one_answer_less(each):
    judge = np.repeat(np.arange(21), [each] * 20 + [4])
    pairs, weight = ratings.pairing(judge, np.arange(len(judge)))
    answers = Judgments.of(
        pairs,
        np.full(len(pairs), 0.5),
        weight=3 * weight,
        judge=judge[pairs[:, 0]],
        given=pairs,
        are_from_ratings=True,
    )
    assert answers.with_unit_weights().weight.sum() == pytest.approx(len(judge) - 21)


def test_the_advice_counts_ratings_and_not_the_pairs_made_from_them(worth, confdiff):
    fit = json.loads(confdiff("fit ratings.csv --items items.csv --out model --json").stdout)
    assert fit["answers_given"] == 300 < fit["pairs"]
    assert "more ratings" in confdiff("rank ratings.csv").stderr


def test_pairs_do_not_grade_labels_that_other_labels_have_set(worth, confdiff):
    fit = "fit ratings.csv --items items.csv --labels items.csv --out model --json"
    assert json.loads(confdiff(fit).stdout)["accuracy_from"] == "labels"
    figures = json.loads(confdiff("evaluate model ratings.csv --items items.csv --json").stdout)
    assert figures["accuracy"] is None
    assert figures["agreement"]["low"] > 0.5


@pytest.mark.parametrize("each", [[30] * 6, [100, 100], [400, 20]])
@pytest.mark.parametrize("judge", [{}, {"judge": "ann"}])
def test_every_rating_of_an_item_counts_as_it_does_in_a_mean(confdiff, each, judge):
    item = np.repeat(np.arange(len(each)), each)
    rating = 30 + 8 * item + np.random.default_rng(0).normal(0, 6, len(item))
    table = pd.DataFrame({"id": item, "rating": rating, **judge})
    table.to_csv("ratings.csv", index=False)
    found = pd.read_csv(io.StringIO(confdiff("rank ratings.csv --scale 0:100").stdout))
    found, means = found.set_index("id").sort_index(), table.groupby("id").rating.mean() / 100
    centring = np.eye(len(each)) - 1 / len(each)
    errors = 0.06 * np.sqrt(centring**2 @ np.reciprocal(each, dtype=float))
    assert found.comparisons.tolist() == each
    np.testing.assert_array_less(np.abs(found.score - centring @ means), errors)
    np.testing.assert_allclose(found.se, errors, rtol=0.2)
