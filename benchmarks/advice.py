"""Tests the advice by following it: whole collections that double their answers until told to end.

    python benchmarks/advice.py simulated [--runs 2] [--first-seed 0]
    python benchmarks/advice.py replays [--runs 4]

A gain is the change in the share of new pairs that are put in the judges' order. The thresholds in
`reporting/steps.py` were set on simulations from `--first-seed 100`.
"""

import argparse
import collections
import itertools
import math
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from people_data import read, rows_of
from scipy.special import expit
from simulated_judges import JUDGES, KINDS, Kind, Study

from confdiff_jax import ConfDiffClassifier, rank
from confdiff_jax.analysis.reporting.advice import Advice, Circumstances, advise

FIRST_ANSWERS, MOST_ANSWERS, TEST_PAIRS = 50, 60_000, 40_000
SIZES = (20, 100, 500, 2_000)
NOISE = KINDS["picks"]._replace(answers=lambda s: s.rng.choice([-1.0, 1.0], len(s.judge)))
QUESTIONS = {
    "easy": KINDS["buttons, clear classes, 18% positive"],
    "hard": KINDS["picks"]._replace(answers=lambda s: np.sign(s.gaps(noise=2.5))),
    "tastes": KINDS["picks and ties, with tastes"],
    "unequal judges": KINDS["buttons, very unequal judges"],
    "noise": NOISE,
}


class World(NamedTuple):
    """All the answers that there can be, in the order of asking, and a test of new ones.

    Attributes:
        features: are None for a ranking, whose `test` then takes the scores of the judged items.
        test: takes the scores of the `new_items`.
    """

    name: str
    items: int
    rows: np.ndarray
    c: np.ndarray
    judges: np.ndarray
    test: Callable[[np.ndarray], float]
    features: Any = None
    new_items: Any = None


def agreement(rows: np.ndarray, lean: np.ndarray) -> Callable[[np.ndarray], float]:
    """Returns the test on pairs whose answers favour b by `lean`, from -1 to 1."""
    return lambda scores: (1 + np.mean(np.sign(np.diff(scores[rows])[:, 0]) * lean)) / 2


def random_pairs(items: int, count: int, rng: np.random.Generator) -> np.ndarray:
    first = rng.integers(items, size=count)
    return np.c_[first, (first + rng.integers(1, items, size=count)) % items]


def simulated(name: str, kind: Kind, items: int, is_ranking: bool, seed: int) -> World:
    """No judge gets a pair twice. The test's answers are by the same judges."""
    rng = np.random.default_rng([seed, items])
    X, log_odds = kind.question.items(rng, items + 2_000)
    efforts = np.divide(kind.efforts, sum(kind.efforts))
    asked = np.c_[
        np.sort(random_pairs(items, 2 * MOST_ANSWERS, rng)),
        rng.choice(JUDGES, 2 * MOST_ANSWERS, p=efforts),
    ]
    asked = pd.DataFrame(asked).drop_duplicates().to_numpy()
    tested = random_pairs(items if is_ranking else 2_000, TEST_PAIRS, rng)
    rows = np.r_[rng.permuted(asked[:, :2], axis=1), tested + items * (not is_ranking)]
    judges = np.r_[asked[:, 2], rng.choice(JUDGES, TEST_PAIRS, p=efforts)]
    c, count = kind.answers(Study(log_odds[rows], X[rows], judges, rng)), len(asked)
    test = agreement(tested[c[count:] != 0], np.sign(c[count:][c[count:] != 0]))
    name = f"{'ranking' if is_ranking else 'classifier'}, {name}, {items} items"
    world = World(name, items, rows[:count], c[:count], judges[:count], test)
    return world if is_ranking else world._replace(features=X[:items], new_items=X[items:])


def simulations(seeds: range) -> Iterator[World]:
    for seed, items, (name, kind), is_ranking in itertools.product(
        seeds, SIZES, QUESTIONS.items(), (False, True)
    ):
        yield simulated(name, kind, items, is_ranking, seed)


