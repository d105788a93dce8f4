"""A SIGTERM during training keeps the work done, and stops without waiting for long."""

import signal

import chex
import pytest

from confdiff_jax import models
from confdiff_jax._support import stopping
from confdiff_jax.training import loop
from confdiff_jax.training.layout import Hardware
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.recipe import Recipe


@pytest.mark.parametrize(
    ("memory", "seconds_between_checkpoints", "signal_after", "stop_after"),
    [(None, 20, 2, 2), (1, 20, 4 / 3, 2), (1, 0, 4 / 3, 4 / 3)],
    ids=["between epochs", "in an epoch after an unsaved one", "in an epoch after a saved one"],
)
def test_it_stops_at_a_checkpoint_and_resumes_to_the_same_model(
    items,
    lane,
    tmp_path,
    monkeypatch,
    memory,
    seconds_between_checkpoints,
    signal_after,
    stop_after,
):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", seconds_between_checkpoints)
    monkeypatch.setattr("confdiff_jax.training.layout._BYTES_PER_STREAMED_CALL", 1)
    task = (
        models.Linear(),
        find_method("confdiff-abs"),
        Recipe(batch_size=7),
        items,
        [lane(epochs=4)],
    )
    hardware, saving, reached = Hardware(memory=memory), loop.Saving(tmp_path), []

    def signal_once(epochs, clock):
        reached.append(epochs)
        if epochs == pytest.approx(signal_after):
            signal.raise_signal(signal.SIGTERM)

    with stopping.on_sigterm(), pytest.raises(SystemExit) as stop:
        loop.train(*task, hardware=hardware, saving=saving, on_progress=signal_once)
    assert stop.value.code == 143
    assert reached[-1] == pytest.approx(stop_after)
    assert max(path.name for path in tmp_path.iterdir()) == f"epoch-{int(stop_after):06d}"
    resumed, whole = (loop.train(*task, hardware=hardware, saving=each) for each in (saving, None))
    chex.assert_trees_all_equal(resumed.kept, whole.kept)
