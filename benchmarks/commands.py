"""Whole commands, each in a process of its own. Run nothing beside it."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

IMPORTS = "import jax, flax.linen, optax, orbax.checkpoint"
# The call returns once the first epoch is compiled and has been handed to the devices.
UP_TO_THE_FIRST_STEP = """
import os
from confdiff_jax.cli import main
from confdiff_jax.training.drivers import Resident
run_epoch = Resident.run_epoch
Resident.run_epoch = lambda *arguments: (run_epoch(*arguments), os._exit(0))
main()
"""


def timed(*arguments: object) -> tuple[float, bytes]:
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, check=True
    )
    return time.perf_counter() - started, done.stdout


def fashion(out: Path, *flags: str) -> tuple[float, dict[str, Any]]:
    words = ["run", "--dataset=fashion", *flags, "--quiet", "--json", f"--out={out}"]
    seconds, printed = timed("-m", "confdiff_jax", *words)
    result = json.loads(printed)
    print(
        f"  {' '.join(flags)}: {seconds:.0f} s, of which {result['seconds']['train']:.0f} s train "
        f"the method; accuracy {result['accuracy']['mean']:.4f} ± {result['accuracy']['std']:.4f}"
    )
    return seconds, result


def start_up(folder: Path) -> None:
    for dataset in ("pendigits", "fashion"):
        run = ("-c", UP_TO_THE_FIRST_STEP, "run", f"--dataset={dataset}", "--out", folder / dataset)
        _, *rounds = (
            (timed(*run)[0], timed("-c", f"{IMPORTS}; import os; os._exit(0)")[0]) for _ in range(6)
        )
        ours, imports = map(statistics.median, zip(*rounds, strict=True))
        print(f"Start-up on {dataset}: {ours:.1f} s, {ours / imports:.2f} times the imports")


def presets(folder: Path) -> None:
    fast, release = (fashion(folder / name, f"--preset={name}")[0] for name in ("fast", "release"))
    print(f"fast is {release / fast:.2f} times as fast as release")


def precision(folder: Path) -> None:
    single, half = (
        fashion(folder / name, "--preset=fast", f"--precision={name}")[1]
        for name in ("float32", "bfloat16")
    )
    print(
        f"bfloat16 trains {single['seconds']['train'] / half['seconds']['train']:.2f} times as "
        f"fast, at {100 * (half['accuracy']['mean'] - single['accuracy']['mean']):+.2f} points"
    )


if __name__ == "__main__":
    benchmarks = {"start-up": start_up, "presets": presets, "precision": precision}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        parser.error("--keep must be new: a run that resumes would look faster than it is")
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks[arguments.benchmark](arguments.keep or Path(scratch))
