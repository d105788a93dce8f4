"""The time and memory of a default `confdiff fit`. It needs Linux, and the people's data sets.

`against-network` compares CPU seconds with `--model mlp` in another checkout, such as one of the
first release. `start-up` times a small fit against its imports. `large` fits all of `humour`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import people_data
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

ROOT = Path(__file__).parents[1]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    output: bytes


def cost_of(*words: object, checkout: Path = ROOT) -> Cost:
    """Runs Python with these arguments, on the code in `checkout`."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, words)],
        cwd=checkout,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    seconds = time.perf_counter() - started
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, output)


def fit_command(folder: Path, items: pd.DataFrame, rows: np.ndarray, c: np.ndarray) -> list[object]:
    """Writes the two files, and returns the arguments that fit them."""
    items.assign(id=range(len(items))).to_csv(folder / "items.csv", index=False)
    pairs = pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(diff=c)
    pairs.to_csv(folder / "pairs.csv", index=False)
    out = tempfile.mkdtemp(dir=folder)
    files = [folder / "pairs.csv", "--items", folder / "items.csv", "--out", out]
    return ["-m", "confdiff_jax", "fit", *files, "--json"]


def small_table(folder: Path) -> list[object]:
    """300 simulated seven-point answers, with noise, on the Wisconsin breast cancer data."""
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    belief = LogisticRegression().fit(scale(X), y).predict_proba(scale(X))[:, 1]
    rng = np.random.default_rng(0)
    rows = np.array([rng.choice(len(X), 2, replace=False) for _ in range(300)])
    noisy = np.clip(np.diff(belief[rows])[:, 0] + rng.normal(0, 0.2, 300), -1, 1)
    return fit_command(folder, X, rows, np.round(3 * noisy) / 3)


def against_network(folder: Path, other: Path, record: Path) -> None:
    """The network's figures take minutes, so `record` keeps them for the next run."""
    known = json.loads(record.read_text()) if record.exists() else {}
    for name in ("table", *people_data.TEXT_SETS):
        if name == "table":
            command = small_table(folder)
        else:
            command = [*fit_command(folder, *people_data.split(name, 0)[:3]), "--prior", 0.5]
        if name not in known:
            elsewhere = ("--out", tempfile.mkdtemp(dir=folder))
            known[name] = cost_of(
                *command, "--model", "mlp", *elsewhere, checkout=other
            ).cpu_seconds
            record.write_text(json.dumps(known))
        ours = cost_of(*command).cpu_seconds
        print(f"{name}: {ours:.1f} CPU s against {known[name]:.0f}: 1/{known[name] / ours:.1f}")


def start_up(folder: Path) -> None:
    command = small_table(folder)
    imports = ("-c", "import pandas, sklearn, matplotlib.pyplot")
    runs = [(cost_of(*command).seconds, cost_of(*imports).seconds) for _ in range(7)]
    fit, importing = map(statistics.median, zip(*runs, strict=True))
    print(f"300 pairs: {fit:.2f} s, against {importing:.2f} s to import: {fit / importing:.2f}")


def large(folder: Path) -> None:
    items, answers = people_data.read("humour", "items"), people_data.answers_of("humour")
    answers = answers.sample(frac=1, random_state=0)
    for part in (answers[: len(answers) // 10], answers):
        rows, c = people_data.rows_of(items, part), part["diff"].to_numpy()
        cost = cost_of(*fit_command(folder, items[["text"]], rows, c), "--prior", 0.5)
        print(f"humour, {len(part):,} answers: {cost.seconds:.1f} s, {cost.gigabytes:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["against-network", "start-up", "large"])
    parser.add_argument("--checkout", type=Path, default=ROOT, help="where the network runs")
    parser.add_argument("--record", type=Path, help="a file that keeps the network's times")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.part == "against-network":
            record = arguments.record or Path(scratch) / "network.json"
            against_network(Path(scratch), arguments.checkout, record)
        else:
            {"start-up": start_up, "large": large}[arguments.part](Path(scratch))
