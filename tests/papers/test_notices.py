"""What a run tells its user beside the result."""

import itertools

import pytest

from confdiff_jax import Config, run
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


def test_augmentation_that_cannot_apply_is_not_silent(capsys):
    Experiment.prepare(Config(preset="fast"))
    assert not capsys.readouterr().err
    Experiment.prepare(Config(shift=2, flip=True, input_noise=0.1))
    flags = [line.split()[1] for line in capsys.readouterr().err.splitlines()]
    assert flags == ["--shift", "--flip"]
    (warning,) = presets.unused_augmentation(Config(shift=2, input_noise=0.1), (28, 28, 1))
    assert warning.startswith("--input-noise has no effect")
