"""Ranking and the model of judges, on real picks and on simulated ones.

After `pip install ".[benchmarks]"`, `movies` also runs two other libraries.
"""

import argparse
import multiprocessing
import resource
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import people_data
from fit_speed import cost_of
from scipy.special import expit
from scipy.stats import spearmanr

from confdiff_jax import ConfDiffWarning, rank

SPOILED_SHARE, BUSY = 0.3, 50


def other_libraries(rows: np.ndarray, c: np.ndarray, judges: np.ndarray) -> dict[str, np.ndarray]:
    try:
        import choix
        from crowdkit.aggregation import BradleyTerry
    except ImportError:
        return {}

    winners_first = np.where(c[:, None] > 0, rows[:, ::-1], rows)
    frame = pd.DataFrame(rows, columns=["left", "right"])
    frame = frame.assign(worker=judges, label=winners_first[:, 0])
    return {
        "choix": choix.ilsr_pairwise(rows.max() + 1, winners_first.tolist(), alpha=0.01),
        "crowd-kit": BradleyTerry(n_iter=100).fit_predict(frame).sort_index().to_numpy(),
    }


def spoiled(c: np.ndarray, judges: np.ndarray, seed: int) -> tuple[np.ndarray, list[str]]:
    """Makes judges random, reversed and one-sided in turn, until they hold 30% of the answers."""
    rng, c, bad = np.random.default_rng(seed), c.copy(), []
    for judge in rng.permutation(sorted(set(judges))):
        own = judges == judge
        if np.mean(own | np.isin(judges, bad)) <= SPOILED_SHARE:
            habits = (rng.choice([-1, 1], own.sum()), -c[own], rng.choice([-1, 1]))
            c[own] = habits[len(bad) % 3]
            bad.append(judge)
    return c, bad


def movies() -> None:
    items, answers = people_data.read("movie_pairs", "items"), people_data.answers_of("movie_pairs")
    rows, judges = people_data.rows_of(items, answers), answers["judge"].to_numpy(object)
    c = answers["diff"].to_numpy(float)

    def with_stars(scores: np.ndarray) -> float:
        return spearmanr(scores, items["stars"]).statistic

    scores = {
        "rank": rank(rows, c, judges=judges).items["score"],
        "rank without judges": rank(rows, c).items["score"],
        "rank with the texts": rank(rows, c, items[["text"]], judges).items["score"],
        **other_libraries(rows, c, judges),
    }
    print("Spearman:", ", ".join(f"{name} {with_stars(s):.4f}" for name, s in scores.items()))

    found, flags = [], {True: [], False: []}
    for seed in range(10):
        spoilt, bad = spoiled(c, judges, seed)
        ranking = rank(rows, spoilt, judges=judges)
        found.append([with_stars(r.items["score"]) for r in (ranking, rank(rows, spoilt))])
        for judge in ranking.judges.query(f"answers >= {BUSY}").itertuples():
            flags[judge.Index in bad].append(judge.flag != "")
    with_judges, without = np.mean(found, axis=0)
    least = np.min(found, axis=0)[0]
    print(f"Spoiled, 10 draws: {with_judges:.4f} (least {least:.4f}), without judges {without:.4f}")
    for title, outcomes in (("spoiled", flags[True]), ("other", flags[False])):
        print(f"Flagged, of the busy {title} judges: {sum(outcomes)} of {len(outcomes)}")


def calibration() -> None:
    """A gap is said to be the log-odds of a pick. This tests that on answers that were held out."""
    items, answers = people_data.read("movie_pairs", "items"), people_data.answers_of("movie_pairs")
    rows, judges = people_data.rows_of(items, answers), answers["judge"].to_numpy(object)
    c, fold, found = answers["diff"].to_numpy(float), np.arange(len(rows)) % 5, []
    for is_out in (fold == number for number in range(5)):
        ranking = rank(rows[~is_out], c[~is_out], judges=judges[~is_out])
        is_out &= ~np.isin(judges, ranking.judges.query("flag != ''").index)
        gaps = np.diff(ranking.items["score"].reindex(range(len(items))).to_numpy()[rows[is_out]])
        found.append(np.c_[expit(np.abs(gaps)), gaps[:, 0] * c[is_out] > 0])
    table = pd.DataFrame(np.concatenate(found), columns=["implied", "won"]).dropna()
    print(table.groupby(pd.qcut(table["implied"], 4), observed=True).mean().round(3))


def busy() -> None:
    """One judge gives most of the answers, with a simulated taste as strong as the truth."""
    found = []
    for seed in range(10):
        rows, c, judges, truth = simulate(100, 3_000, 8, "picks", seed, careless=False)
        rng, is_busy = np.random.default_rng([seed, 1]), np.arange(3_000) >= 600
        own = np.diff((truth + rng.normal(0, 2, 100))[rows])[:, 0]
        c = np.where(is_busy, np.where(rng.random(3_000) < expit(own), 1, -1), c)
        judges = np.where(is_busy, 8, judges)
        both = (rank(rows[some], c[some], judges=judges[some]) for some in (~is_busy, slice(None)))
        found.append([spearmanr(each.items["score"], truth).statistic for each in both])
    print("Spearman without the busy judge {:.3f}, and with them {:.3f}".format(*np.mean(found, 0)))


