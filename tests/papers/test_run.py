import csv
import dataclasses
import json
import shutil

import filelock
import numpy as np
import pytest

from confdiff_jax import Config, InputError, Method, Result, register_method, risk, run
from confdiff_jax.papers import tuning
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.papers.workspace import Workspace
from confdiff_jax.training import methods

SMALL = Config(model="linear", epochs=12, seeds=2, lr=0.03, quiet=True)


def small(**fields):
    return dataclasses.replace(SMALL, **fields)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return out, run(small(out=out))


def test_the_folder_holds_the_config_the_epochs_the_result_and_the_curves(finished):
    out, result = finished
    config = json.loads((out / "config.json").read_text())
    assert config["config"]["pairs"] == 400
    assert config["environments"][0]["devices"]["platform"] == "cpu"
    assert "jax" in config["environments"][0]["versions"]
    assert Result.load(out / "result.json") == result
    assert (out / "learning_curves.png").read_bytes().startswith(b"\x89PNG")

    rows = list(csv.DictReader((out / "epochs.csv").read_text().splitlines()))
    assert {"risk", "term_a", "term_b", "term_c", "term_d"} < rows[0].keys()
    last_ten = [[float(r["test_accuracy"]) for r in rows if r["seed"] == seed][2:] for seed in "01"]
    assert result.accuracy.per_seed == pytest.approx(np.mean(last_ten, axis=1))
    assert result.accuracy.std == pytest.approx(np.std(result.accuracy.per_seed, ddof=1))
    assert result.accuracy.mean > 0.7  # Chance is 0.5.


def test_a_finished_run_is_returned_as_it_is_on_any_devices(finished):
    out, result = finished
    again = run(small(out=out, devices=1))
    assert again == result
    np.testing.assert_array_equal(again.history["risk"], result.history["risk"])


def test_another_config_or_process_is_refused_and_changes_nothing(finished):
    out, _ = finished
    before = {path: path.read_bytes() for path in out.glob("*.*") if path.name != ".lock"}
    with pytest.raises(InputError, match=r"lr is 0\.03 there and 0\.5 here"):
        run(small(out=out, lr=0.5))
    with filelock.FileLock(out / ".lock"), pytest.raises(InputError, match="Another process"):
        run(small(out=out))
    assert before == {path: path.read_bytes() for path in before}


def test_somebody_else_s_files_are_not_overwritten(tmp_path):
    (tmp_path / "result.json").write_text("mine")
    with pytest.raises(InputError, match="not from a run of ours"):
        run(small(out=tmp_path))
    assert (tmp_path / "result.json").read_text() == "mine"


def test_a_damaged_result_is_made_again_from_the_checkpoint(tmp_path):
    result = run(small(out=tmp_path))
    (tmp_path / "result.json").write_text("{")
    again = run(small(out=tmp_path))
    assert (again.accuracy, again.seconds.train) == (result.accuracy, result.seconds.train)


@pytest.mark.parametrize(
    ("heading", "cell", "last_line", "has_result"),
    [(",note", ",fine", "", True), ("", "", "mean,,0.5\n", True), (",mine", ",1", "", False)],
)
def test_edited_epochs_are_not_replaced(finished, tmp_path, heading, cell, last_line, has_result):
    out = shutil.copytree(finished[0], tmp_path / "run")
    header, *rows = (out / "epochs.csv").read_text().splitlines()
    edited = "\n".join([header + heading, *(row + cell for row in rows), last_line])
    (out / "epochs.csv").write_text(edited)
    if not has_result:
        (out / "result.json").unlink()
    with pytest.raises(InputError, match=r"epochs\.csv"):
        run(small(out=out))
    assert (out / "epochs.csv").read_text() == edited
    (out / "epochs.csv").rename(out / "mine.csv")
    assert run(small(out=out)).accuracy == finished[1].accuracy


def test_training_compiles_once_and_other_priors_and_rates_reuse_it(compilations):
    fields = {"method": "oracle-hard", "batch_size": 77}
    run(small(**fields))
    assert len(compilations) == 2  # The first state, and the epoch.
    result = run(small(**fields, prior=0.3, lr=0.01, weight_decay=0.1, epochs=3, seed=4))
    assert len(compilations) == 2
    assert result.seconds.compile == 0


@pytest.mark.parametrize("name", [method.name for method in methods._BUILT_IN])
def test_every_method_learns(name):
    result = run(small(method=name, prior=0.4, lr=0.01, batch_size=32, labeller_epochs=40))
    assert result.accuracy.mean > 0.68  # Always saying no gives 0.6.


def test_a_wrong_prior_reaches_the_risk_and_draws_a_warning():
    fields = {"preset": "fast", "prior": 0.3, "labeller_epochs": 150, "held_out": 0.3, "epochs": 40}
    right, wrong = run(small(**fields)), run(small(**fields, prior_factor=2.5))
    assert not any("contradict" in text for text in right.warnings)
    assert any("contradict the prior of 0.75" in text for text in wrong.warnings)
    assert wrong.accuracy.mean < right.accuracy.mean


