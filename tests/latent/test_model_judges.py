"""A model's answers inform the score, and people's define it."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, InputError, rank
from tests.warned import allowing


def study(people, errors, *, items=80, features=None):
    """People's noisy picks, then 2,000 exact ones from each model, which has this error."""
    rng = np.random.default_rng(0)
    truth = (
        rng.normal(size=items)
        if features is None
        else features.sum(axis=1) / features.shape[1] ** 0.5
    )
    rows = rng.integers(items, size=(people + 2_000 * len(errors), 2))
    judge = np.r_[np.resize(["ann", "bo", "cy"], people), np.repeat(list(errors), 2_000)]
    c = np.where(rng.random(len(rows)) < expit(2 * np.diff(truth[rows])[:, 0]), 1.0, -1)
    shared = rng.normal(size=items)
    for name, error in errors.items():
        c[judge == name] = np.where(
            np.diff((truth + error * shared)[rows[judge == name]])[:, 0] > 0, 1, -1
        )
    return truth, rows, c, judge


@pytest.mark.filterwarnings("ignore:The comparisons fall")
@pytest.mark.parametrize(
    ("people", "errors"),
    [(100, {"m": 0.4}), (800, {"m": 1.5}), (300, {"m": 99}), (400, {"m": 1.5, "twin": 1.5})],
)
def test_a_ranking_is_as_good_as_the_better_of_people_and_the_models(people, errors):
    truth, rows, c, judge = study(people, errors)

    def quality(some, **options):
        found = rank(rows[some], c[some], **options).items.score
        return spearmanr(found.reindex(range(80), fill_value=0), truth)[0]

    both = quality(slice(None), judges=judge, model_judges=list(errors))
    assert both > max(quality(slice(people)), quality(slice(people, None))) - 0.015


@pytest.mark.parametrize(
    "settings", [{}, {"model": "trees"}, {"model": "linear", "epochs": 40}], ids=str
)
@allowing("signs only", "few pairs", "no signal", "still improving")
def test_a_fit_learns_from_items_that_only_the_model_judged(settings, tmp_path):
    X, new = np.random.default_rng(1).normal(size=(2, 400, 20))
    _, rows, c, judge = study(40, {"m": 0.3}, items=400, features=X)
    alone = ConfDiffClassifier(prior=0.5, **settings).fit(rows[:40], c[:40], X)
    both = ConfDiffClassifier(prior=0.5, **settings).fit(
        rows, c, X, judges=judge, model_judges=["m"]
    )
    both.save(tmp_path)
    loaded = ConfDiffClassifier.load(tmp_path)
    before, after = (
        spearmanr(f.predict_score(new).score, new.sum(axis=1))[0] for f in (alone, loaded)
    )
    assert after > before + 0.1
    assert (
        loaded.summary_["pairs"],
        loaded.summary_["judges"],
        loaded.summary_["model_judges"],
    ) == (40, 3, ["m"])
    assert loaded.summary_["held_out_pairs"] <= 40
    assert loaded.judges_.is_model.tolist() == [False, False, False, True]


def test_a_model_alone_is_ranked_with_a_warning_and_an_unknown_name_is_refused():
    _, rows, c, judge = study(0, {"m": 0.3})
    with pytest.warns(ConfDiffWarning, match="Nobody has checked"):
        rank(rows, c, judges=judge, model_judges=["m"])
    with pytest.raises(InputError, match=r"'gpt'.*'m'"):
        rank(rows, c, judges=judge, model_judges=["gpt"])


def test_the_commands_take_a_model_s_amounts_beside_people_s_picks(confdiff):
    X = np.random.default_rng(1).normal(size=(80, 2))
    truth, rows, c, judge = study(150, {"m": 0.3}, features=X)
    c[150:] = np.diff(expit(truth)[rows[150:]])[:, 0]
    pd.DataFrame(X).add_prefix("x").assign(id=range(80)).to_csv("items.csv", index=False)
    pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(diff=c, judge=judge).to_csv(
        "pairs.csv", index=False
    )
    ranked = confdiff("rank pairs.csv --model-judge m")
    table = pd.read_csv(io.StringIO(ranked.stdout))
    assert "taken as picks" in ranked.stderr and spearmanr(table.score, truth[table.id])[0] > 0.97
    summary = json.loads(
        confdiff("fit pairs.csv --items items.csv --model-judge m --out m --json").stdout
    )
    assert (summary["answers"], summary["pairs"]) == ("picks", 150)
    assert (
        json.loads(confdiff("evaluate m pairs.csv --items items.csv --json").stdout)["pairs"] == 150
    )
