import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import spearmanr

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.analysis.fitting.learners import network
from tests.warned import allowing


@allowing("no signal")
def test_folds_stop_once_they_have_stopped_improving(monkeypatch):
    rng, epochs_run, train = np.random.default_rng(0), [], network.train

    def counting(*arguments, **options):
        trained = train(*arguments, **options)
        epochs_run.append(len(trained.history["risk"]))
        return trained

    monkeypatch.setattr(network, "train", counting)
    classifier = ConfDiffClassifier(model="linear", prior=0.5, epochs=100, learning_rate=0.1)
    classifier.fit(rng.normal(size=(200, 2, 150)), rng.uniform(-1, 1, 200))
    assert epochs_run[0] < 40
    assert epochs_run[1] == classifier.summary_["kept_epoch"]
    assert set(classifier.summary_["warnings"]) == {"no signal"}


@allowing("still improving")
def test_training_that_ends_too_early_is_blamed_and_the_pairs_are_not(world):
    X, _, rows, c = world()
    classifier = ConfDiffClassifier(model="linear", prior=0.4, epochs=3, learning_rate=1e-3)
    (warning,) = classifier.fit(rows, c, X).summary_["warnings"].values()
    assert "raise --epochs" in warning
    classifier.set_params(epochs=60, learning_rate=0.1)
    assert not classifier.fit(rows, c, X).summary_["warnings"]


def test_input_noise_spares_categories(optimised):
    rng = np.random.default_rng(0)
    shop, rows = rng.integers(128, size=6_000), np.arange(6_000).reshape(-1, 2)
    truth, items = (
        expit(rng.normal(0, 1.5, 128))[shop],
        pd.DataFrame({"shop": [f"s{n}" for n in shop]}),
    )
    classifier = ConfDiffClassifier(model="linear", prior=truth.mean())
    classifier.fit(rows, np.diff(truth[rows])[:, 0], items)
    assert spearmanr(classifier.decision_function(items), truth).statistic > 0.99
