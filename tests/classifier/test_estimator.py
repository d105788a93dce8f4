import numpy as np
import pandas as pd
import pytest
from flax import linen as nn
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from confdiff_jax import (
    ConfDiffClassifier,
    ConfDiffWarning,
    InputError,
    ItemKFold,
    ItemTable,
    models,
)
from tests.warned import allowing


def linear(**options):
    return ConfDiffClassifier(**{"model": "linear", "learning_rate": 0.1, "epochs": 60, **options})


@pytest.fixture(params=[linear, ConfDiffClassifier], ids=["network", "default"])
def either(request):
    return request.param


def agreement_with_bayes(classifier, world, **settings):
    X, posterior, _, _ = world(3000, seed=1, **settings)
    return np.mean(classifier.predict(X) == (posterior > 0.5))


@pytest.mark.parametrize("model", [None, "gp", "trees", models.MLP((32, 32))])
@allowing("wide prior")
def test_each_learner_learns_from_100_pairs_of_raw_columns(world, model):
    X, posterior, rows, c = world(200, 100, slope=8)
    classifier = ConfDiffClassifier(model=model).fit(X[rows], c)
    assert agreement_with_bayes(classifier, world, slope=8) > 0.9
    low, high = classifier.prior_interval_
    assert low < posterior.mean() < high
    probabilities = classifier.predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(
        probabilities[:, 1], expit(classifier.decision_function(X)), atol=1e-6
    )
    assert classifier.classes_.tolist() == [0, 1]
    errors = np.diff(probabilities[rows, 1])[:, 0] - c
    assert classifier.score(X[rows], c) == pytest.approx(-np.mean(errors**2), rel=1e-4)


@allowing("leak")
def test_a_data_frame_is_matched_by_name_and_new_sizes_do_not_compile(world, compilations):
    X, posterior, rows, c = world()
    frame = pd.DataFrame(X, columns=list("xyz")).assign(ward=np.resize(["a", "b", None], 400))
    classifier = linear().fit(rows, c, items=frame)
    expected = classifier.predict_proba(frame)
    assert np.abs(expected[:, 1] - posterior).mean() < 0.05
    assert classifier.prior_ == pytest.approx(posterior.mean(), abs=0.04)
    compilations.clear()
    for size in (1, 7, 399):
        np.testing.assert_array_equal(
            classifier.predict_proba(frame.iloc[:size, ::-1]), expected[:size]
        )
    assert not compilations
    with pytest.raises(InputError, match="'z'"):
        classifier.predict(frame.drop(columns="z"))


def test_weights_decide_between_judges_who_disagree(world, either):
    X, _, rows, c = world()
    contrary = np.arange(400) % 2 == 0
    classifier = either(prior=0.4).fit(
        rows, np.where(contrary, -c, c), X, sample_weight=np.where(contrary, 0.01, 1)
    )
    assert agreement_with_bayes(classifier, world) > 0.9


def test_pure_noise_gets_no_figures(world, either):
    X, _, rows, _ = world()
    with pytest.warns(ConfDiffWarning, match="Nothing was learned"):
        classifier = either().fit(rows, np.random.default_rng(1).uniform(-1, 1, 400), X)
    assert classifier.summary_["accuracy"] is None
    assert classifier.prior_interval_ == (0, 1)


@allowing("no signal")
def test_memorising_recurring_items_earns_no_credit(either):
    rng = np.random.default_rng(0)
    X, posterior, rows = (
        rng.normal(size=(40, 60)),
        rng.integers(2, size=40),
        rng.integers(40, size=(400, 2)),
    )
    c = np.diff(posterior[rows])[:, 0]
    assert not either(prior=0.5).fit(X[rows], c).summary_["learned"]
    copies, own_rows = pd.DataFrame(X[rows.ravel()]), np.arange(800).reshape(-1, 2)
    assert not either(prior=0.5).fit(own_rows, c, copies).summary_["learned"]


