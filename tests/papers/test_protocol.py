import numpy as np
import pytest

from confdiff_jax import Config, InputError, Method, models
from confdiff_jax.papers import datasets, identity, labeller, presets
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.papers.reproduce.store import resolved, settings_of
from confdiff_jax.papers.task import draw_task, examples_of


def chosen(names, **fields):
    settings = settings_of(Config(**fields))
    return [settings[name] for name in names.split()]


def test_the_presets_follow_the_text_and_the_code():
    names = "model method pairs batch_size lr weight_decay epochs positive_classes"
    animals = [2, 3, 4, 5, 6, 7]
    assert chosen(names, dataset="cifar10") == [
        "resnet34",
        "confdiff-abs",
        10_000,
        128,
        5e-4,
        1e-5,
        200,
        animals,
    ]
    assert chosen("model", dataset="cifar10", preset="release") == ["resnet32"]
    assert chosen("model method", dataset="cifar10", preset="fast") == ["convnet", "confdiff-match"]
    assert chosen("model positive_classes", dataset="pendigits") == ["mlp", [0, 2, 4, 6, 8]]
    assert chosen("model positive_classes", dataset="pendigits", preset="release") == [
        "mlp-release",
        [1, 3, 5, 7, 9],
    ]


def test_a_flag_wins_over_its_preset_even_if_it_is_zero():
    flags = {"weight_decay": 0, "held_out": 0, "epochs": 3, "method": "confdiff-relu"}
    assert chosen(" ".join(flags), preset="fast", **flags) == list(flags.values())


@pytest.mark.parametrize("alike", [("mnist", "fashion", "kmnist"), ("letter", "usps", "cnae9")])
def test_the_fast_recipe_does_not_depend_on_the_data_set(alike):
    names = "epochs batch_size lr weight_decay averaging shift flip input_noise held_out"
    recipes = [chosen(names, dataset=name, preset="fast", pairs=900) for name in alike]
    assert recipes[0] == recipes[1] == recipes[2]


@pytest.mark.parametrize("name", datasets.NAMES)
def test_the_protocol_knows_each_data_set_s_shape_and_size(name, data_dir):
    dataset, protocol = datasets.load(name, data_dir=data_dir), presets.protocol_of(name)
    assert (protocol.item_shape, protocol.classes) == (
        dataset.items.shape[1:],
        len(dataset.class_names),
    )
    assert sum(protocol.split) == len(dataset.items)
    training_rows = dataset.train_size or 0.8 * len(dataset.items)
    assert protocol.split[0] == pytest.approx(training_rows, abs=1)


def test_a_seed_gives_methods_the_same_items_and_keeps_them_from_the_test_set():
    names = ("confdiff-abs", "confdiff-match", "bradley-terry", "oracle-hard")
    tasks = [Experiment.prepare(Config(method=name, prior=0.3, seeds=2)).tasks for name in names]
    first, second = tasks[0]
    assert all(np.array_equal(own[0].drawn.ravel(), first.drawn.ravel()) for own in tasks)
    assert np.array_equal(
        Experiment.prepare(Config(prior=0.3, seed=1, seeds=1)).tasks[0].drawn, second.drawn
    )
    assert set(first.pool) != set(second.pool)
    test = first.test.take(first.test.mask)
    assert not set(test.rows.ravel()) & set(first.pool)
    assert first.positive[first.drawn].sum() == 240
    assert test.target.mean() == pytest.approx(0.3, abs=0.005)


def test_only_release_cuts_an_official_test_set_in_class_order():
    classes = np.tile(np.arange(10), 100)
    dataset = datasets.Dataset(
        "mnist", np.zeros((1000, 2, 2, 1), np.uint8), classes, tuple("0123456789"), 500
    )
    found = {}
    for preset in ("paper", "release"):
        config = presets.resolve(
            Config(dataset="mnist", prior=0.2, pairs=9, preset=preset), (2, 2, 1), 10
        )
        test = draw_task(config, dataset, "confdiff", 0).test
        found[preset] = set(classes[test.rows[test.mask & (test.target > 0), 0]])
    assert found == {"paper": {0, 2, 4, 6, 8}, "release": {0, 2}}


def test_c_is_the_second_confidence_minus_the_first_as_the_judges_give_it():
    def examples(**fields):
        experiment = Experiment.prepare(Config(seeds=1, **fields))
        task = experiment.tasks[0]
        confidence = task.drawn / 2000
        return examples_of(experiment.config, task, experiment.method, confidence, experiment.items)

    exact, nothing = examples()
    assert nothing is None
    np.testing.assert_allclose(exact.target, np.diff(exact.rows)[:, 0] / 2000, atol=1e-6)
    np.testing.assert_allclose(examples(shrink=0.5)[0].target, exact.target / 2)
    np.testing.assert_array_equal(examples(pair_share=0.25)[0].rows, exact.rows[:100])
    np.testing.assert_array_equal(examples(sort_pairs=True)[0].rows, np.sort(exact.rows))
    np.testing.assert_array_equal(examples(method="bradley-terry")[0].target, np.sign(exact.target))
    train, held_out = examples(held_out=0.1)
    assert (train.size, held_out.size) == (360, 40)
    assert not set(train.rows.ravel()) & set(held_out.rows.ravel())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"prior": 1}, "--prior must be between 0 and 1"),
        ({"prior": float("nan")}, "--prior"),
        ({"seeds": 2.5}, "--seeds must be a whole number"),
        ({"preset": "quick"}, "paper, release, fast"),
        ({"loss": "zero-one"}, "--loss"),
        ({"prior": 0.9, "prior_factor": 1.2}, "below 1"),
        ({"pairs": 800}, r"At most 7\d\d pairs"),
        ({"method": "confdiff"}, "Unknown method"),
        ({"method": "no_such_module:x"}, "Cannot import"),
        ({"model": "resnet"}, "Unknown model"),
        ({"model": "convnet"}, "needs images"),
        ({"no_prior": True}, "needs the prior"),
        ({"options": {"alpha": 0.2}}, "no option 'alpha'"),
        ({"positive_classes": [3, 10]}, "0 to 9"),
        ({"method": "pcomp-abs", "additive_noise": 0.1}, "uses none"),
        ({"method": "confdiff-match", "loss": "hinge"}, "takes no --loss"),
        ({"method": "pconf", "options": {"floor": float("nan")}}, "finite"),
        ({"rescale": True}, "held-out"),
    ],
)
def test_bad_settings_are_named(fields, message):
    with pytest.raises(InputError, match=message):
        Experiment.prepare(Config(**fields))


def test_a_new_version_of_a_model_retires_its_results_and_labellers(monkeypatch):
    def keys(preset):
        config = resolved(Config(preset=preset))
        return {identity.digest(identity.settings(config)), labeller.name_of(config)}

    release, paper = keys("release"), keys("paper")
    monkeypatch.setitem(identity._MODEL_VERSIONS, models.ReleaseMLP, 99)
    assert not keys("release") & release
    assert keys("paper") == paper


def test_a_key_follows_the_numbers_and_not_the_hardware():
    def key(**fields):
        return identity.digest(settings_of(Config(**fields)))

    assert key() == key(devices=3, out="x", quiet=True, epochs=200, method="confdiff-abs")
    assert len({key(), key(seed=1), key(lr=0.01), key(shrink=0.9), key(labeller_epochs=3)}) == 5

    def scaled(factor):
        return Method("mine", lambda scores, batch, context: factor * scores[0].mean())

    assert key(method=scaled(1)) == key(method=scaled(1)) != key(method=scaled(2))
