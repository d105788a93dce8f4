"""`confdiff fit` and the estimator with their defaults, on real rows with simulated judgments."""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.ensemble import ExtraTreesClassifier

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning
from confdiff_jax.study import datasets
from confdiff_jax.study.judges import corrupt


def confdiff(*words: object) -> dict[str, Any]:
    line = [sys.executable, "-m", "confdiff_jax", *map(str, words), "--json"]
    return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


def judged(name: str, split: int, positive_below: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns shuffled rows, their labels, and the belief of a judge who knows the first ones."""
    dataset = datasets.load(name)
    order = np.random.default_rng(0).permutation(len(dataset.items))
    X, y = dataset.items[order], dataset.classes[order] < positive_below
    judge = ExtraTreesClassifier(50, min_samples_leaf=2, random_state=0).fit(X[:split], y[:split])
    return X, y, judge.predict_proba(X)[:, 1]


def letter_from_a_csv(folder: Path) -> None:
    X, y, belief = judged("letter", 16_000, 13)
    rows = np.arange(4_000).reshape(-1, 2)
    sides = {f"x{j}_{side}": X[rows[:, i], j] for i, side in enumerate("ab") for j in range(16)}
    pd.DataFrame(X[16_000:]).add_prefix("x").assign(label=y[16_000:]).to_csv(
        folder / "test.csv", index=False
    )
    noise = np.random.default_rng(0).uniform(-1, 1, len(rows))
    for name, c in (("letter", np.diff(belief[rows])[:, 0]), ("noise", noise)):
        pd.DataFrame(sides).assign(diff=c).to_csv(folder / f"{name}.csv", index=False)
        confdiff("fit", folder / f"{name}.csv", "--out", folder / name)
    accuracy = confdiff("evaluate", folder / "letter", folder / "test.csv")["accuracy"]["value"]
    print(f"2,000 pairs of raw Letter rows, no prior: {accuracy:.4f} on 4,000 unseen rows")
    page = (folder / "noise" / "report.html").read_text(encoding="utf-8")
    print(f"With random differences, the report says so: {'Nothing was learned' in page}")


def recurring_items(runs: int) -> None:
    worlds = [judged("letter", 8_000, 13), judged("pendigits", 8_000, 3)]
    outcomes = []
    for run in range(runs):
        (X, y, belief), rng = worlds[run % 2], np.random.default_rng(run)
        items = rng.choice(8_000, 300, replace=False)
        first = rng.integers(300, size=600)
        rows = np.stack([first, (first + rng.integers(1, 300, size=600)) % 300], axis=1)
        c = corrupt(rng, np.diff(belief[items][rows])[:, 0], scale_points=7)
        classifier = ConfDiffClassifier(random_state=run).fit(rows, c, items=X[items])
        truth, claim = (
            np.mean(classifier.predict(X[8_000:]) == y[8_000:]),
            classifier.summary_["accuracy"],
        )
        said = (
            f"{claim['low']:.3f} to {claim['high']:.3f}"
            if claim
            else classifier.summary_["withheld"]
        )
        print(f"  run {run}: true {truth:.3f}, reported {said}", flush=True)
        outcomes += [truth >= claim["low"]] if claim else []
    print(
        f"600 seven-point pairs over 300 items: {len(outcomes)} of {runs} runs gave an interval, "
        f"and the true accuracy reached its lower end in {sum(outcomes)}"
    )


def coverage(runs: int) -> None:
    """The two Gaussian classes of `gaussians.py`, with 600 pairs and the default learner."""
    held: dict[str, list[bool]] = {"prior": [], "accuracy": []}
    for run in range(runs):
        rng = np.random.default_rng(run)
        prior, gap = (0.05, 0.2, 0.5, 0.8)[run % 4], (1, 2, 4)[run // 4 % 3]
        X = rng.normal(size=(11_200, 5))
        X[:, 0] += gap * ((rng.random(len(X)) < prior) - 0.5)
        posterior, rows = expit(gap * X[:, 0] + logit(prior)), np.arange(1_200).reshape(-1, 2)
        exact = np.diff(posterior[rows])[:, 0]
        c = corrupt(rng, exact, additive_noise=0.3 * (run // 12 % 2))
        low, high = ConfDiffClassifier().fit(rows, c, X[:1_200]).prior_interval_
        held["prior"].append(low <= prior <= high)
        told = ConfDiffClassifier(prior=prior).fit(rows, exact, X[:1_200])
        truth = np.where(told.predict(X[1_200:]), posterior[1_200:], 1 - posterior[1_200:]).mean()
        claim = told.summary_["accuracy"]
        held["accuracy"].append(claim["low"] <= truth <= claim["high"])
    for name, outcomes in held.items():
        print(f"Gaussians: the {name}'s interval held the truth in {sum(outcomes)} of {runs}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    with tempfile.TemporaryDirectory() as scratch:
        letter_from_a_csv(Path(scratch))
    warnings.simplefilter("ignore", ConfDiffWarning)
    recurring_items(parser.parse_args().runs)
    coverage(120)
