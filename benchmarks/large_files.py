"""Time and peak memory of `confdiff fit` on a million pairs, and of `predict` on many rows.

It writes about 2 GB of temporary files, and needs Linux for the memory figures.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.special import expit

FEATURES, BLOCK = 50, 100_000


def write_csv(path: Path, rows: int, block_of: Callable[[np.random.Generator], dict]) -> None:
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, BLOCK):
            options = pyarrow.csv.WriteOptions(include_header=start == 0)
            pyarrow.csv.write_csv(pa.table(block_of(rng)), file, options)


def item_block(rng: np.random.Generator, suffix: str = "") -> dict:
    return {f"x{j}{suffix}": rng.integers(1000, size=BLOCK) for j in range(FEATURES)}


def pair_block(rng: np.random.Generator) -> dict:
    """Every pair has two new items, which is the most memory that this many pairs can take."""
    block = item_block(rng, "_a") | item_block(rng, "_b")
    a, b = (expit((block[f"x0_{side}"] - block[f"x1_{side}"]) / 50) for side in "ab")
    return block | {"diff": np.round(b - a, 3)}


def measured(*words: object) -> tuple[bytes, float, float]:
    """Runs a command, and returns its output, its seconds and its peak memory in GB."""
    started = time.perf_counter()
    line = [sys.executable, "-m", "confdiff_jax", *map(str, words)]
    process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{line} failed")
    return output, time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def main(folder: Path) -> None:
    per_epoch = []
    for pairs in (100_000, 1_000_000):
        write_csv(folder / "pairs.csv", pairs, pair_block)
        output, seconds, memory = measured(
            "fit", folder / "pairs.csv", "--out", folder / "model", "--json"
        )
        summary = json.loads(output)
        per_epoch.append(summary["seconds_per_epoch"])
        print(
            f"fit, {pairs:,} pairs: {per_epoch[-1]:.2f} s an epoch, {seconds:.0f} s in all, "
            f"{memory:.2f} GB, estimated accuracy {summary['accuracy']['value']:.3f}"
        )
    print(f"Ten times the pairs take {per_epoch[1] / per_epoch[0]:.1f} times as long an epoch")
    for rows in (500_000, 5_000_000):
        write_csv(folder / "items.csv", rows, item_block)
        _, seconds, memory = measured(
            "predict", folder / "model", folder / "items.csv", "--out", folder / "out.csv"
        )
        print(f"predict, {rows:,} rows: {seconds:.0f} s, {memory:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
