"""Leaderboards of simulated systems, whose true order is known.

python benchmarks/simulated_boards.py length     judges who like long outputs, and --control length
python benchmarks/simulated_boards.py promise    doing what is said to tell two neighbours apart
python benchmarks/simulated_boards.py choosing   chosen pairs, against random ones
python benchmarks/simulated_boards.py speed      a million battles, beside arena-rank. Run it alone.

Unlike the model, the prompts' effects have heavy tails and differ in size between systems, the
judges' noise is normal, and their liking for length is for its logarithm and differs between them.
"""

import resource
import sys
import time
import warnings
from typing import NamedTuple

import numpy as np
import other_boards
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import kendalltau

from confdiff_jax import rank
from confdiff_jax.analysis.fitting import choosing
from confdiff_jax.analysis.fitting.board.choosing import Outputs
from confdiff_jax.classifier.ranking import Ranking
from confdiff_jax.judgments import Judgments

JUDGES, TIE, NOISE = 20, 0.4, 1.4


class World(NamedTuple):
    """`quality` and `log_length` have a row for each prompt, and a column for each system."""

    truth: np.ndarray
    quality: np.ndarray
    log_length: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(
        cls, seed: int, systems: int, prompts: int, spread: float = 0.7, erratic: float = 1.0
    ) -> "World":
        rng = np.random.default_rng(seed)
        truth, shape = rng.normal(0, spread, systems), (prompts, systems)
        on_prompts = erratic * rng.uniform(0.3, 0.9, systems) * rng.standard_t(5, shape)
        log_length = rng.normal(0, 0.5, systems) + rng.normal(0, 0.4, shape)
        return cls(truth, truth + on_prompts, log_length, rng)

    def votes(self, prompt: np.ndarray, rows: np.ndarray | None = None, liking: float = 0) -> dict:
        """Returns `rank`'s arguments, for a vote on each `prompt`. By default pairs are random.

        `longer` is what `--control length` measures.
        """
        rng, count, systems = self.rng, len(prompt), len(self.truth)
        if rows is None:
            first = rng.integers(systems, size=count)
            rows = np.c_[first, (first + rng.integers(1, systems, count)) % systems]
        judge = rng.integers(JUDGES, size=count)
        gap, longer = (np.diff(each[prompt[:, None], rows])[:, 0] for each in self[1:3])
        gap += liking * (0.5 + judge / JUDGES) * longer
        seen = gap + rng.normal(0, NOISE, count)
        c = np.sign(seen) * (abs(seen) > TIE)
        return {
            "rows": rows,
            "c": c,
            "judges": judge,
            "within": prompt,
            "longer": np.tanh(longer / 2),
        }

    def true_scores(self) -> np.ndarray:
        """Returns Bradley-Terry's scores from very many votes, by judges with no liking."""
        many = self.votes(self.rng.integers(len(self.quality), size=300_000))
        (a, b), scores = many["rows"].T, np.zeros(len(self.truth))
        for _ in range(40):
            error = (many["c"] + 1) / 2 - expit(scores[b] - scores[a])
            scores += (
                2.5 * (np.bincount(b, error) - np.bincount(a, error)) / np.bincount(np.r_[a, b])
            )
        return scores - scores.mean()


def ranked(*batches: dict, control: bool = False) -> Ranking:
    votes = {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}
    longer = votes.pop("longer")
    return rank(**votes, answers="picks", controls={"length": longer} if control else None)


def length() -> None:
    for prompts, count in ((1_000, 10_000), (200, 4_000), (30, 600)):
        runs = []
        for seed in range(40):
            world = World.of(seed, systems=12, prompts=20_000)
            votes, truth = world.votes(np.arange(count) % prompts, liking=1.5), world.true_scores()
            plain, found = (ranked(votes, control=each).items for each in (False, True))
            fair = ranked(world.votes(np.arange(count) % prompts)).items
            taus = (kendalltau(each.score, world.truth).statistic for each in (plain, found, fair))
            runs.append([*taus, np.mean((found.low <= truth) & (truth <= found.high))])
        without, tau, if_fair, coverage = np.mean(runs, axis=0)
        print(
            f"12 systems, {count:,} votes on {prompts} prompts: Kendall's τ {tau:.2f} (worst run "
            f"{np.min(runs, axis=0)[1]:.2f}), and {without:.2f} with no control. "
            f"Judges with no liking give {if_fair:.2f}. Coverage {coverage:.2f}."
        )


