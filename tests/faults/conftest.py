import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from confdiff_jax.training import loop


@pytest.fixture
def lines(tmp_path, monkeypatch):
    """Short commands that write to `out`, with their input files in place."""
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    x = np.random.default_rng(0).normal(size=(200, 2))
    pairs = pd.DataFrame({"x_a": x[:, 0], "x_b": x[:, 1], "diff": np.diff(expit(4 * x))[:, 0]})
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    pd.DataFrame({"x": np.linspace(-2, 2, 20_000)}).to_csv(tmp_path / "items.csv", index=False)
    return {
        "run": "run --model linear --epochs 3 --labeller-epochs 1 --seeds 1 --out out",
        "fit": "fit pairs.csv --model linear --prior 0.5 --epochs 2 --out out",
        "sweep": "reproduce convergence --method oracle-hard --seeds 1 --epochs 2 --shard 1/2 "
        "--out out",
    }


@pytest.fixture
def process(warm_python, tmp_path):
    """Starts a command in a process of its own, after a few lines of Python."""

    def start(line, before="", launcher=(), **pipes):
        script = (
            "from confdiff_jax.training import loop; loop.SECONDS_BETWEEN_CHECKPOINTS = 0\n"
            f"{before}\nfrom confdiff_jax.cli import main; main()"
        )
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, **pipes}
        python = [*launcher, sys.executable, "-c"] if launcher else warm_python
        words = [*python, script, *shlex.split(line)]
        return subprocess.Popen(words, cwd=tmp_path, text=True, **pipes)

    return start
