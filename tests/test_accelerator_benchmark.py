"""`benchmarks/accelerator.py`, cut down. A second CPU device stands in for the accelerator."""

import importlib
from pathlib import Path

import jax
import pytest

from confdiff_jax import models


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module, devices = importlib.import_module("accelerator"), jax.devices()
    monkeypatch.setattr(jax, "devices", lambda backend=None: devices if backend else devices[1:])
    monkeypatch.setattr(module, "CHECKED_MODELS", {"MLP": models.MLP(widths=(4,))})
    return module


def test_it_checks_and_times_both_precisions(benchmark, monkeypatch, capsys):
    tiny = benchmark.Shape("mlp", (4,), 8, 4, 4, 2, 1)
    monkeypatch.setattr(benchmark, "TIMED_ON_A_CPU", {"tiny": tiny})
    assert benchmark.main() == 0
    lines = capsys.readouterr().out.splitlines()
    assert sum(line.endswith(" ok") for line in lines) == 16
    assert [line.split()[1] for line in lines if " ms" in line] == ["float32", "bfloat16"]


@pytest.mark.parametrize("factor", [1.05, float("nan")])
def test_a_device_with_wrong_gradients_fails(benchmark, monkeypatch, capsys, factor):
    sound, one_risk = benchmark.computed_on, {"pconf": benchmark.risks()["pconf"]}

    def faulty(device, *arguments):
        value, gradient, *rest = sound(device, *arguments)
        return value, jax.tree.map(lambda g: g * factor if device.id else g, gradient), *rest

    monkeypatch.setattr(benchmark, "computed_on", faulty)
    monkeypatch.setattr(benchmark, "risks", lambda: one_risk)
    monkeypatch.setattr(benchmark, "LAST_START_SECONDS", 0)
    assert benchmark.main() == 1
    printed = capsys.readouterr().out
    assert (printed.count("  FAILED"), printed.count("out of time")) == (2, 4)
