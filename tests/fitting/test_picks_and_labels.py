import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning
from tests.warned import allowing


@allowing("signs only", "no cut", "grades")
def test_one_tie_changes_nothing_but_the_user_can(world):
    X, _, rows, c = world()
    picks, tied = np.sign(c), np.r_[0, np.sign(c)[1:]]
    for answers in (picks, tied):
        summary = ConfDiffClassifier().fit(rows, answers, X).summary_
        assert (summary["answers"], summary["method"]) == ("picks", "bradley-terry")
        assert summary["accuracy"] is None
    forced = ConfDiffClassifier(answers="amounts").fit(rows, picks, X).summary_
    assert (forced["answers"], forced["method"]) == ("amounts", "confdiff-match")


# With most ties dropped, few pairs are left to bound the prior.
@pytest.mark.parametrize("ties_kept", [1, pytest.param(0.2, marks=allowing("wide prior"))])
def test_differences_of_hard_labels_are_amounts(world, ties_kept):
    X, posterior, rows, _ = world(200, 600)
    y = posterior > 0.5
    c = np.diff(1.0 * y[rows])[:, 0]
    kept = (c != 0) | (np.random.default_rng(0).random(600) < ties_kept)
    classifier = ConfDiffClassifier().fit(rows[kept], c[kept], X)
    new, new_posterior, _, _ = world(2_000, seed=1)
    assert classifier.summary_["answers"] == "amounts"
    assert np.mean(classifier.predict(new) == (new_posterior > 0.5)) > 0.96


@pytest.mark.parametrize(
    "settings", [{}, {"model": "linear", "epochs": 20}], ids=["default", "network"]
)
@allowing("signs only", "still improving")
def test_picks_are_cut_at_the_prior(world, settings):
    X, _, rows, c = world()
    given = ConfDiffClassifier(prior=0.2, **settings).fit(rows, np.sign(c), X)
    assert given.predict(X)[rows].mean() == pytest.approx(0.2, abs=0.02)
    assert "no cut" not in given.summary_["warnings"]


@pytest.mark.parametrize("kind", ["picks", "timid amounts"])
def test_labels_fix_the_cut_calibrate_and_give_an_accuracy(world, kind):
    X, posterior, rows, c = world(bias=-3.0)
    rng = np.random.default_rng(0)
    logits = np.log(posterior / (1 - posterior))
    if kind == "picks":
        c = np.where(rng.random(400) < expit(np.diff(logits[rows])[:, 0] / 3), 1, -1)
    else:
        c = np.diff(expit(logits / 8)[rows])[:, 0] + rng.normal(0, 0.05, 400)
    labels = rng.random(200) < posterior[:200]
    classifier = ConfDiffClassifier().fit(rows, c, X, anchors=(np.arange(200), labels))
    new, truth, _, _ = world(3_000, bias=-3.0, seed=1)
    assert np.abs(classifier.predict_proba(new)[:, 1] - truth).mean() < 0.07
    summary, accuracy = (
        classifier.summary_,
        np.where(classifier.predict(new), truth, 1 - truth).mean(),
    )
    assert summary["accuracy_from"] == summary["level_from"] == "labels"
    assert summary["accuracy"]["value"] == pytest.approx(accuracy, abs=0.06)
    assert classifier.prior_interval_[0] < truth.mean() < classifier.prior_interval_[1]


@allowing("no cut")
def test_labels_of_one_class_give_a_finite_model(world):
    X, _, rows, c = world()
    with pytest.warns(ConfDiffWarning, match="the same label"):
        classifier = ConfDiffClassifier().fit(rows, np.sign(c), X, anchors=([0, 1, 2], [0, 0, 0]))
    assert np.isfinite(classifier.decision_function(X)).all()
    assert classifier.prior_interval_[1] > 0.5


@allowing("sorted pairs", "chosen pairs")
def test_the_prior_and_the_accuracy_rest_on_the_random_pairs_alone(world):
    X, posterior, rows, _ = world(2_000, 800, bias=-5.0, slope=6)
    likeliest, at_random = np.argsort(-posterior)[:300], np.arange(800) < 250
    rows[~at_random, 1] = np.random.default_rng(0).choice(likeliest, 550)
    c = np.diff(posterior[rows])[:, 0]
    told, untold = (ConfDiffClassifier().fit(rows, c, X, at_random=m) for m in (at_random, None))
    assert told.prior_ == pytest.approx(posterior.mean(), abs=0.05)
    assert untold.prior_ > posterior.mean() + 0.15
    none = ConfDiffClassifier().fit(rows, c, X, at_random=np.zeros(800, bool)).summary_
    assert none["learned"] and none["accuracy"] is None


@pytest.mark.parametrize("prior", [0.5, 0.3, 0.35, 0.7])
@allowing("signs only", "tied scores")
def test_items_with_tied_scores_are_never_all_on_one_side(prior):
    rng = np.random.default_rng(0)
    is_good, rows = rng.random(300) < 0.32, rng.integers(300, size=(400, 2))
    c = np.sign(np.diff(2 * is_good[rows])[:, 0] + rng.normal(size=400))
    items = pd.DataFrame({"shop": np.where(is_good, "a", "b")})
    classifier = ConfDiffClassifier(prior=prior).fit(rows, c, items)
    np.testing.assert_array_equal(classifier.predict(items), is_good)
    assert ("tied scores" in classifier.summary_["warnings"]) == (prior >= 0.5)


def test_labels_that_contradict_the_pairs_level_or_the_prior_are_heard(world):
    X, posterior, rows, c = world(pairs=500, bias=0.0)
    labels = (
        np.arange(200),
        np.random.default_rng(0).random(200) < expit(logit(posterior[:200]) - 3),
    )
    classifier = ConfDiffClassifier().fit(rows, c, X, anchors=labels)
    assert classifier.predict_proba(X[:200])[:, 1].mean() == pytest.approx(
        labels[1].mean(), abs=0.03
    )
    assert classifier.summary_["accuracy_from"] == "labels"
    with pytest.warns(ConfDiffWarning, match=r"labels contradict\D*0\.7\b"):
        ConfDiffClassifier(prior=0.7).fit(rows, np.sign(c), X, anchors=labels)


@pytest.mark.parametrize("design", ["star", "within groups"])
@allowing("untested", "leak", "sorted pairs", "context")
def test_labels_cut_picks_whatever_the_design(world, design):
    X, posterior, rows, _ = world(bias=-3.0)
    items = pd.DataFrame(X).assign(user=np.resize(["ann", "bo"], 400))
    if design == "star":
        rows[:, 0] = np.argmin(np.abs(posterior - 0.4))
    else:
        rows[:, 1] += (rows[:, 0] - rows[:, 1]) % 2 * np.where(rows[:, 1], -1, 1)
    c, labels = np.sign(np.diff(posterior[rows])[:, 0]), (np.arange(100), posterior[:100] > 0.5)
    classifier = ConfDiffClassifier().fit(rows, c, items, anchors=labels)
    assert np.mean(classifier.predict(items) == (posterior > 0.5)) > 0.9
    assert "no cut" not in classifier.summary_["warnings"]