def panels(adaptive: str = "no") -> None:
    """Ranks each half of a panel's judges alone, for ten random halvings."""
    answers, known = people_data.read("panels", "judgments"), people_data.read("panels", "panels")
    means, reversed_halvings = [], 0
    for name in known["panel"][known["adaptive"] == adaptive]:
        own, rng, found = answers[answers["panel"] == name], np.random.default_rng(0), []
        rows = pd.factorize(own[["rejected", "chosen"]].to_numpy().ravel())[0].reshape(-1, 2)
        c, judges = np.ones(len(rows)), own["judge"].to_numpy(str)
        for _ in range(10):
            half = np.isin(judges, rng.permutation(np.unique(judges))[::2])
            a, b = (rank(rows[m], c[m], judges=judges[m]).items for m in (half, ~half))
            a, b = a.align(b, join="inner")
            gap, margin = (
                a["score"] - b["score"],
                np.hypot(a["high"] - a["score"], b["high"] - b["score"]),
            )
            found.append([np.mean(abs(gap - gap.mean()) <= margin), a["score"].corr(b["score"])])
        means.append(np.mean(found, axis=0))
        least = np.min(found, axis=0)[1]
        reversed_halvings += sum(correlation < 0 for _, correlation in found)
        flagged = np.mean(rank(rows, c, judges=judges).judges["flag"] != "")
        print(
            "{}: intervals agree {:.2f}, correlation {:.2f} (least {:.2f}), flagged {:.0%}".format(
                name, *means[-1], least, flagged
            ),
            flush=True,
        )
    print("Mean: intervals agree {:.3f}, correlation {:.3f}".format(*np.mean(means, axis=0)))
    print(f"Halvings with a correlation below 0: {reversed_halvings} of {10 * len(means)}")


def adaptive() -> None:
    """The same for panels whose pairs were chosen from earlier answers, which flatters them."""
    panels("yes")


def simulate(
    items: int, answers: int, judges: int, kind: str, seed: int, careless: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns rows, answers, judges and true scores. `careless`: a tenth of the judges guess."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 1.5, items) if kind == "picks" else rng.uniform(0, 0.7, items)
    first = rng.integers(items, size=answers)
    rows = np.c_[first, (first + rng.integers(1, items, size=answers)) % items]
    judge = rng.integers(judges, size=answers)
    gaps = np.diff(truth[rows])[:, 0] * ~(careless & (judge % 10 == 9))
    if kind == "picks":
        return rows, np.where(rng.random(answers) < expit(gaps), 1, -1), judge, truth
    return rows, np.clip(gaps + rng.normal(0, 0.2, answers), -1, 1), judge, truth


def share_held(items: int, answers: int, kind: str, *, careless: bool) -> float:
    held = []
    for seed in range(max(2, 1_000 // items)):
        rows, c, judges, truth = simulate(items, answers, 20, kind, seed, careless)
        found = rank(rows, c, judges=judges).items
        truth = truth[found.index] - truth[found.index].mean()
        held += list((found["low"] <= truth) & (truth <= found["high"]))
    return float(np.mean(held))


def coverage() -> None:
    print("Intervals that hold the truth: with careful judges, and with a tenth who guess")
    for kind in ("picks", "amounts"):
        for items, answers in ((10, 200), (50, 250), (200, 4_000), (2_000, 6_000), (500, 50_000)):
            shares = (share_held(items, answers, kind, careless=flag) for flag in (False, True))
            print(f"{kind}, {items:,} items, {answers:,} answers:", *map("{:.1%}".format, shares))


def one_size(share: float) -> tuple[float, float]:
    rows, c, judges, _ = simulate(*(int(share * n) for n in (1e5, 1e6, 5e3)), "picks", 0)
    seconds = []
    with warnings.catch_warnings(action="ignore", category=ConfDiffWarning):
        for _ in range(3):
            started = time.perf_counter()
            rank(rows, c, judges=judges)
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss * 1024 / 1e9


def size() -> None:
    for share in (0.1, 1):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, memory = pool.submit(one_size, share).result()
        print(f"{int(share * 1e6):,} answers: {seconds:.2f} s, {memory:.2f} GB")


def overhead() -> None:
    """A whole program that fits with judges and writes the report, against one that only fits."""
    fit = (
        "import sys, people_data, confdiff_jax; s = people_data.split(sys.argv[1], 0);"
        "c = confdiff_jax.ConfDiffClassifier(prior=0.5).fit(s.rows, s.c, s.items"
    )
    with TemporaryDirectory() as folder:
        programs = f"{fit})", f"{fit}, judges=s.judges); c.write_report({folder!r} + '/r.html')"
        for name in people_data.SETS:
            plain, full = (
                min(
                    cost_of("-c", program, name, checkout=Path(__file__).parent).seconds
                    for _ in range(2)
                )
                for program in programs
            )
            print(f"{name}: {full:.1f} s against {plain:.1f} s: {full / plain:.2f}")


if __name__ == "__main__":
    each = movies, calibration, busy, panels, adaptive, coverage, size, overhead
    parts = {part.__name__: part for part in each}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    warnings.simplefilter("ignore", ConfDiffWarning)
    parts[parser.parse_args().part]()
