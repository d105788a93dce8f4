"""A network's `fit` that is cut short carries on, and ends as an unbroken one does."""

import dataclasses
import re
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from flax import linen as nn

from confdiff_jax import models
from confdiff_jax._support import files
from confdiff_jax.analysis.fitting.learners import network
from confdiff_jax.analysis.fitting.learners.network import Stage
from confdiff_jax.classifier import saved
from confdiff_jax.pairs import Examples
from confdiff_jax.training import checkpoints, loop
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.recipe import Lane, Recipe
from tests.faults.outcome import outcome

FIT = "fit pairs.csv --model linear --prior 0.5 --epochs 3"


def interrupted_after(count):
    """Stops the command, as Ctrl-C would, once it has saved this many checkpoints."""
    save, left = checkpoints.save, iter(range(count - 1))

    def saving(*arguments):
        save(*arguments)
        if next(left, None) is None:
            raise KeyboardInterrupt

    return mock.patch.object(checkpoints, "save", saving)


def test_the_same_command_resumes_and_no_other_does(confdiff, lines):
    with interrupted_after(1):
        confdiff(f"{FIT} --out out", code=130)
    with interrupted_after(1):
        other = confdiff(f"{FIT} --seed 1 --out out", code=130).stderr
    assert "resuming" not in other
    with interrupted_after(2):
        assert re.search(r"held-out.*resuming\D*1\b", confdiff(f"{FIT} --out out", 130).stderr)

    with mock.patch.object(network, "train", wraps=network.train) as train:
        said = confdiff(f"{FIT} --out out").stderr
        resumed_stages = train.call_count
        assert "resuming" not in confdiff(f"{FIT} --out whole").stderr
    assert train.call_count == 2 * resumed_stages + 1
    assert re.search("held-out.*not repeated", said)
    assert re.search(r"final.*resuming\D*1\b", said)
    assert outcome(Path("out")) == outcome(Path("whole"))
    assert {p.name for p in Path("out").iterdir()} == {p.name for p in Path("whole").iterdir()}
    assert len(list(Path("out").iterdir())) == 3


def test_a_short_fit_keeps_its_stages_without_orbax_and_repeats_a_damaged_one(
    confdiff, lines, monkeypatch
):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 600)
    monkeypatch.setitem(sys.modules, "orbax.checkpoint", None)  # Importing it now fails.
    with mock.patch.object(saved, "write", side_effect=KeyboardInterrupt):
        confdiff(f"{FIT} --out out", code=130)
    damaged, *sound = Path("out").glob("*/*.npz")
    damaged.write_bytes(damaged.read_bytes()[:-30])
    own = [Path("out/notes.txt"), damaged.with_name("notes.txt")]
    for path in own:
        path.touch()
    said = confdiff(f"{FIT} --out out").stderr
    assert (said.count("is trained again"), said.count("not repeated")) == (1, len(sound))
    assert sorted(Path("out").rglob("notes.txt")) == sorted(own)


def test_a_second_fit_into_one_folder_is_refused(confdiff, lines):
    Path("out/fit-checkpoints").mkdir(parents=True)
    with files.locked(Path("out/fit-checkpoints/.lock")):
        assert re.search(r"Another fit.* out\b.*--out", confdiff(f"{FIT} --out out", code=2).stderr)
        assert Path("out/fit-checkpoints/.lock").exists()


CONSTANTS = {"gain": np.ones(2_000, np.float32)}


class Own(nn.Module):
    @nn.compact
    def __call__(self, x, *, train, mask):
        return nn.Dense(1)(x[:, :1] * CONSTANTS["gain"])[:, 0]


@pytest.fixture
def stage():
    examples = Examples.of(np.array([[0, 1], [1, 2]]), np.array([0.5, -0.5]))
    return Stage(
        model=models.MLP(),
        method=find_method("confdiff-match"),
        recipe=Recipe(batch_size=2),
        items=np.zeros((3, 2), np.float32),
        lanes=[Lane(0, examples, 3, 0.1, 0.0, None, {})],
        stop_after=None,
        patience=None,
    )


def test_everything_that_decides_a_stage_changes_its_key(stage):
    lane, other_answers = stage.lanes[0], Examples.of(np.array([[0, 1], [1, 2]]), np.zeros(2))
    changes = [
        {"model": models.MLP(widths=(5,))},
        {"method": find_method("confdiff-abs")},
        {"recipe": Recipe(batch_size=3)},
        {"items": stage.items + 1},
        {"items": stage.items.reshape(2, 3)},
        {"stop_after": 1},
        {"patience": 1},
        {"lanes": [lane._replace(train=other_answers)]},
        {"lanes": [lane._replace(held_out=lane.train)]},
        *({"lanes": [lane._replace(**{name: 7})]} for name in ("seed", "epochs", "prior", "start")),
    ]
    keys = {dataclasses.replace(stage, **change).key() for change in [{}, {}, *changes]}
    assert len(keys) == 1 + len(changes)


def test_a_constant_from_outside_a_user_s_module_changes_the_key(stage, monkeypatch):
    own = dataclasses.replace(stage, model=Own())
    before = own.key()
    assert own.key() == before
    monkeypatch.setitem(CONSTANTS, "gain", np.float32(np.arange(2_000) != 1_000))
    changed = own.key()
    monkeypatch.setitem(CONSTANTS, "gain", np.float32(np.arange(2_000) != 1_001))
    assert len({before, changed, own.key()}) == 3
