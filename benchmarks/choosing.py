"""Chosen pairs against random ones, in batches of 50.

`simulated`: seven-point answers with noise 0.15, on four tasks, with the intervals' coverage.
`recorded`: choosing among the pairs that people answered. `ranking`: 100 items with no
features. `cost`: time and memory.
The rule was settled on other seeds: `--seed 100`.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import people_data
from scipy.special import expit
from simulated_judges import buttons
from sklearn.ensemble import ExtraTreesClassifier

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, choose_pairs, rank
from confdiff_jax.analysis.fitting.choosing import choose, random_pairs
from confdiff_jax.analysis.tables import frames
from confdiff_jax.judgments import Judgments, pair_keys
from confdiff_jax.papers import datasets
from confdiff_jax.papers.judges import corrupt

BATCH, POOL, TEST_ROWS = 50, 3_000, 2_000
RANDOM_COUNTS, RANKED_ANSWERS = (300, 500, 600), 1_000


def tasks() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    pendigits, letter, optdigits = map(datasets.load, ("pendigits", "letter", "optdigits"))
    yield "Pendigits, even", pendigits.items, pendigits.classes % 2 == 0
    eights = np.flatnonzero(pendigits.classes == 8)
    others = np.flatnonzero(pendigits.classes != 8)
    rare = np.concatenate([others, eights[: round(len(others) * 3 / 97)]])
    yield "Pendigits, 3% eights", pendigits.items[rare], pendigits.classes[rare] == 8
    yield "Letter, A to M", letter.items, letter.classes < 13
    yield "Optdigits, even", optdigits.items, optdigits.classes % 2 == 0


def in_batches(
    X: np.ndarray, answer: Callable[[np.ndarray], np.ndarray], count: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, c, at_random = np.empty((0, 2), int), np.empty(0), np.empty(0, bool)
    while len(rows) < count:
        new, is_random = choose_pairs(X, BATCH, rows, c, random_state=seed)
        rows, c, at_random = np.r_[rows, new], np.r_[c, answer(new)], np.r_[at_random, is_random]
    return rows, c, at_random


def one_run(X: np.ndarray, y: np.ndarray, seed: int) -> tuple[list[float], list[bool | None]]:
    """Returns the test errors, chosen pairs first, and whether their intervals held the truth."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(X))
    pool, test = order[:POOL], order[POOL : POOL + TEST_ROWS]
    judge = ExtraTreesClassifier(40, random_state=seed).fit(X, y)
    belief = judge.predict_proba(X)[:, 1]

    def answer(rows: np.ndarray) -> np.ndarray:
        exact = np.diff(belief[pool][rows])[:, 0]
        return corrupt(rng, exact, additive_noise=0.15, scale_points=7)

    def error(classifier: ConfDiffClassifier) -> float:
        return float(np.mean((classifier.decision_function(X[test]) >= 0) != y[test]))

    rows, c, at_random = in_batches(X[pool], answer, 300, seed)
    chosen = ConfDiffClassifier().fit(rows, c, X[pool], at_random=at_random)
    rows = random_pairs(POOL, max(RANDOM_COUNTS), rng)
    c = answer(rows)
    at_random = [ConfDiffClassifier().fit(rows[:n], c[:n], X[pool]) for n in RANDOM_COUNTS]
    (low, high), accuracy = chosen.prior_interval_, chosen.summary_["accuracy"]
    held = accuracy and accuracy["low"] <= 1 - error(chosen) <= accuracy["high"]
    return [error(each) for each in (chosen, *at_random)], [low <= belief.mean() <= high, held]


def simulated(seeds: range) -> None:
    print(f"Test error: 300 chosen, then {RANDOM_COUNTS} random")
    means, held = [], []
    for name, X, y in tasks():
        errors, covered = zip(*(one_run(X, y, seed) for seed in seeds), strict=True)
        means.append(np.mean(errors, axis=0))
        held += covered
        print(f"  {name}: {', '.join(f'{error:.4f}' for error in means[-1])}", flush=True)
    print("  Geometric mean:", ", ".join(f"{e:.4f}" for e in np.exp(np.log(means).mean(axis=0))))
    for name, outcomes in zip(("prior", "accuracy"), zip(*held, strict=True), strict=True):
        given = [outcome for outcome in outcomes if outcome is not None]
        print(f"The interval of the {name} held the truth in {sum(given)} of {len(given)} runs")


