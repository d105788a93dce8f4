"""The time and memory of a default `confdiff fit`. It needs Linux, and the people's data sets.

`defaults` compares small fits with another checkout's. `start-up` times one against its imports.
`large` fits all of `humour`, `tables` ever more items, `letters` beside `mlp`, and `essays`
long texts. `large-files` fits a million pairs, and `predict` streams five million rows.
Texts get no pretrained encoder, whose cost `encoders.py` measures.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import people_data
import pyarrow as pa
import pyarrow.csv
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import confdiff_jax
from confdiff_jax.papers import datasets

ROOT = Path(confdiff_jax.__file__).parents[1]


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


def fit_command(
    folder: Path,
    items: pd.DataFrame,
    rows: np.ndarray,
    c: np.ndarray,
    judges: np.ndarray | None = None,
) -> list[object]:
    """Writes the two files, and returns the arguments that fit them."""
    items.assign(id=range(len(items))).to_csv(folder / "items.csv", index=False)
    pairs = pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(diff=c)
    pairs = pairs if judges is None or pd.isna(judges).all() else pairs.assign(judge=judges)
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


def defaults(folder: Path, other: Path) -> None:
    """Times both checkouts in turn, and gives the medians of three."""
    for name in ("table", *people_data.TEXT_SETS):
        if name == "table":
            command = small_table(folder)
        else:
            split = people_data.split(name, 0)
            command = [*fit_command(folder, *split[:4]), "--prior", 0.5]
        runs = [
            [
                cost_of(*command, "--out", tempfile.mkdtemp(dir=folder), checkout=c).seconds
                for c in (ROOT, other)
            ]
            for _ in range(3)
        ]
        print("{}: {:.2f} s, against {:.2f} s".format(name, *np.median(runs, axis=0)), flush=True)


def tables(folder: Path, sizes: list[int]) -> None:
    """Simulated seven-point answers, one for each item, about items with 16 features."""
    for count in sizes:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(count, 16))
        rows = np.c_[rng.permutation(count), rng.permutation(count)]
        belief = expit(4 * X[:, 0] + 3 * X[:, 1] * X[:, 2])
        c = (
            np.round(3 * np.clip(np.diff(belief[rows])[:, 0] + rng.normal(0, 0.2, count), -1, 1))
            / 3
        )
        picks = np.sign(np.diff(belief[rows])[:, 0] + rng.normal(0, 0.2, count))
        items = pd.DataFrame(X).add_prefix("x")
        costs = (cost_of(*fit_command(folder, items, rows, each)) for each in (c, picks))
        figures = (f"{cost.seconds:.1f} s ({cost.gigabytes:.1f} GB)" for cost in costs)
        print("{:,} items: amounts {}, picks {}".format(count, *figures), flush=True)


def letters(folder: Path) -> None:
    """The default against `mlp` on Letter, with a simulated judge and a pair for two items."""
    dataset = datasets.load("letter")
    X, y = pd.DataFrame(dataset.items).add_prefix("x"), dataset.classes < 13
    order = np.random.default_rng(0).permutation(len(y))
    pool, test = order[:18_000], order[18_000:]
    judge = ExtraTreesClassifier(50, min_samples_leaf=2, random_state=0).fit(X.iloc[pool], y[pool])
    X.iloc[test].assign(label=y[test]).to_csv(folder / "test.csv", index=False)
    for count in (2_000, 18_000):
        items, rows = X.iloc[pool[:count]], np.arange(count).reshape(-1, 2)
        c = np.diff(judge.predict_proba(items)[:, 1][rows])[:, 0]
        for name, flags in (("default", ()), ("mlp", ("--model", "mlp"))):
            cost = cost_of(*fit_command(folder, items, rows, c), "--amounts=probabilities", *flags)
            checked = cost_of(
                "-m",
                "confdiff_jax",
                "evaluate",
                json.loads(cost.output)["model"],
                folder / "test.csv",
                "--json",
            )
            accuracy = json.loads(checked.output)["accuracy"]["value"]
            print(
                f"{count:,} items, {name}: {accuracy:.3f} in {cost.seconds:.0f} s",
                flush=True,
            )


def essays(folder: Path) -> None:
    """500 essays of 5,000 words, which are made of real texts, and 2,000 simulated picks."""
    rng = np.random.default_rng(0)
    texts = pd.concat([people_data.read(name, "items")["text"] for name in people_data.TEXT_SETS])
    made = [" ".join(" ".join(rng.choice(texts, 300)).split()[:5_000]) for _ in range(500)]
    worth, rows = scale([essay.count("!") for essay in made]), rng.integers(500, size=(2_000, 2))
    c = np.sign(np.diff(worth[rows])[:, 0] + rng.normal(size=2_000))
    ours = cost_of(*fit_command(folder, pd.DataFrame({"essay": made}), rows, c))
    program = (
        "import sys, pandas; from sklearn.feature_extraction.text import TfidfVectorizer as T;"
        "T(ngram_range=(1, 2)).fit_transform(pandas.read_csv(sys.argv[1]).essay)"
    )
    plain = cost_of("-c", program, folder / "items.csv")
    print(f"{ours.seconds:.1f} s, against {plain.seconds:.1f} s for TF-IDF")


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


def large_files(folder: Path) -> None:
    """It writes about 2 GB of temporary files."""
    command, model = ("-m", "confdiff_jax"), folder / "model"
    for pairs in (100_000, 1_000_000):
        write_csv(folder / "pairs.csv", pairs, pair_block)
        cost = cost_of(*command, "fit", folder / "pairs.csv", "--model=mlp", "--out", model)
        print(f"fit, {pairs:,} pairs: {cost.seconds:.0f} s, {cost.gigabytes:.2f} GB", flush=True)


def predict(folder: Path, other: Path) -> None:
    """Five million rows, by this checkout and the other, with a network that the other fitted."""
    command, items, pairs = ("-m", "confdiff_jax"), folder / "items.csv", folder / "pairs.csv"
    write_csv(pairs, BLOCK, pair_block)
    write_csv(items, 5_000_000, item_block)
    cost_of(
        *command,
        "fit",
        pairs,
        "--model=mlp",
        "--epochs=1",
        "--out",
        folder / "model",
        checkout=other,
    )
    for checkout in dict.fromkeys((ROOT, other)):
        cost = cost_of(
            *command,
            "predict",
            folder / "model",
            items,
            "--out",
            folder / "out.csv",
            checkout=checkout,
        )
        print(f"{checkout.name}: {cost.seconds:.0f} s, {cost.gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    os.environ["CONFDIFF_NO_ENCODER"] = "1"
    parts = {
        "start-up": start_up,
        "large": large,
        "letters": letters,
        "essays": essays,
        "large-files": large_files,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["defaults", "tables", "predict", *parts])
    parser.add_argument(
        "--checkout", type=Path, default=ROOT, help="the other one, for defaults and predict"
    )
    parser.add_argument(
        "--items", type=int, nargs="+", default=[200, 1_990, 2_010, 20_000, 200_000]
    )
    arguments = parser.parse_args()
    parts["defaults"] = lambda folder: defaults(folder, arguments.checkout)
    parts["predict"] = lambda folder: predict(folder, arguments.checkout)
    parts["tables"] = lambda folder: tables(folder, arguments.items)
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](Path(scratch))