def test_without_a_prior_anchors_narrow_its_interval():
    fields = {
        "preset": "fast",
        "prior": 0.3,
        "no_prior": True,
        "labeller_epochs": 150,
        "held_out": 0.3,
    }
    alone, anchored = (run(small(**fields, anchors=count)).diagnostics for count in (0, 200))
    for figures in (alone, anchored):
        assert all(low < 0.3 < high for low, high in figures["prior_interval"])
    assert np.diff(anchored["prior_interval"]).sum() < np.diff(alone["prior_interval"]).sum()
    assert anchored["prior_estimate"] == pytest.approx([0.3, 0.3], abs=0.05)


def test_rescaling_finds_how_far_c_was_shrunk():
    fields = {
        "preset": "fast",
        "labeller_epochs": 150,
        "held_out": 0.3,
        "rescale": True,
        "epochs": 40,
    }
    assert run(small(**fields, shrink=0.5)).diagnostics["shrinkage"] == pytest.approx(
        [0.5, 0.5], abs=0.1
    )


def test_tuning_searches_what_is_left_open_and_avoids_a_useless_rate(tmp_path):
    config = small(
        method="pcomp-unbiased", tune=True, lr=None, weight_decay=0.01, seeds=1, out=tmp_path
    )
    result = run(config)
    (tuned,) = result.diagnostics["tuned"]
    assert tuned["lr"] >= 1e-3
    assert tuned["weight_decay"] == 0.01
    assert result.accuracy.mean > 0.7
    assert len(json.loads((tmp_path / "checkpoints" / "tuning-0-0.json").read_text())["value"]) == 5


def test_the_teacher_s_grid_is_the_appendix_s():
    experiment = Experiment.prepare(Config(method="pcomp-teacher", tune=True))
    points = tuning.grid(experiment.config, experiment.method)
    assert len(points) == 5 * 5 * 7
    assert points[0] == {"lr": 1e-5, "weight_decay": 1e-5, "consistency": 1e-3}
    assert points[-1] == {"lr": 1e-1, "weight_decay": 1e-1, "consistency": 1e3}


def test_a_registered_method_runs_by_name_on_the_same_pairs_and_weights(finished):
    def again(scores, batch, context):
        return risk.confdiff_abs(*scores, batch.target, context.prior, where=batch.mask)

    register_method(Method("abs-again", again))
    assert run(small(method="abs-again")).accuracy.per_seed == pytest.approx(
        finished[1].accuracy.per_seed
    )
    with pytest.raises(InputError, match="built-in"):
        register_method(Method("confdiff-abs", again))


def test_a_run_of_hours_says_so_before_it_trains(monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Experiment, "carry_out", interrupt)
    for epochs, expected in ((10**9, True), (200, False)):
        with pytest.raises(KeyboardInterrupt):
            run(Config(epochs=epochs))
        assert ("--preset fast" in capsys.readouterr().err) == expected


@pytest.mark.parametrize("positive_classes", [(0,), (1,)])
def test_simulated_gaussians_give_the_exact_posterior_at_any_prior(positive_classes):
    settings = {"model": "linear", "seeds": 1, "epochs": 30, "lr": 0.05, "schedule": "cosine"}
    task = {"dataset": "gaussians", "prior": 0.2, "positive_classes": positive_classes}
    # The oracle learns from the labels alone, so it checks the posterior independently.
    oracle = run(Config(**task, **settings, method="oracle-hard", quiet=True))
    assert 0 < oracle.diagnostics["excess_risk"][0] < 0.005
    untrained = run(Config(**task, **{**settings, "lr": 1e-9}, quiet=True))
    assert untrained.diagnostics["excess_risk"][0] > 0.2
    assert untrained.diagnostics["labeller_mean_confidence"][0] == pytest.approx(0.2, abs=0.015)


def test_without_a_prior_the_last_stage_has_the_estimate_and_a_released_folder_resumes(
    tmp_path, monkeypatch
):
    priors, train = [], Workspace.train

    def recording(self, method, recipe, lanes, title, **options):
        priors.append([lane.prior for lane in lanes])
        return train(self, method, recipe, lanes, title, **options)

    monkeypatch.setattr(Workspace, "train", recording)
    config = small(method="confdiff-match", no_prior=True, held_out=0.3, out=tmp_path)
    result = run(config)
    assert set(priors[1]) == {None}
    assert priors[-1] == result.diagnostics["prior_estimate"]

    stored = json.loads((tmp_path / "config.json").read_text())
    assert stored["config"].pop("procedure_version") == 2
    (tmp_path / "config.json").write_text(json.dumps(stored))
    (tmp_path / "result.json").unlink()
    assert run(config).accuracy == result.accuracy
