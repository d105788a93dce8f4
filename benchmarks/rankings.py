"""What `rank` says of a ranking, against published figures, held-out answers and simulated truth.

python benchmarks/rankings.py reliability   the panels' published figures, and adaptive pairs
python benchmarks/rankings.py coverage      the verdict's interval, --by, and --labels
python benchmarks/rankings.py best-worst    a tenth of offensiveness, against counting
python benchmarks/rankings.py sets          ranked sets, against independent pairs and Plackett-Luce
python benchmarks/rankings.py cost          the report's time and size
"""

import collections
import itertools
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from advice import random_pairs
from people_data import read
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import kendalltau, rankdata, spearmanr

from confdiff_jax import rank
from confdiff_jax.analysis import tables
from confdiff_jax.analysis.fitting.calibration import TOO_CLOSE, YES, boundary
from confdiff_jax.analysis.fitting.group_means import group_means
from confdiff_jax.classifier import rank_files
from confdiff_jax.classifier.judged import Judged
from confdiff_jax.judgments import Labels

RUNS = 25
NOISES = {"gumbel": 1.0, "normal": 1.2}  # Either makes a pair's noise about logistic.
LOG_ODDS_PER_GAP = 0.9  # For a new judge in `study`, whose tastes add to the logistic noise.


def panel(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    own = read("panels", "judgments").query("panel == @name")
    rows = pd.factorize(own[["rejected", "chosen"]].to_numpy().ravel())[0].reshape(-1, 2)
    return rows, np.ones(len(own)), own["judge"].to_numpy()


def reliability() -> None:
    found = []
    for each in read("panels", "panels").itertuples():
        rows, c, judges = panel(each.panel)
        ranking = rank(rows, c, judges=judges)
        ours, figures = pd.Series(ranking.reliability, dtype=float), ranking._figures
        found.append(
            {
                "panel": each.panel,
                "adaptive": each.adaptive,
                "ssr": abs(ours["ssr"] - each.published_ssr),
                "split_half": abs(ours["split_half"] - each.published_split_half),
                "warned": figures.pairs_were_chosen,
                "learned": figures.findings.learned,
            }
        )
    summary = {
        "ssr": ["count", "median", "max"],
        "split_half": "median",
        "warned": "sum",
        "learned": ["sum", "count"],
    }
    print(pd.DataFrame(found).groupby("adaptive").agg(summary).round(4))
    print("Not given:", *(each["panel"] for each in found if np.isnan(each["ssr"])))


def study(rng: np.random.Generator, items: int, judges: int, answers: int, kind: str) -> tuple:
    """Returns pairs, answers, judges, the true scores and the items' groups.

    Judges differ in effort and boldness, and each has a taste for single items and for a group.
    """
    group, topic = np.arange(items) % 2, np.arange(items) // 6
    if kind == "unbalanced topics":  # Good topics have more of one group.
        group = 1 * (rng.random(items) < np.where(topic % 2, 0.8, 0.2))
    truth = rng.normal(0, 1.2, items) + rng.choice([0, 1.0]) * group
    rows = random_pairs(items, answers, rng)
    if "topics" in kind:
        truth += 2.0 * (topic % 2)
        rows = 6 * rng.integers(items // 6, size=(answers, 1)) + random_pairs(6, answers, rng)
    judge = rng.choice(judges, answers, p=rng.dirichlet(np.full(judges, 2.0)))
    views = truth + rng.normal(0, 0.5, (judges, items)) + rng.normal(0, 0.4, (judges, 1)) * group
    gaps = np.diff(views[judge[:, None], rows])[:, 0] + rng.logistic(size=answers)
    if kind == "buttons":
        boldness = rng.uniform(0.3, 1, judges)[judge]
        return rows, np.clip(np.round(gaps * boldness), -3, 3) / 3, judge, truth, group
    return rows, np.sign(gaps), judge, truth, group


def coverage() -> None:
    held = collections.defaultdict(list)
    kinds, sizes = (
        ("picks", "buttons", "topics", "unbalanced topics"),
        ((12, 4, 200), (60, 8, 600), (120, 40, 2_400)),
    )
    for kind, (items, judges, answers), seed in itertools.product(kinds, sizes, range(RUNS)):
        rng = np.random.default_rng([seed, items])
        rows, c, judge, truth, group = study(rng, items, judges, answers, kind)
        figures = rank(rows, c, judges=judge)._figures
        fit = figures.fit
        truth, group = truth[fit.rows], group[fit.rows]
        gaps = group_means(fit, "group", group.astype(str)).gaps
        if kind != "buttons" and gaps and (gap := gaps[0].gap):
            both = pd.DataFrame({"truth": truth, "group": group})
            within = both - both.groupby(fit.groups).transform("mean")
            true = within.truth @ within.group / (within.group @ within.group)
            true *= LOG_ODDS_PER_GAP * (1 if gaps[0].ahead == "1" else -1)
            held[f"--by, {kind}"].append(gap.low <= true <= gap.high)
        if "topics" in kind or not figures.findings.learned:
            continue
        said, true = figures.order.in_order, (1 + kendalltau(fit.scores, truth).statistic) / 2
        held[f"pairs in order, {kind}"].append(said.low <= true <= said.high)
        labelled = rng.permutation(len(truth))[:50]
        labels = 1 * (rng.random(len(labelled)) < expit(2 * (truth[labelled] - 0.8)))
        calls = boundary(fit, Labels(fit.rows[labelled], labels)).calls
        is_called = (calls != TOO_CLOSE) & (calls != "")
        held["calls that are right"] += list(((calls == YES) == (truth > 0.8))[is_called])
    for seed in range(5 * RUNS):
        rng = np.random.default_rng(seed)
        rows, c, judge, *_ = study(rng, *sizes[seed % 3], "picks")
        noise = rank(rows, rng.choice([-1, 1], len(c)), judges=judge)
        held["noise is called noise"].append(not noise._figures.findings.learned)
    for claim, each in held.items():
        print(f"{claim}: {sum(each)} of {len(each)} ({np.mean(each):.1%})")


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """Returns the scores, by id, from a file of this table."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "sets.csv", index=False)
        items, judgments, _ = tables.read_pairs(path, features_required=False)
    (figures,) = rank_files.rankings(Judged(items, judgments))
    return pd.DataFrame(figures.fit.columns(), items.ids.take(figures.fit.rows).tolist())


def best_worst() -> None:
    def counted(sets: pd.DataFrame) -> pd.Series:
        shown = sets.filter(regex="^item").stack().value_counts()
        return (
            sets["best"]
            .value_counts()
            .sub(sets["worst"].value_counts(), fill_value=0)
            .div(shown)
            .fillna(0)
        )

    for seed in range(3):
        sets = read("offensiveness", "best_worst").astype(str).sample(frac=1, random_state=seed)
        tenth, rest = sets[: len(sets) // 10], sets[len(sets) // 10 :]
        ours, theirs = ranked(tenth), ranked(rest)
        ours = ours[ours.index.isin(theirs.index)]
        theirs, by_counting = theirs.loc[ours.index], counted(rest)[ours.index]
        is_within = abs(ours.score - theirs.score) <= 1.96 * np.hypot(ours.se, theirs.se)
        print(
            f"Spearman with the rest's counts: ours {spearmanr(ours.score, by_counting)[0]:.3f}, "
            f"counting {spearmanr(counted(tenth)[ours.index], by_counting)[0]:.3f}. "
            f"With the rest's scores: {spearmanr(ours.score, theirs.score)[0]:.3f}, "
            f"{spearmanr(counted(tenth)[ours.index], theirs.score)[0]:.3f}. "
            f"Within the joint 95% interval: {is_within.mean():.3f}"
        )


def plackett_luce(shown: np.ndarray, ranks: np.ndarray) -> pd.DataFrame:
    """Fits Plackett and Luce's model by Newton's steps, with Efron's rule for ties."""
    is_tied, is_behind = ranks[:, None] == ranks[..., None], ranks[:, None] > ranks[..., None]
    gone = np.tril(is_tied, -1).sum(axis=2) / is_tied.sum(axis=2)
    eye = np.eye(shown.max() + 1)
    left = ((is_behind + is_tied * (1 - gone[..., None])) @ eye[shown]).reshape(-1, len(eye))
    scores, precision = np.zeros(len(eye)), 0.25
    for _ in range(10):
        chances = left * np.exp(scores) / (left @ np.exp(scores))[:, None]
        covariance = np.linalg.inv(eye * (chances.sum(axis=0) + precision) - chances.T @ chances)
        slope = np.bincount(shown.ravel()) - chances.sum(axis=0) - precision * scores
        scores += covariance @ slope
    centring = eye - 1 / len(eye)
    errors = np.sqrt(np.diag(centring @ covariance @ centring))
    return pd.DataFrame({"score": centring @ scores, "se": errors})


def ranked_sets(items: int = 30, looks: int = 40, runs: int = 15) -> None:
    """Each item is in about `looks` sets. A judge who ties rounds what they see to steps of 2."""

    def ranks_of(shown: np.ndarray) -> np.ndarray:
        seen = truth[shown] + getattr(rng, noise)(scale=NOISES[noise], size=shown.shape)
        return rankdata(-np.floor(seen / step + rng.random((len(shown), 1))), axis=1)

    found = []
    for size, noise, ties, run in itertools.product((2, 3, 5, 10), NOISES, (0, 1), range(runs)):
        rng, step = np.random.default_rng([size, run]), 2 if ties else 1e-9
        truth = rng.normal(0, (0.5, 1.2, 2.5)[run % 3], items)
        # The true scores, in log-odds, are those that very many single pairs would give.
        many = random_pairs(items, 20_000, rng)
        gaps, won = np.diff(truth[many])[:, 0], np.sign(-np.diff(ranks_of(many))[:, 0])
        factor = brentq(lambda f, g, c: g @ (np.tanh(f * g / 2) - c), 0, 9, (gaps, won))
        shown = np.argsort(rng.random((items * looks // size, items)))[:, :size]
        ranks, two = ranks_of(shown), np.transpose(np.triu_indices(size, 1))
        names = [f"{stem}{n + 1}" for stem in ("item", "rank") for n in range(size)]
        rows, c = shown[:, two].reshape(-1, 2), np.sign(-np.diff(ranks[:, two])).ravel()
        fits = {
            "sets": ranked(pd.DataFrame(dict(zip(names, [*shown.T, *ranks.T], strict=True)))),
            "independent pairs": rank(rows, c, answers="picks").items,
            "Plackett-Luce": plackett_luce(shown, ranks),
        }
        for name, fit in fits.items():
            true = factor * (truth - truth.mean())[fit.index.astype(int)]
            covered = np.mean(abs(fit.score - true) <= 1.96 * fit.se)
            figures = {"coverage": covered, "tau": kendalltau(fit.score, true).statistic}
            found.append({"size": size, "noise": noise, "ties": ties, "fit": name} | figures)
    for by in (["size"], ["noise", "ties"]):
        table = pd.DataFrame(found).pivot_table(["coverage", "tau"], by, "fit")
        print(table.round(3).to_string(), end="\n\n")


def cost() -> None:
    rng = np.random.default_rng(0)
    truth, rows = rng.normal(size=100_000), random_pairs(100_000, 500_000, rng)
    c = np.sign(np.diff(truth[rows])[:, 0] + rng.logistic(size=len(rows)))
    studies = {
        "the panel with the most answers": panel("Vatavu2019"),
        "the panel with the most items": panel("Jones2015a_all-scripts"),
        "100,000 items": (rows, c, rng.integers(200, size=len(c))),
    }
    with tempfile.TemporaryDirectory() as folder:
        rank([[0, 1]], [1]).write_report(path := Path(folder) / "report.html")  # Warms up imports.
        for name, (rows, c, judges) in studies.items():
            start = time.perf_counter()
            ranking = rank(rows, c, judges=judges)
            ranked = time.perf_counter()
            ranking.write_report(path)
            seconds = f"ranking {ranked - start:.2f} s, report {time.perf_counter() - ranked:.2f} s"
            print(f"{name}: {seconds}, {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    parts = {
        "reliability": reliability,
        "coverage": coverage,
        "best-worst": best_worst,
        "sets": ranked_sets,
        "cost": cost,
    }
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    warnings.simplefilter("ignore")
    parts[sys.argv[1]]()
