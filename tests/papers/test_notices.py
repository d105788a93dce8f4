"""What a run tells its user beside the result."""

import itertools

import pytest

from confdiff_jax import Config, InputError, run
from confdiff_jax.papers import presets
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.training import machine
from confdiff_jax.training.recipe import epoch_order

SHORT = {"model": "linear", "epochs": 2, "labeller_epochs": 1}


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("seeds", "3 of 4 CPU devices train whole seeds, up to 2 each."),
        ("batch", "4 of 4 CPU devices share each batch."),
    ],
)
def test_the_layout_is_told_once(capsys, split, expected):
    run(Config(**SHORT, devices=4, split=split))
    assert capsys.readouterr().err.count(expected) == 1


def test_the_time_left_follows_the_measured_speed_and_not_the_assumed(capsys, monkeypatch):
    # An accelerator on which every epoch takes a minute, whatever its count of operations.
    monkeypatch.setattr(machine, "is_cpu", lambda: False)
    epochs_begun = itertools.count()
    monkeypatch.setattr("confdiff_jax.training.loop.time.perf_counter", lambda: now[0])
    now = [0.0]

    def order_after_a_minute(*arguments):
        now[0] = 60.0 * next(epochs_begun)
        return epoch_order(*arguments)

    monkeypatch.setattr("confdiff_jax.training.loop.epoch_order", order_after_a_minute)
    run(Config(model="linear", method="oracle-hard", epochs=32, seeds=1, test_items=2))
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "first steps" in line)
    assert line.endswith("needs about 30 min more.")


@pytest.mark.parametrize(
    ("fields", "flag"),
    [
        ({"shift": 2}, "--shift"),
        ({"flip": True}, "--flip"),
        ({"no_prior": True, "prior_factor": 0.5}, "--prior-factor"),
    ],
)
def test_a_flag_that_would_have_no_effect_is_refused(fields, flag):
    Experiment.prepare(Config(preset="fast", input_noise=0.1))
    with pytest.raises(InputError, match=flag):
        Experiment.prepare(Config(preset="fast", **fields))


def test_noise_for_table_rows_is_refused_on_images():
    presets.check_augmentation(Config(shift=2, flip=True), (28, 28, 1))
    with pytest.raises(InputError, match="--input-noise"):
        presets.check_augmentation(Config(input_noise=0.1), (28, 28, 1))
