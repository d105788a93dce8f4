"""The experiment as a research tool. Run nothing beside the parts that are timed.

pendigits  the benchmark, beside the same rows as a CSV file
watching   what `on_epoch` and `--tensorboard` add to a run
epoch      the MLP's epoch, to run under `beside.py`
size       what an install adds to an environment with JAX; it needs uv, and takes other checkouts
"""

import argparse
import functools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timed_epochs import SEEDS, SHAPES, jax_epoch, random_data, seconds_of

from confdiff_jax import Config, run
from confdiff_jax.cli.runtime import keep_freed_memory, start_jax
from confdiff_jax.papers import datasets

ROUNDS = 9


def pendigits(folder: Path) -> None:
    data, file = datasets.load("pendigits"), folder / "pen.csv"
    pd.DataFrame(data.items).add_prefix("x").assign(label=data.classes).to_csv(file, index=False)
    benchmark = run(Config(dataset="pendigits", quiet=True)).accuracy
    print(f"--dataset pendigits: {benchmark.mean:.4f} ± {benchmark.std:.4f}")
    for pairs in (None, 2500):
        result = run(
            Config(dataset=file, positive_classes=range(0, 10, 2), pairs=pairs, quiet=True)
        )
        error = np.hypot(result.accuracy.std, benchmark.std) / SEEDS**0.5
        print(
            f"As a file, with {result.config['pairs']:,} pairs: {result.accuracy.mean:.4f} ± "
            f"{result.accuracy.std:.4f}, which is "
            f"{(result.accuracy.mean - benchmark.mean) / error:+.1f} standard errors from it"
        )


def watching(folder: Path) -> None:
    def seconds(dataset: str, epochs: int, on_epoch: Any = None, **fields: Any) -> float:
        fields |= {"epochs": epochs, "labeller_epochs": 1, "out": tempfile.mkdtemp(dir=folder)}
        return run(Config(dataset=dataset, quiet=True, **fields), on_epoch).seconds.total

    for dataset, epochs in (("digits", 200), ("pendigits", 50)):
        timed = functools.partial(seconds, dataset, epochs)
        timed()  # It compiles.
        rounds = np.array(
            [[timed(), timed([].append), timed(tensorboard=True)] for _ in range(ROUNDS)]
        )
        callback, tensorboard = np.median(rounds[:, 1:] / rounds[:, :1], axis=0) - 1
        print(f"{dataset}: on_epoch {callback:+.1%}, --tensorboard {tensorboard:+.1%}")


def epoch(_: Path) -> None:
    for name in ("pendigits", "fashion"):
        one_epoch = jax_epoch(SHAPES[name], random_data(SHAPES[name]), "float32")
        best = min(seconds_of(one_epoch) for _ in range(2 * ROUNDS))
        print(f"{name}: {1e3 * best / SEEDS:.1f} ms for each seed")


def size(folder: Path, *others: Path) -> None:
    def installed(*requirement: object) -> np.ndarray:
        environment = Path(tempfile.mkdtemp(dir=folder))
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
        for words in filter(None, (["jax"], list(map(str, requirement)))):
            subprocess.run([*uv, "pip", "install", "--python", environment, *words], check=True)
        files = [
            path for path in environment.rglob("*") if path.is_file() and not path.is_symlink()
        ]
        packages = sum(path.match("site-packages/*.dist-info/RECORD") for path in files)
        return np.array([sum(path.stat().st_size for path in files) / 1e6, packages])

    only_jax, here = installed(), Path(__file__).resolve().parents[1]
    for words in (["--no-deps", here], [here], *([other] for other in others)):
        megabytes, packages = installed(*words) - only_jax
        print(
            f"pip install {' '.join(map(str, words))}: {megabytes:.0f} MB, {packages:.0f} packages"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pendigits, watching, epoch, size)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("checkouts", nargs="*", type=Path)
    flags = parser.parse_args()
    keep_freed_memory()
    start_jax(lanes=SEEDS)
    with tempfile.TemporaryDirectory() as scratch:
        parts[flags.part](Path(scratch), *flags.checkouts)
