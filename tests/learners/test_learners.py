import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.tree import ExtraTreeRegressor

from confdiff_jax import ConfDiffClassifier, InputError
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners import trees
from confdiff_jax.analysis.fitting.settings import Settings
from confdiff_jax.analysis.latent import kernels
from confdiff_jax.judgments import Judgments
from tests.warned import allowing

SCRIPTS = {
    "English": (" ", ["good", "bad", "the", "film", "was", "plot", "very", "and"]),
    "Hindi": (" ", ["अच्छी", "बुरी", "यह", "फ़िल्म", "थी", "कहानी", "बहुत", "और"]),
    "Chinese": ("", ["精彩", "糟糕", "这部", "电影", "真是", "情节", "非常", "而且"]),
    "Thai": ("", ["ดีมาก", "แย่", "หนัง", "เรื่องนี้", "นักแสดง", "จริงๆ", "และ", "ที่สุด"]),
}


def reviews(count, script="English", seed=0):
    """Texts whose worth is their number of the first word, less that of the second."""
    (space, words), rng = SCRIPTS[script], np.random.default_rng(seed)
    drawn = rng.integers(len(words), size=(count, 8))
    texts = [space.join(words[n] for n in row) for row in drawn]
    return pd.DataFrame({"review": texts}), (drawn == 0).sum(1) - (drawn == 1).sum(1)


@pytest.mark.parametrize("script", SCRIPTS)
@allowing("signs only", "no cut")
def test_text_is_learned_in_any_script(script):
    (items, worth), (new, new_worth) = reviews(150, script), reviews(200, script, seed=1)
    rows = np.random.default_rng(0).integers(150, size=(400, 2))
    classifier = ConfDiffClassifier(answers="picks").fit(
        rows, np.sign(np.diff(worth[rows])[:, 0]), items
    )
    assert classifier.summary_["learner"] == "gp"
    assert spearmanr(classifier.decision_function(new), new_worth).statistic > 0.85


def test_word_order_counts():
    rng = np.random.default_rng(0)
    is_news = rng.integers(2, size=200)
    texts = [f"{'man bites dog' if n else 'dog bites man'} in {rng.integers(999)}" for n in is_news]
    items, rows = pd.DataFrame({"headline": texts}), np.arange(200).reshape(-1, 2)
    classifier = ConfDiffClassifier(prior=0.5).fit(rows, np.diff(is_news[rows])[:, 0], items)
    assert classifier.predict(
        pd.DataFrame({"headline": ["Man bites dog", "Dog bites man"]})
    ).tolist() == [1, 0]


@pytest.mark.parametrize("model", ["gp", "trees", "blend"])
@pytest.mark.parametrize("answers", ["picks", "amounts"])
@allowing("signs only", "no cut", "wide prior")
def test_a_model_of_text_and_numbers_is_saved_whole(tmp_path, model, answers):
    (items, worth), rng = reviews(120), np.random.default_rng(0)
    items["price"], rows = rng.normal(size=120), rng.integers(120, size=(300, 2))
    truth = expit(worth - items.price.to_numpy())
    classifier = ConfDiffClassifier(model=model, answers=answers)
    classifier.fit(rows, np.diff(truth[rows])[:, 0], items, judges=np.resize(["ann", 7], 300))
    scores = classifier.decision_function(items)
    assert spearmanr(scores, truth).statistic > 0.9
    classifier.save(tmp_path)
    for copy in (ConfDiffClassifier.load(tmp_path), pickle.loads(pickle.dumps(classifier))):
        np.testing.assert_array_equal(copy.decision_function(items), scores)
        np.testing.assert_allclose(copy.decision_function(items[5:6]), scores[5:6], atol=1e-5)
        assert copy.summary_ == classifier.summary_
        assert copy.get_params() == classifier.get_params()
        pd.testing.assert_frame_equal(copy.judges_, classifier.judges_)
        assert copy.decision_function(items[:0]).shape == (0,)