@allowing("small differences")
def test_an_open_level_is_admitted_and_anchors_settle_it(world, either):
    X, posterior, rows, c = world(slope=0.5, bias=1.0)
    with pytest.warns(ConfDiffWarning, match="where yes begins"):
        alone = either().fit(rows, c, X)
    labels = np.random.default_rng(2).random(400) < posterior
    anchored = either().fit(rows, c, X, anchors=(X, labels))
    assert np.ptp(anchored.prior_interval_) < np.ptp(alone.prior_interval_) / 2
    assert np.abs(anchored.predict_proba(X)[:, 1] - posterior).mean() < 0.06


@allowing("wide prior")
def test_rare_positives_are_not_mistaken_for_common_ones(world, either):
    X, posterior, rows, c = world(bias=-8.0)
    noisy = np.clip(c + np.random.default_rng(3).normal(0, 0.2, 400), -1, 1)
    assert either().fit(rows, noisy, X).prior_ == pytest.approx(posterior.mean(), abs=0.06)


def test_a_contradicted_prior_draws_a_warning(world, either):
    X, _, rows, c = world(slope=8)
    with pytest.warns(ConfDiffWarning, match=r"pairs contradict\D*0\.9\b"):
        assert either(prior=0.9).fit(rows, c, X).prior_ == 0.9


def test_cautious_judges_are_noticed_and_can_be_rescaled(world, either):
    X, posterior, rows, c = world(slope=8)
    with pytest.warns(ConfDiffWarning, match="rescale"):
        as_judged = either(prior=0.45).fit(rows, c / 3, X)
    rescaled = either(prior=0.45, rescale=True).fit(rows, c / 3, X)
    before, after = (
        np.abs(each.predict_proba(X)[:, 1] - posterior).mean() for each in (as_judged, rescaled)
    )
    assert after < before / 3


def test_sorted_pairs_are_swapped_for_the_paper_s_risks(world):
    X, _, rows, c = world()
    rows = np.where(c[:, None] < 0, rows[:, ::-1], rows)
    with pytest.warns(ConfDiffWarning, match="swapped at random"):
        classifier = linear(method="confdiff-abs", prior=0.4).fit(rows, np.abs(c), X)
    assert agreement_with_bayes(classifier, world) > 0.9


@allowing("signs only")
def test_picks_go_to_bradley_terry_whatever_method_was_named(world):
    X, posterior, rows, c = world()
    with pytest.warns(ConfDiffWarning, match="signs, not amounts"):
        classifier = linear(method="confdiff-abs", prior=np.mean(posterior > 0.5)).fit(
            rows, np.sign(c), X
        )
    assert classifier.summary_["method"] == "bradley-terry"
    assert agreement_with_bayes(classifier, world) > 0.9
    assert classifier.summary_["accuracy"] is None
    assert classifier.summary_["agreement"]["low"] > 0.9


@allowing("leak", "context", "no cut")
def test_pairs_within_users_give_a_ranking_until_anchors_give_levels(either):
    rng = np.random.default_rng(0)
    user, x = np.repeat([0, 1], 200), rng.normal(size=400)
    posterior = expit(x + np.where(user, 1.5, -1.5))
    frame = pd.DataFrame({"x": x, "shopper": np.where(user, "ann", "bob")})
    rows = rng.integers(200, size=(400, 2)) + 200 * rng.integers(2, size=(400, 1))
    c = np.diff(posterior[rows])[:, 0]
    with pytest.warns(ConfDiffWarning, match="same 'shopper'"):
        summary = either().fit(rows, c, frame).summary_
    assert summary["accuracy"] is None
    assert summary["agreement"]["value"] > 0.95

    some = rng.choice(400, 100, replace=False)
    anchored = either().fit(rows, c, frame, anchors=(some, rng.random(100) < posterior[some]))
    assert anchored.summary_["accuracy"]["low"] > 0.6
    assert np.mean(anchored.predict(frame) == (posterior > 0.5)) > 0.9


class Pooled(nn.Module):
    @nn.compact
    def __call__(self, x, *, train, mask):
        return nn.Dense(1)(x.mean((1, 2)))[:, 0]


