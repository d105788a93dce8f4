"""A fit states only what the answers and the labels can back."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, InputError
from tests.warned import allowing


def pressed(posterior, rows, boldness):
    """Seven buttons that follow the gap between two scores."""
    gaps = np.diff(logit(posterior)[rows])[:, 0] / logit(posterior).std()
    noise = np.random.default_rng(0).normal(0, 0.5, len(rows))
    return np.clip(np.round(3 * boldness * (gaps + noise)), -3, 3) / 3


def drawn_labels(posterior, count):
    return np.arange(count), np.random.default_rng(1).random(count) < posterior[:count]


@pytest.mark.parametrize("boldness", [0.2, 0.5, 1])
@pytest.mark.parametrize("prior", [None, 0.5])
@allowing("grades", "no cut", "wide prior", "small differences")
def test_buttons_that_follow_the_gap_give_no_accuracy(world, boldness, prior):
    X, posterior, rows, _ = world(slope=1, bias=0)
    fitted = ConfDiffClassifier(prior=prior).fit(rows, pressed(posterior, rows, boldness), X)
    assert fitted.summary_["learned"] and fitted.summary_["amounts_are"] != "probabilities"
    assert fitted.summary_["accuracy"] is None and fitted.prior_interval_ == (0, 1)


@pytest.mark.parametrize(
    "settings", [{}, {"model": "linear", "epochs": 40, "learning_rate": 0.1}], ids=str
)
def test_labels_undo_the_judges_boldness_whatever_the_learner(world, settings):
    X, posterior, rows, _ = world(slope=1.1, bias=-1.5)
    fitted = ConfDiffClassifier(**settings).fit(
        rows, pressed(posterior, rows, 1), X, anchors=drawn_labels(posterior, 150)
    )
    new, truth, _, _ = world(3_000, slope=1.1, bias=-1.5, seed=1)
    stated = fitted.summary_["accuracy"]
    assert (fitted.summary_["amounts_are"], fitted.summary_["accuracy_from"]) == (
        "grades",
        "labels",
    )
    error = np.where(fitted.predict(new), truth, 1 - truth).mean() - stated["value"]
    # One draw may miss a 95% interval, so three standard errors are allowed.
    assert abs(error) < 0.75 * (stated["high"] - stated["low"])
    assert np.abs(fitted.predict_proba(new)[:, 1] - truth).mean() < 0.07


def test_clear_differences_of_probabilities_give_an_accuracy_that_few_labels_leave_alone(world):
    X, posterior, rows, c = world(slope=8)
    plain, few, enough = (
        ConfDiffClassifier().fit(rows, c, X, anchors=drawn_labels(posterior, n) if n else None)
        for n in (0, 10, 40)
    )
    truth, stated = np.maximum(posterior, 1 - posterior).mean(), plain.summary_["accuracy"]
    assert plain.summary_["amounts_are"] == "probabilities"
    assert stated["low"] < truth < stated["high"]
    assert [f.summary_["accuracy_from"] for f in (plain, few, enough)] == [
        "pairs",
        "pairs",
        "labels",
    ]
    assert np.abs(few.predict_proba(X)[:, 1] - posterior).mean() < 0.04


@allowing("grades", "no cut", "wide prior")
def test_the_user_can_overrule_what_amounts_are(world):
    X, posterior, rows, c = world(slope=8)
    assert ConfDiffClassifier(amounts="grades").fit(rows, c, X).summary_["accuracy"] is None
    forced = ConfDiffClassifier(amounts="probabilities").fit(rows, pressed(posterior, rows, 1), X)
    assert (forced.summary_["amounts_are"], forced.summary_["level_from"]) == (
        "probabilities",
        "pairs",
    )
    with pytest.raises(InputError, match="'probabilities', 'grades' or None"):
        ConfDiffClassifier(amounts="gaps").fit(rows, c, X)


@allowing("no cut")
def test_labels_that_are_all_yes_give_no_accuracy_and_no_cut(world):
    X, posterior, rows, c = world(bias=0)
    with pytest.warns(ConfDiffWarning, match="the same label"):
        fitted = ConfDiffClassifier().fit(
            rows, np.sign(c), X, anchors=(np.flatnonzero(posterior > 0.5)[:50], np.ones(50))
        )
    assert fitted.summary_["accuracy"] is None and fitted.prior_ is None


@pytest.mark.parametrize("answers", [np.sign, np.positive])
def test_answers_that_oppose_the_labels_stop_the_fit(world, answers):
    X, posterior, rows, c = world()
    with pytest.raises(InputError, match="point opposite ways"):
        ConfDiffClassifier().fit(rows, -answers(c), X, anchors=drawn_labels(posterior, 40))


@allowing("few pairs")
def test_many_labels_confirm_what_few_pairs_cannot(world, tmp_path):
    X, posterior, rows, c = world(400, 14)
    fitted = ConfDiffClassifier().fit(rows, np.sign(c), X, anchors=drawn_labels(posterior, 200))
    fitted.write_report(tmp_path / "report.html")
    assert fitted.summary_["learned"] and fitted.summary_["accuracy"]["low"] > 0.7


@allowing("no signal")
def test_true_labels_do_not_make_coin_flips_a_model(world):
    X, posterior, rows, _ = world(150, 300, slope=8)
    flips = np.random.default_rng(0).choice([-1, 1], len(rows))
    summary = (
        ConfDiffClassifier().fit(rows, flips, X, anchors=drawn_labels(posterior, 150)).summary_
    )
    assert not summary["learned"] and summary["accuracy"] is None


@allowing("signs only")
def test_evaluate_knows_the_fit_s_judges_in_any_case(world, confdiff):
    X, posterior, rows, _ = world(100, 400)
    judge = np.resize(["Ann", "Bo", "Cy", "Di"], len(rows))
    c = np.where((np.diff(posterior[rows])[:, 0] > 0) != (judge == "Di"), 1, -1)
    items = pd.DataFrame(X).add_prefix("x")
    with pytest.warns(ConfDiffWarning, match="Di"):
        ConfDiffClassifier(prior=0.5).fit(rows, c, items, judges=judge).save("model")
    items.to_csv("items.csv", index_label="id")
    pairs = pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(
        diff=c, judge=np.char.lower(judge)
    )
    pairs.query("item_a != item_b").to_csv("pairs.csv", index=False)
    found = json.loads(confdiff("evaluate model pairs.csv --items items.csv --json").stdout)
    assert found["agreement"]["value"] > 0.9


@allowing("few pairs", "sorted pairs", "untested")
def test_a_label_on_an_item_that_is_in_every_pair_leaves_the_folds_something(world):
    X, posterior, _, _ = world(60)
    rows = np.c_[np.zeros(59, int), np.arange(1, 60)]
    fitted = ConfDiffClassifier().fit(
        rows, np.diff(posterior[rows])[:, 0], X, anchors=drawn_labels(posterior, 30)
    )
    assert np.mean(fitted.predict(X) == (posterior > 0.5)) > 0.85


@pytest.mark.parametrize("kind", ["numbers", "texts"])
@allowing("no signal", "no cut", "signs only")
def test_near_duplicates_earn_no_credit(kind):
    rng = np.random.default_rng(0)
    original, rows = np.repeat(np.arange(60), 5), rng.integers(300, size=(600, 2))
    items = rng.normal(size=(60, 5))[original] + rng.normal(0, 0.002, (300, 5))
    if kind == "texts":
        words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(300)]
        texts = [" ".join(rng.choice(words, 30)) for _ in range(60)]
        items = pd.DataFrame({"text": [f"{texts[n]} {rng.choice(words)}" for n in original]})
    c = np.where(np.diff(rng.normal(size=60)[original][rows])[:, 0] > 0, 1, -1)
    assert ConfDiffClassifier().fit(rows, c, items).summary_["agreement"]["value"] < 0.65


@allowing("signs only", "no cut")
def test_agreement_is_measured_on_the_random_pairs(world):
    X, posterior, rows, _ = world(400, 800)
    at_random, by_score = np.arange(800) < 300, np.argsort(posterior)
    close = np.random.default_rng(0).integers(395, size=500)
    rows[~at_random] = np.random.default_rng(0).permuted(by_score[np.c_[close, close + 2]], axis=1)
    c = np.sign(np.diff(logit(posterior)[rows])[:, 0] + np.random.default_rng(1).normal(size=800))
    summary = ConfDiffClassifier().fit(rows, c, X, at_random=at_random).summary_
    assert summary["agreement"]["value"] > 0.85 and summary["held_out_pairs"] == 300


@pytest.mark.parametrize(
    "settings", [{}, {"model": "linear", "epochs": 40, "learning_rate": 0.1}], ids=str
)
@pytest.mark.parametrize("kind", ["picks", "amounts"])
@allowing("signs only", "no cut", "wide prior", "grades", "small differences")
def test_a_new_item_s_interval_holds_its_score_on_the_scale_of_the_answers(kind, settings):
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(1_150, 2)), rng.integers(150, size=(1_200, 2))
    truth = X[:, 0] + rng.normal(0, 0.7, 1_150)
    seen = np.diff(truth[rows])[:, 0] + rng.logistic(size=1_200)
    c, truth = (
        (np.sign(seen), truth) if kind == "picks" else (np.clip(seen / 10, -1, 1), truth / 10)
    )
    found = ConfDiffClassifier(**settings).fit(rows, c, X[:150]).predict_score(X[150:])
    truth = truth[150:] - truth[:150].mean()
    assert 0.85 < np.mean((found.low < truth) & (truth < found.high)) < 0.99


@allowing("signs only", "no cut")
def test_scores_are_saved_and_predicted_for_a_plain_list_of_texts(confdiff):
    rng = np.random.default_rng(0)
    drawn, rows = rng.integers(4, size=(80, 6)), rng.integers(80, size=(200, 2))
    texts = list(map(" ".join, np.array(["good", "bad", "film", "plot"])[drawn]))
    c = np.where(np.diff((drawn == 0).sum(axis=1)[rows])[:, 0] + rng.normal(size=200) > 0, 1, -1)
    items = pd.DataFrame({"review": texts}, range(100, 180))
    fitted = ConfDiffClassifier(prior=0.5).fit(rows, c, items)
    np.testing.assert_array_equal(fitted.predict_proba(texts), fitted.predict_proba(items))
    expected = fitted.predict_score(items)
    assert expected.index.equals(items.index)
    fitted.save("model")
    items.to_csv("items.csv", index=False)
    table = pd.read_csv(io.StringIO(confdiff("predict model items.csv --scores").stdout))
    assert list(table) == ["probability", "label", "score", "low", "high"]
    np.testing.assert_allclose(table[list(expected)], expected, atol=1e-4)
    np.testing.assert_allclose(table.probability, expit(fitted.decision_function(texts)), atol=1e-5)


@pytest.mark.parametrize("kind", ["picks", "amounts"])
@allowing("signs only", "no cut", "wide prior")
def test_a_fit_does_not_depend_on_the_order_of_items_or_answers_or_on_names(world, kind):
    X, _, rows, c = world(100, 200)
    rng, judge = np.random.default_rng(0), np.arange(200) % 4
    c = np.sign(c) if kind == "picks" else c
    items, answers = rng.permutation(100), rng.permutation(200)
    first = ConfDiffClassifier().fit(rows, c, X, judges=judge)
    second = ConfDiffClassifier().fit(
        np.argsort(items)[rows[answers]], c[answers], X[items], judges=9 - judge[answers]
    )
    np.testing.assert_allclose(*(expit(f.decision_function(X)) for f in (first, second)), atol=0.01)
    assert first.summary_["agreement"] == pytest.approx(second.summary_["agreement"], abs=0.01)


@allowing("wide prior")
def test_a_given_prior_does_not_spoil_the_tuning_and_near_hard_labels_are_probabilities():
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(300, 8)), rng.integers(300, size=(600, 2))
    posterior = expit(12 * (np.hypot(X[:, 0], X[:, 1]) - 1.55))
    c = np.round(3 * np.diff(posterior[rows])[:, 0]) / 3
    fits = [ConfDiffClassifier(prior=prior).fit(rows, c, X) for prior in (None, posterior.mean())]
    assert [each.summary_["amounts_are"] for each in fits] == ["probabilities"] * 2
    assert np.abs(fits[0].predict_proba(X) - fits[1].predict_proba(X)).mean() < 0.04