def test_the_forest_s_arrays_predict_as_scikit_learn_s_trees_do(monkeypatch):
    monkeypatch.setattr(trees, "_CORRECTION", 0)
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 200, 5)).astype(np.float32)
    X = np.round(4 * X) / 4  # As the forest rounds them.
    targets = X[:, 0] * X[:, 1]
    tree = ExtraTreeRegressor(
        max_features=5, min_samples_leaf=3, random_state=np.random.RandomState(3)
    )
    expected = np.mean([tree.fit(X, targets).predict(new) for _ in range(20)], axis=0)
    forest = trees._grow(Features(X), targets, False, 20, 3)
    np.testing.assert_allclose(forest.score(Features(new)), expected, atol=1e-5)
    forest.children[1] = 0
    with pytest.raises(ValueError, match="loop"):
        trees.Forest.from_arrays(forest.to_arrays())


def test_the_radial_basis_reproduces_its_kernel():
    features = Features(np.random.default_rng(0).normal(size=(80, 3)).astype(np.float32))
    kernel = kernels.kernels_for(features, np.random.default_rng(0))[2]
    distances = np.sum((features.dense[:, None] - features.dense) ** 2, axis=2)
    centring = np.eye(80) - 1 / 80
    expected = centring @ np.exp(-kernel.functions.rates[0] * distances) @ centring
    values = kernel.values
    assert np.abs(values @ values.T - expected / np.diag(expected).mean()).mean() < 0.005


@pytest.mark.parametrize(
    ("shape", "kind", "settings", "expected"),
    [
        ((600, 4), "amounts", {}, "blend"),
        ((600, 4), "picks", {}, "gp"),
        ((40_000, 4), "amounts", {}, "blend"),
        ((40_000, 4), "picks", {}, "gp"),
        ((300_000, 4), "picks", {}, "mlp"),
        ((60, 28, 28), "amounts", {}, "convnet"),
        ((600, 4), "amounts", {"epochs": 3}, "mlp"),
        ((600, 4), "amounts", {"weight_decay": 0}, "mlp"),
        ((600, 4), "amounts", {"method": "confdiff-abs"}, "mlp"),
        ((4_000, 4), "amounts", {"model": "trees"}, "trees"),
    ],
)
def test_the_default_learner_follows_the_data_and_the_settings(shape, kind, settings, expected):
    rows = np.arange(shape[0]).reshape(-1, 2)
    answers = Judgments.of(rows, np.ones(len(rows)), kind=kind)
    learner = Settings(**settings).learner(Features(np.zeros(shape)), answers, "confdiff-match", 0)
    assert learner.name == expected


def test_a_process_too_large_for_memory_is_refused(world, monkeypatch):
    X, _, rows, c = world()
    monkeypatch.setattr(kernels, "_MOST_BASIS_VALUES", 15_000)
    with pytest.raises(InputError, match=r"memory\D*100\b.*'mlp'"):
        ConfDiffClassifier(model="gp").fit(rows, c, X)


def test_a_fit_its_report_and_a_prediction_without_a_network_load_no_jax(tmp_path):
    script = """
import sys, numpy as np, pandas as pd
from confdiff_jax.cli import main
x, rows = np.arange(60) / 60, np.random.default_rng(0).integers(60, size=(150, 2))
pd.DataFrame({"id": range(60), "x": x}).to_csv("items.csv", index=False)
pairs = pd.DataFrame({"item_a": rows[:, 0], "item_b": rows[:, 1], "diff": np.diff(x[rows])[:, 0]})
pairs.to_csv("pairs.csv", index=False)
for line in ("fit pairs.csv --items items.csv --out m", "predict m items.csv", "rank pairs.csv"):
    main(line.split(), standalone_mode=False)
print("loaded:", sorted({"jax", "flax", "orbax", "torch", "matplotlib"} & set(sys.modules)))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.endswith("loaded: []\n"), done.stderr
