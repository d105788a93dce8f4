"""The fit's worst runs on studies drawn at random, beside the plain thing to do instead.

python benchmarks/random_studies.py studies [--first SEED] [--count N] [--out FILE]
python benchmarks/random_studies.py sweeps     one judge's share, and the numbers of things
python benchmarks/random_studies.py matched    200 items, and 2,000 picks within 30 places

The model was tuned on seeds below 1,000. The baseline pools the judges: ridge regression for
amounts, and logistic regression for picks. For a ranking it has a term for each item, which makes
that Bradley and Terry's model. In each run it gets the penalty that is best against the truth.
"""

import argparse
import contextlib
import dataclasses
import io
import multiprocessing
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import sem, spearmanr
from sklearn.linear_model import LogisticRegression, Ridge
from studies import Design, Study, simulate
from threadpoolctl import threadpool_limits

from confdiff_jax import ConfDiffClassifier, rank
from confdiff_jax.cli import main

PENALTIES = (0.03, 0.3, 3.0)
WORTH_BEATING, FAR_BEHIND = 0.5, 0.05


def baselines(study: Study) -> list[np.ndarray]:
    """Returns the scores of all the items, for each penalty."""
    design, (rows, c) = study.design, study.pairs()
    parts = [sparse.eye_array(len(study.X), design.items)] if design.task == "rank" else []
    parts += [sparse.csr_array(study.X)] if design.features != "none" else []
    inputs = sparse.hstack(parts, "csr")
    differences = inputs[rows[:, 1]] - inputs[rows[:, 0]]
    differences.indices, differences.indptr = (
        each.astype(np.int32) for each in (differences.indices, differences.indptr)
    )
    if design.answer in ("buttons", "ratings"):
        fits = [Ridge(each, fit_intercept=False).fit(differences, c) for each in PENALTIES]
    else:  # Each answer counts as a win and as a loss, so that a tie is half of each.
        data = sparse.vstack([differences] * 2), np.repeat([1, 0], len(c)), np.r_[1 + c, 1 - c] / 2
        fits = [
            LogisticRegression(C=1 / each, fit_intercept=False, max_iter=500).fit(*data)
            for each in PENALTIES
        ]
    return [inputs @ fit.coef_.ravel() for fit in fits]


def ours(study: Study) -> tuple[pd.DataFrame, str]:
    """Returns `score`, `low` and `high` by item, and the kind that the answers were taken as."""
    design = study.design
    X = None if design.features == "none" else study.X[: design.items]
    judges = study.judge if design.are_named else None
    if design.task == "fit":
        fitted = ConfDiffClassifier().fit(study.shown, study.given, X, judges=judges)
        found = fitted.predict_score(study.X[design.items :])
        return found.set_axis(range(design.items, len(study.X))), fitted.summary_["answers"]
    if study.shown.shape[1] == 2:
        ranking = rank(study.shown, study.given, X, judges)
        return ranking.items, ranking.answers
    return from_files(study), "amounts" if design.answer == "ratings" else "picks"


def from_files(study: Study) -> pd.DataFrame:
    """Ratings and sets have no Python interface, so they go through the command."""
    design, shown, flags = study.design, study.shown, []
    if design.answer == "ratings":
        table = pd.DataFrame({"id": shown[:, 0], "rating": study.given})
        flags += ["--scale", "1:5"]
    else:
        table = pd.DataFrame(shown, columns=["item1", "item2", "item3", "item4"])
        table[["best", "worst"]] = np.take_along_axis(shown, study.given, axis=1)
    if design.are_named:
        table["judge"] = study.judge
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "answers.csv", index=False)
        if design.features != "none":
            items = pd.DataFrame(study.X[: design.items]).add_prefix("x")
            items.to_csv(folder / "items.csv", index_label="id")
            flags += ["--items", str(folder / "items.csv")]
            # Before 0.4.0 there was no such flag, and every column was used.
            if any(each.name == "features" for each in main.commands["rank"].params):
                flags += ["--features", ",".join(items)]
        arguments = ["rank", str(folder / "answers.csv"), "--out", str(folder / "out.csv"), *flags]
        main(arguments, standalone_mode=False)
        return pd.read_csv(folder / "out.csv", index_col="id")


def run(design: Design) -> dict:
    """Returns the design, both Spearman correlations with the truth, and the share covered."""
    study = simulate(design)
    printed = contextlib.redirect_stderr(io.StringIO())
    with warnings.catch_warnings(record=True) as caught, printed as text, threadpool_limits(1):
        warnings.simplefilter("always")
        (found, kind), plain = ours(study), baselines(study)
    rows = found.index.to_numpy()
    group = study.group[rows] if design.task == "rank" else 0 * rows

    def centred(values: np.ndarray) -> np.ndarray:
        """Nothing compares separate groups, so each is taken around its own mean."""
        return values - pd.Series(values).groupby(group).transform("mean").to_numpy()

    truth, scores = centred(study.truth[rows]), centred(found["score"].to_numpy())
    error = study.units[kind] * truth - scores
    is_held = (found["low"] - found["score"] <= error) & (error <= found["high"] - found["score"])
    with warnings.catch_warnings(action="ignore"):
        own, *others = np.nan_to_num(
            [spearmanr(each, truth)[0] for each in (scores, *(centred(p[rows]) for p in plain))]
        )
    figures = {"ours": own, "baseline": max(others), "middle penalty": others[1]}
    said = " ".join([text.getvalue(), *(str(each.message) for each in caught)])
    figures |= {"coverage": is_held.mean(), "camps": "two groups of judges" in said}
    return dataclasses.asdict(design) | figures


