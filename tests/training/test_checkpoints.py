import json

import chex
import pytest

from confdiff_jax import InputError, models
from confdiff_jax.training import loop
from confdiff_jax.training.layout import Hardware
from confdiff_jax.training.loop import Saving, train
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.recipe import Recipe

TEACHER = find_method("pcomp-teacher")


@pytest.fixture
def fit(items, lane, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    lanes = [lane(seed, epochs=4, options=TEACHER.options) for seed in range(2)]

    def fit(*, save=True, width=5, hardware=Hardware(devices=1), **options):  # noqa: B008
        saving = Saving(tmp_path) if save else None
        model = models.MLP(widths=(width,))
        return train(
            model,
            TEACHER,
            Recipe(batch_size=10),
            items,
            lanes,
            hardware=hardware,
            saving=saving,
            **options,
        )

    return fit


def assert_identical(first, second):
    chex.assert_trees_all_equal((first.kept, first.history), (second.kept, second.history))


def test_a_resumed_run_with_its_teacher_is_identical(fit, capsys):
    fit(stop_after=2)
    assert_identical(fit(title="t"), fit(save=False))
    assert "resuming after epoch 2" in capsys.readouterr().err


def test_a_run_resumes_on_another_device_count(fit):
    fit(stop_after=2)
    resumed = fit(hardware=Hardware(devices=4, split="batch"))
    chex.assert_trees_all_close(resumed.kept, fit(save=False).kept, atol=1e-4)


def test_the_older_checkpoint_stands_in_for_a_damaged_one(fit, tmp_path, capsys):
    fit(stop_after=3)
    assert [path.name for path in sorted(tmp_path.iterdir())] == ["epoch-000002", "epoch-000003"]
    for path in (tmp_path / "epoch-000003" / "arrays").rglob("d/*"):
        path.write_bytes(path.read_bytes()[:-20])
    assert_identical(fit(), fit(save=False))
    assert "epoch-000003 cannot be used" in capsys.readouterr().err


def test_weights_of_another_shape_are_refused(fit):
    fit(stop_after=1)
    with pytest.raises(InputError, match="No checkpoint"):
        fit(width=6)


def test_a_newer_format_is_refused_and_left_alone(fit, tmp_path):
    fit(stop_after=1)
    record = tmp_path / "epoch-000001" / "checkpoint.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "version": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        fit()
    assert record.exists()
