"""Times the reading of five million simulated answers, each layout in a process of its own.

    python benchmarks/reading.py [--rows 5000000] [--checkout FOLDER]

`--checkout` also times another copy of the project on the same files, such as an earlier release.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

_ITEMS, _JUDGES, _RUNS = 100_000, 5_000, 5
_MEASURE = """
import importlib, importlib.util, json, pathlib, re, sys, time
moved = importlib.util.find_spec("confdiff_jax.analysis")
tables = importlib.import_module("confdiff_jax.analysis.tables" if moved else "confdiff_jax.tables")
start = time.perf_counter()
items = tables.read_items(pathlib.Path(sys.argv[2])) if sys.argv[2:] else None
tables.read_pairs(pathlib.Path(sys.argv[1]), items, features_required=False)
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(json.dumps([time.perf_counter() - start, int(peak) * 1024 / 1e9]))
"""


def write_cases(folder: Path, count: int) -> dict[str, list[Path]]:
    """Writes the files, and returns each case's answers and, if it has them, its items."""
    rng = np.random.default_rng(0)
    ids = pa.array([f"item{number}" for number in range(_ITEMS)])
    judges = pa.array([f"judge{number}" for number in range(_JUDGES)])
    x, (a, b) = rng.normal(size=_ITEMS).round(3), rng.integers(_ITEMS, size=(2, count))
    diff = np.tanh(x[b] - x[a] + rng.normal(size=count)).round(2)
    pairs = {"item_a": ids.take(a), "item_b": ids.take(b)}
    pairs["judge"] = judges.take(rng.integers(_JUDGES, size=count))
    winners = pairs | {"winner": pa.array(["a", "tie", "b"]).take(np.sign(diff).astype(int) + 1)}
    files = {
        "items.csv": {"id": ids, "x": x},
        "differences.csv": pairs | {"diff": diff},
        "winners.csv": winners,
        "quoted.csv": winners,
        "features.csv": {"x_a": x[a], "x_b": x[b], "z_a": a % 90, "z_b": b % 90, "diff": diff},
    }
    for name, columns in files.items():
        style = pyarrow.csv.WriteOptions(quoting_style="needed" if "quoted" in name else "none")
        pyarrow.csv.write_csv(pa.table(columns), folder / name, style)
    pyarrow.parquet.write_table(pa.table(winners), folder / "winners.parquet")
    cases = {name: [folder / name] for name in (*list(files)[1:], "winners.parquet")}
    return cases | {"differences.csv --items": [folder / "differences.csv", folder / "items.csv"]}


def measure(checkouts: list[Path], paths: list[Path]) -> np.ndarray:
    """Returns each checkout's shortest time and largest peak, over runs that they take in turn.

    A virtual machine's time to supply fresh memory can double a run, and never shortens one.
    """
    command = [sys.executable, "-c", _MEASURE, *map(str, paths)]
    runs = [
        [json.loads(subprocess.check_output(command, cwd=checkout)) for checkout in checkouts]
        for _ in range(_RUNS)
    ]
    return np.c_[np.min(runs, axis=0)[:, 0], np.max(runs, axis=0)[:, 1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--checkout", type=Path)
    arguments = parser.parse_args()
    checkouts = [Path(__file__).parents[1], *filter(None, [arguments.checkout])]
    with tempfile.TemporaryDirectory() as folder:
        for name, paths in write_cases(Path(folder), arguments.rows).items():
            (seconds, gigabytes), *others = measure(checkouts, paths)
            line = f"{name:24} {seconds:5.1f} s {gigabytes:5.2f} GB"
            for other, peak in others:
                line += f"   the other: {other:5.1f} s {peak:5.2f} GB   {seconds / other:.2f} times"
            print(line, flush=True)


if __name__ == "__main__":
    main()