def test_images_with_the_user_s_own_module_are_saved_and_loaded(tmp_path):
    rng = np.random.default_rng(0)
    bright = rng.integers(2, size=200)
    images = (rng.integers(100, size=(200, 4, 4, 3)) + 100 * bright[:, None, None, None]).astype(
        np.uint8
    )
    classifier = linear(model=Pooled(), prior=0.5).fit(
        images.reshape(100, 2, 4, 4, 3), bright[1::2] - bright[::2]
    )
    np.testing.assert_array_equal(classifier.predict(images), bright)
    classifier.save(tmp_path)
    with pytest.raises(InputError, match="own module"):
        ConfDiffClassifier.load(tmp_path)
    loaded = ConfDiffClassifier.load(tmp_path, model=Pooled())
    np.testing.assert_array_equal(loaded.predict_proba(images), classifier.predict_proba(images))


@allowing("few pairs", "no signal", "still improving")
def test_grid_search_and_cross_validation_work(world):
    X, _, rows, c = world(pairs=200, items=200)
    search = GridSearchCV(
        linear(prior=0.4), {"learning_rate": [1e-6, 0.1]}, cv=ItemKFold(2), refit=False
    )
    assert search.fit(rows, c, items=ItemTable(X)).best_params_ == {"learning_rate": 0.1}
    assert (
        cross_val_score(linear(prior=0.4), X[rows], c, cv=ItemKFold(2)).min() > -np.mean(c**2) / 4
    )
    with pytest.raises(InputError, match="ItemTable"):  # As many items as pairs: they get sliced.
        GridSearchCV(linear(), {}, cv=2, error_score="raise").fit(rows, c, items=X)
    assert clone(linear(model=Pooled())).get_params() == linear(model=Pooled()).get_params()


@pytest.mark.parametrize("items", [30, 5000])
def test_no_test_item_is_in_a_training_pair(world, items):
    X, _, rows, _ = world(items)
    for pairs in (rows, X[rows]):
        splits = list(ItemKFold(3).split(pairs))
        assert len(splits) == 3
        for train, test in splits:
            assert not set(rows[train].ravel()) & set(rows[test].ravel())
            assert items == 30 or len(train) + len(test) == 400


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: {"c": a["c"] * 3}, "from -1 to 1"),
        (lambda a: {"c": a["c"][1:]}, r"shape \(400,\)"),
        (lambda a: {"c": np.where(np.arange(400) == 5, np.nan, 0)}, "position 5"),
        (lambda a: {"items": None}, r"\(400, 2\).*items="),
        (lambda a: {"pairs": a["pairs"] - 1}, "no row -1"),
        (lambda a: {"pairs": a["pairs"] * 1.0}, "integers"),
        (lambda a: {"pairs": a["pairs"][:5], "c": a["c"][:5]}, "at least 10"),
        (lambda a: {"sample_weight": -np.ones(400)}, "0 or more"),
        (lambda a: {"judges": ["ann"]}, r"judges.*\(400,\)"),
        (lambda a: {"at_random": np.full(400, 0.5)}, "True or False"),
        (lambda a: {"anchors": ([1, 2], [0, 2])}, "0 and 1"),
    ],
)
def test_bad_arguments_are_named(world, change, message):
    X, _, rows, c = world(items=50)
    arguments = {"pairs": rows, "c": c, "items": X}
    with pytest.raises(InputError, match=message):
        linear().fit(**arguments | change(arguments))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": 30}, "between 0 and 1"),
        ({"answers": "votes"}, "'picks', 'amounts' or None"),
        ({"model": "gp"}, "epochs.*'gp'"),
        ({"model": "forest"}, "Unknown model 'forest'.*gp, trees"),
        ({"method": "bradley-terry", "answers": "amounts"}, "cannot be amounts"),
        ({"epochs": 0}, "positive whole number"),
        ({"method": "confdiff-abs"}, "needs the prior"),
        ({"method": "pcomp-abs", "prior": 0.5}, "pcomp-abs.*differences"),
    ],
)
def test_bad_parameters_are_named(world, options, message):
    X, _, rows, c = world()
    classifier = linear(**options)
    with pytest.raises(InputError, match=message):
        classifier.fit(rows, c, X)
    with pytest.raises(NotFittedError):
        classifier.predict(X)