def replays(seeds: range) -> Iterator[World]:
    """Texts are tested on held-out items, as all the answers rank them. Panels hold answers out."""
    for name in ("movie_pairs", "readability"):
        items, answers = read(name, "items"), read(name, "judgments")
        rows, c, judges = rows_of(items, answers), answers["diff"].to_numpy(), answers["judge"]
        truth = rank(rows, c, judges=judges).items["score"].reindex(range(len(items))).fillna(0)
        for seed in seeds:
            rng = np.random.default_rng(seed)
            is_new = rng.random(len(items)) < 0.3
            kept = rng.permutation(np.flatnonzero(~is_new[rows].any(axis=1)))
            tested = random_pairs(is_new.sum(), TEST_PAIRS, rng)
            lean = 2 * expit(np.diff(truth.to_numpy()[is_new][tested])[:, 0]) - 1
            yield World(
                f"classifier, {name}",
                int(np.sum(~is_new)),
                (np.cumsum(~is_new) - 1)[rows[kept]],
                c[kept],
                judges.to_numpy()[kept],
                agreement(tested, lean),
                items[["text"]][~is_new],
                items[["text"]][is_new],
            )
    panels, answers = read("panels", "panels"), read("panels", "judgments")
    for name, seed in itertools.product(panels.query("adaptive == 'no'")["panel"], seeds):
        own = answers[answers["panel"] == name].sample(frac=1, random_state=seed)
        rows = pd.factorize(own[["rejected", "chosen"]].to_numpy().ravel())[0].reshape(-1, 2)
        if len(own) >= 1_500:  # Fewer leave too few to measure a gain on.
            used, judges = 6 * len(own) // 10, own["judge"].to_numpy()
            test = agreement(rows[used:], np.ones(1))
            yield World(
                f"ranking, {name}", rows.max() + 1, rows[:used], np.ones(used), judges[:used], test
            )


def stage(world: World, count: int) -> tuple[Advice, float]:
    """Fits the first answers. Returns the advice, and the true agreement."""
    rows, c, judges = (each[:count] for each in (world.rows, world.c, world.judges))
    at = Circumstances(
        is_collection=True, items=world.items, pairs_left=len(world.c) - len(c), labels_left=0
    )
    if world.features is None:
        ranking = rank(rows, c, judges=judges)
        scores = ranking.items["score"].reindex(range(world.items)).fillna(0).to_numpy()
        return advise(ranking._figures.findings, at), world.test(scores)
    model = ConfDiffClassifier().fit(rows, c, world.features, judges=judges)
    advice = advise(model._fitted.figures(model._fit).findings, at)
    return advice, world.test(model.decision_function(world.new_items))


def promise_of(advice: Advice) -> float | None:
    """Returns the gain that the user is told to expect from twice the answers, if any."""
    told = re.search(r"That should add about (half a|[\d.]+) point", " ".join(advice.lines()))
    return told and float(told[1].replace("half a", "0.5")) / 100


def follow(world: World, outcomes: dict[str, list[bool]]) -> None:
    count, said = FIRST_ANSWERS, []
    advice, now = stage(world, count)
    while advice.action in ("continue", "stop") and count < min(MOST_ANSWERS, len(world.c)):
        later, then = stage(world, 2 * count)
        promised = promise_of(advice)
        if 2 * count <= len(world.c) and advice.action == "stop":
            outcomes['after "stop", twice the answers add under 1.5 points'].append(
                then - now < 0.015
            )
            said.append(f"then {100 * (then - now):+.1f}")
        elif 2 * count <= len(world.c) and promised:
            outcomes["twice the answers add half of the promise"].append(then - now >= promised / 2)
            said.append(f"{count}: {100 * promised:g} promised, {100 * (then - now):+.1f}")
        if advice.action == "stop":
            break
        count, advice, now = 2 * count, later, then
    outcomes["the collection ends"].append(advice.action != "continue")
    end = f"{advice.action} at {min(count, len(world.c)):,} ({now:.3f})"
    print(f"{world.name}: {end}. {'; '.join(said)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("worlds", choices=["simulated", "replays"])
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    results: dict[str, list[bool]] = collections.defaultdict(list)
    seeds = range(given.first_seed, given.first_seed + given.runs)
    for each in (simulations if given.worlds == "simulated" else replays)(seeds):
        follow(each, results)
    for claim, held in results.items():
        print(f"{claim}: {sum(held)} of {len(held)} ({math.floor(100 * np.mean(held))}%)")