def recorded(seeds: range, count: int = 500) -> None:
    for name in ("movie_pairs", "humour"):
        scores = []
        for seed in seeds:
            split = people_data.split(name, seed)
            # Each pair has its first recorded answer, and the splits come shuffled.
            keys, first = np.unique(pair_keys(split.rows), return_index=True)
            table, asked = frames.of_caller(split.items), np.empty(0, int)
            while len(asked) < count:
                so_far = Judgments.of(split.rows[asked], split.c[asked]) if len(asked) else None
                new = choose(table, BATCH, so_far, seed, candidates=split.rows[first]).rows
                asked = np.r_[asked, first[np.searchsorted(keys, pair_keys(new))]]
            fits = (
                ConfDiffClassifier().fit(split.rows[some], split.c[some], split.items)
                for some in (asked, np.sort(first)[:count])
            )
            scores.append([split.score(fit.decision_function(split.held_out)) for fit in fits])
        chosen, random = np.mean(scores, axis=0)
        error = np.std(np.diff(scores), ddof=1) / np.sqrt(len(scores))
        print(f"{name}, {count} pairs: chosen {chosen:.3f}, random {random:.3f} (± {error:.3f})")


def correlations(
    truth: np.ndarray, answer: Callable, is_chosen: bool, seed: int
) -> Iterator[float]:
    """Yields the ranking's correlation with the truth after each batch."""
    rng, rows, c = np.random.default_rng(seed), np.empty((0, 2), int), np.empty(0)
    at_random = np.empty(0, bool)
    while len(rows) < RANKED_ANSWERS:
        if is_chosen:
            new, is_random = choose_pairs(len(truth), BATCH, rows, c, random_state=seed)
        else:
            new, is_random = random_pairs(len(truth), BATCH, rng, rows), np.ones(BATCH, bool)
        at_random = np.r_[at_random, is_random]
        rows, c = np.r_[rows, new], np.r_[c, answer(np.diff(truth[new])[:, 0], rng)]
        scores = rank(rows, c, at_random=at_random).items["score"]
        scores = scores.reindex(range(len(truth)), fill_value=0)
        yield np.corrcoef(scores, truth)[0, 1]


def ranking(seeds: range) -> None:
    def picks(spread: float) -> Callable:
        return lambda gaps, rng: np.sign(spread * gaps + rng.logistic(size=len(gaps)))

    def with_lapses(gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        careful = np.sign(gaps + rng.normal(0, 0.5, len(gaps)))
        return np.where(rng.random(len(gaps)) < 0.1, rng.choice([-1, 1], len(gaps)), careful)

    judges = {
        "picks, spread 1": picks(1),
        "picks, spread 2": picks(2),
        "picks, spread 3": picks(3),
        "careful picks, a tenth at random": with_lapses,
        "seven buttons": lambda gaps, rng: buttons(0.5 * (gaps + rng.normal(0, 0.8, len(gaps)))),
    }
    counts = np.arange(BATCH, RANKED_ANSWERS + 1, BATCH)
    print("100 items: the chosen pairs that match 300, 600 and 1,000 random ones")
    for name, answer in judges.items():
        truths = {seed: np.random.default_rng([seed, 1]).normal(size=100) for seed in seeds}
        chosen, random = (
            np.mean([list(correlations(t, answer, how, s)) for s, t in truths.items()], axis=0)
            for how in (True, False)
        )
        reached = {n: random[counts == n][0] for n in (300, 600, 1_000)}
        needed = {
            n: np.interp(r, np.maximum.accumulate(chosen), counts) for n, r in reached.items()
        }
        found = (f"{m:.0f} for {reached[n]:.3f} ({1 - m / n:.0%} fewer)" for n, m in needed.items())
        print(f"  {name}: {', '.join(found)}", flush=True)


def cost(_: range) -> None:
    for items in (100_000, 10_000):
        rng = np.random.default_rng(0)
        X, rows = rng.normal(size=(items, 50)), random_pairs(items, 2_000, rng)
        c = corrupt(rng, np.diff(expit(3 * X[rows, 0]))[:, 0], additive_noise=0.15, scale_points=7)
        started = time.perf_counter()
        choose_pairs(X, BATCH, rows, c)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{items:,} items: {time.perf_counter() - started:.1f} s, {memory:.2f} GB")
    for model in ("gp", None):
        started = time.perf_counter()
        learner = ConfDiffClassifier(model=model).fit(rows, c, X).summary_["learner"]
        print(f"A fit with model={model} ({learner}): {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, recorded, ranking, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=8)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConfDiffWarning)
    parts[arguments.part](range(arguments.seed, arguments.seed + arguments.seeds))