def promise() -> None:
    """Does what the board says of its highest close neighbours, and sees if they come apart."""
    designs = [(2, 6, 40, 1), (4, 30, 10, 1), (6, 60, 3, 1), (3, 100, 1, 1), (12, 600, 6, 0.1)]
    runs = []
    for seed in range(500):
        systems, prompts, each, erratic = design = designs[seed % len(designs)]
        world = World.of(seed, systems, prompts=50_000, spread=0.5, erratic=erratic)
        first = world.votes(np.arange(prompts * each) % prompts)
        if not (neighbours := ranked(first).board()["neighbours"]):
            continue
        plans = {"prompts": neighbours[0]}
        if lacking_votes := [pair for pair in neighbours if pair["need"]["votes"]]:
            plans["votes"] = lacking_votes[0]
        for name, pair in plans.items():
            need = pair["need"]
            prompt = prompts + np.arange(need["prompts"] * each) % need["prompts"]
            if name == "votes":
                prompt = np.arange(need["votes"]) % prompts
            more = world.votes(prompt)
            if need["with_new_judges"]:
                more["judges"] += JUDGES * (
                    np.arange(len(prompt)) % (1 + need["prompts"] // prompts)
                )
            board = ranked(first, more)._figures.board
            a, b = (
                list(map(board.name, range(systems))).index(pair[s]) for s in ("ahead", "behind")
            )
            gap = board.gap(a, b)
            runs.append({"more": name, "design": design, "apart": gap.low * gap.high > 0})
    table = pd.DataFrame(runs)
    for keys in (["more"], ["more", "design"]):
        print(table.groupby(keys).apart.agg(["mean", "sem", "count"]).round(2))


def chosen_pairs() -> None:
    systems, prompts, batch, runs = 8, 300, 50, []
    system, prompt = np.tile(np.arange(systems), prompts), np.repeat(np.arange(prompts), systems)
    for seed in range(30):
        for way in ("random", "chosen"):
            world, batches = World.of(seed, systems, prompts), []
            answers, offered = None, choosing.pairs_within(prompt, world.rng)
            for _ in range(12):
                rows = choosing.choose(
                    np.empty((len(system), 0)),
                    batch,
                    answers,
                    seed,
                    candidates=offered,
                    outputs=Outputs(system, prompt),
                    only_at_random=way == "random",
                ).rows
                batches.append(world.votes(prompt[rows[:, 0]], system[rows]))
                new = Judgments.of(rows, batches[-1]["c"], kind="picks")
                answers = answers.followed_by(new) if answers else new
            ranking, used = ranked(*batches), np.unique(prompt[answers.rows])
            tau = kendalltau(ranking.items.score, world.truth).statistic
            runs.append(
                {
                    "way": way,
                    "τ": tau,
                    "open": len(ranking.board()["neighbours"]),
                    "prompts": len(used),
                }
            )
    print(pd.DataFrame(runs).groupby("way").agg(["mean", "sem"]).round(3))


def speed() -> None:
    """Each battle has a prompt of its own, as in an arena."""
    rng, count, systems = np.random.default_rng(0), 1_000_000, 200
    truth, manner = rng.normal(0, 0.6, systems), rng.normal(0, 0.4, (systems, 4))
    first = rng.integers(systems, size=count)
    rows = np.c_[first, (first + rng.integers(1, systems, count)) % systems]
    style = np.diff(manner[rows], axis=1)[:, 0] + rng.normal(0, 0.6, (count, 4))
    seen = np.diff(truth[rows])[:, 0] + style @ [0.6, 0.1, 0.1, 0.1] + logit(rng.random(count))
    c = np.sign(seen) * (abs(seen) > TIE)
    controls = {f"style {n}": column for n, column in enumerate(style.T)}
    rank([[0, 1]], [1])  # Neither side's imports are timed.
    start = time.perf_counter()
    ours = rank(rows, c, within=np.arange(count), controls=controls).items.score
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Ours: {seconds:.1f} s, {peak / 1e6:.2f} GB, τ {kendalltau(ours, truth).statistic:.3f}")
    names = {"model_a": rows[:, 0].astype(str), "model_b": rows[:, 1].astype(str), "c": c}
    theirs = other_boards.run("with_style", pd.DataFrame(names | controls))
    tau = kendalltau([theirs["scores"][str(n)] for n in range(systems)], truth).statistic
    print(f"arena-rank: {theirs['seconds']:.1f} s, {theirs['gigabytes']:.2f} GB, τ {tau:.3f}")


if __name__ == "__main__":
    parts = {"length": length, "promise": promise, "choosing": chosen_pairs, "speed": speed}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    warnings.simplefilter("ignore")
    parts[sys.argv[1]]()