def run_all(designs: Sequence[Design], processes: int) -> pd.DataFrame:
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        return pd.DataFrame(pool.map(run, designs, chunksize=4))


def summarise(runs: pd.DataFrame, worst: int = 5) -> None:
    runs = runs.assign(lead=runs["ours"] - runs["baseline"])
    hard = runs[runs["baseline"] > WORTH_BEATING]
    print(
        f"{len(runs)} studies. Spearman {runs['ours'].mean():.3f}, baseline "
        f"{runs['baseline'].mean():.3f}, lead {runs['lead'].mean():+.3f} ± {sem(runs['lead']):.3f}."
        f" Coverage {runs['coverage'].mean():.3f}.\nOf the {len(hard)} where the baseline passes "
        f"{WORTH_BEATING}, over {FAR_BEHIND} behind it: {sum(hard['lead'] < -FAR_BEHIND)}, or "
        f"{sum(hard['ours'] - hard['middle penalty'] < -FAR_BEHIND)} with its penalty fixed."
    )
    good = runs[runs["ours"] > WORTH_BEATING]
    print(f"Of the {len(good)} where ours does, the baseline is: {sum(good['lead'] > FAR_BEHIND)}.")
    crowds = runs.query("judges >= 4 and are_named and reversed == 0")
    print(f"Of {len(crowds)} single crowds, called two camps: {crowds['camps'].sum()}.")
    for column in ("pairing", "answer", "task"):
        figures = {"lead": ["mean", "min"], "coverage": "mean"}
        print(runs.groupby(column).agg(figures).round(3).to_string(header=False))
    shown = runs.drop(columns=["last_share", "middle penalty", "camps"]).round(2)
    print("Furthest behind:", shown.loc[hard["lead"].nsmallest(worst).index].to_string(index=False))
    print("Least covered:", shown.nsmallest(worst, "coverage").to_string(index=False))


def sweeps(processes: int) -> None:
    """The truth stays the same within a seed, and the noise is drawn again at each step."""
    trio = Design(0, "fit", answer="buttons", features="helpful", items=120, answers=900, care=3)
    trio = dataclasses.replace(trio, judges=3, guessers=1)
    panel = Design(0, judges=8, guessers=1, reversed=2, taste=0.3)
    shares = (0.01, 0.02, 0.04, 0.06, 0.079, 0.09, 0.12, 0.2, 0.3, 0.45, 0.6)
    swept = [
        (trio, "last_share", shares),
        (dataclasses.replace(panel, reversed=0), "last_share", shares),
        (dataclasses.replace(panel, guessers=0, reversed=1), "last_share", shares),
        (panel, "answers", (60, 90, 130, 160, 200, 300, 450, 700, 1_000, 2_000, 4_000)),
        (panel, "items", (5, 8, 12, 20, 30, 45, 70, 100, 150, 220)),
        (Design(0, taste=0.3), "judges", (2, 3, 4, 6, 10, 15, 25, 35, 60, 100, 300, 600)),
    ]
    for base, name, values in swept:
        designs = [
            dataclasses.replace(base, seed=seed, **{name: value})
            for value in values
            for seed in range(1_000, 1_008)
        ]
        runs = run_all(designs, processes).assign(lead=lambda r: r["ours"] - r["baseline"])
        table = runs.groupby(name).agg(
            mean=("ours", "mean"), least=("ours", "min"), least_lead=("lead", "min")
        )
        print(f"{base.task}, {base.guessers} guessing, {base.reversed} reversed:")
        print(table.T.round(2).to_string())


def matched(processes: int) -> None:
    for answers in (2_000, 10_000):
        base = Design(0, pairing="matched", items=200, answers=answers, judges=1, are_named=False)
        designs = [dataclasses.replace(base, seed=seed) for seed in range(1_000, 1_020)]
        runs = run_all(designs, processes)[["ours", "baseline", "coverage"]]
        print(f"{answers:,} picks:", runs.agg(["mean", "min"]).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["studies", "sweeps", "matched"])
    parser.add_argument("--first", type=int, default=10_000, help="the first seed")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--worst", type=int, default=5, help="how many runs to list")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--out", type=Path, help="a CSV file for every run's figures")
    flags = parser.parse_args()
    if flags.part == "studies":
        seeds = range(flags.first, flags.first + flags.count)
        runs = run_all([Design.drawn(seed) for seed in seeds], flags.processes)
        if flags.out:
            runs.to_csv(flags.out, index=False)
        summarise(runs, flags.worst)
    else:
        {"sweeps": sweeps, "matched": matched}[flags.part](flags.processes)
