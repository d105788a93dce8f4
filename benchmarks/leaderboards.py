"""Leaderboards from real people's votes on systems' outputs.

python benchmarks/leaderboards.py halves     whether two halves of the prompts agree
python benchmarks/leaderboards.py log-loss   on new prompts, beside other_boards.py's libraries
python benchmarks/leaderboards.py model      the votes that a model judge saves, on mt_bench
"""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import other_boards
import pandas as pd
from people_data import read
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from confdiff_jax.analysis import tables
from confdiff_jax.analysis.fitting.preparation import with_model_judges
from confdiff_jax.analysis.reporting import ranking_output
from confdiff_jax.classifier import rank_files
from confdiff_jax.classifier.judged import Judged

SETS = ("llmfao", "mt_bench", "grammar_systems")
HALVINGS, RESAMPLES, DRAWS = 30, 100, 30
BUDGETS = (50, 100, 200, 400, 800)


def battles_of(name: str, table: str = "judgments") -> pd.DataFrame:
    """Returns a row for each vote. The pairs from one screen of ranked outputs share a `screen`."""
    items, votes = read(name, "items").set_index("id"), read(name, table)
    a, b = (items.loc[votes[side]].reset_index() for side in ("item_a", "item_b"))
    columns = {"model_a": a.system, "model_b": b.system}
    columns["prompt"] = a.prompt.map({p: n for n, p in enumerate(items.prompt.unique())})
    columns |= {
        "c": votes["diff"],
        "judge": votes.judge,
        "screen": votes.get("ranking", votes.index),
    }
    return pd.DataFrame(columns | {"longer": np.sign(b.text.str.len() - a.text.str.len())})


def board(battles: pd.DataFrame, *, prompts: bool = True, models: tuple = ()) -> pd.DataFrame:
    """Returns what `confdiff rank` makes of a file of these votes."""
    columns = ["model_a", "model_b", "c", "judge", *["prompt"] * prompts]
    columns += ["screen"] * (battles.screen.nunique() < len(battles) and not models)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "votes.parquet"
        battles[columns].rename(columns={"c": "diff", "screen": "ranking"}).to_parquet(path)
        options = tables.Options(answers="picks", context=(), each_question=True)
        items, answers, _ = tables.read_pairs(path, None, options, features_required=False)
    (ranking,) = rank_files.rankings(Judged(items, with_model_judges(answers, models)))
    return ranking_output.table([ranking]).set_index("id")


def halves_of(battles: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    prompts, rng = battles.prompt.unique(), np.random.default_rng(0)
    for _ in range(HALVINGS):
        is_first = battles.prompt.isin(rng.permutation(prompts)[::2])
        yield battles[is_first], battles[~is_first]


def bootstrap_width(battles: pd.DataFrame) -> float:
    """Returns the mean width of Bradley-Terry's 95% intervals, from resampled prompts."""
    cells = battles.assign(won=(battles.c + 1) / 2, lost=(1 - battles.c) / 2)
    cells = cells.groupby(["prompt", "model_a", "model_b"], as_index=False)[["won", "lost"]].sum()
    pair, pairs = pd.MultiIndex.from_frame(cells[["model_a", "model_b"]]).factorize()
    rows, names = pd.factorize(np.array(pairs.tolist()).ravel())
    design = np.diff(np.eye(len(names))[rows.reshape(-1, 2)], axis=1)[:, 0]
    prompt, rng, found = pd.factorize(cells.prompt)[0], np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        count = prompt.max() + 1
        times = rng.multinomial(count, np.ones(count) / count)[prompt]
        weight = np.r_[np.bincount(pair, times * cells.won), np.bincount(pair, times * cells.lost)]
        model = LogisticRegression(C=10, fit_intercept=False, solver="newton-cholesky")
        found.append(
            model.fit(np.r_[design, design], np.repeat([1, 0], len(design)), weight).coef_[0]
        )
    return float(2 * 1.96 * np.std(found, axis=0, ddof=1).mean())


def halves() -> None:
    def share_agreeing(first: pd.DataFrame, second: pd.DataFrame) -> float:
        gaps = (first.score - second.score).dropna()
        margins = 1.96 * np.hypot(first.se[gaps.index], second.se[gaps.index])
        return float(np.mean(abs(gaps - gaps.mean()) <= margins))

    def width(battles: pd.DataFrame, found: pd.DataFrame) -> float:
        return (found.high - found.low).mean() / bootstrap_width(battles)

    for name in SETS:
        battles, runs = battles_of(name), []
        for both in halves_of(battles):
            ours, plain = ([board(half, prompts=p) for half in both] for p in (True, False))
            runs.append([share_agreeing(*ours), share_agreeing(*plain), width(both[0], ours[0])])
        (agreeing, plainly, wide), whole = np.mean(runs, axis=0), width(battles, board(battles))
        print(
            f"{name}: {agreeing:.2f} agree (worst halving {np.min(runs, axis=0)[0]:.2f}; "
            f"without prompts {plainly:.2f}). Width over the bootstrap's: {whole:.2f} on all "
            f"prompts, {wide:.2f} on half.",
            flush=True,
        )


def log_loss() -> None:
    def loss(scores: dict, test: pd.DataFrame) -> float:
        scores = pd.Series(scores) - np.median(list(scores.values()))
        a, b = (test[side].map(scores).fillna(0) for side in ("model_a", "model_b"))
        chance, won = np.clip(expit(b - a), 0.001, 0.999), (test.c + 1) / 2
        return float(-np.mean(won * np.log(chance) + (1 - won) * np.log1p(-chance)))

    for name in SETS:
        splits = list(halves_of(battles_of(name)))
        for share in (1, 0.1):
            rng, trains = np.random.default_rng(0), []
            for train, _ in splits:
                screens = rng.permutation(train.screen.unique())
                trains.append(train[train.screen.isin(screens[: round(share * len(screens))])])
            numbered = pd.concat(each.assign(fit=n) for n, each in enumerate(trains))
            losses = pd.DataFrame(
                {who: loss(scores, test) for who, scores in (theirs | {"ours": ours}).items()}
                for theirs, ours, (_, test) in zip(
                    other_boards.run("scores", numbered),
                    (board(each).score.to_dict() for each in trains),
                    splits,
                    strict=True,
                )
            )
            behind = losses.drop(columns="ours").sub(losses.ours, axis=0)
            others = (
                f"{who} {each.mean():+.4f} ± {each.sem():.4f}" for who, each in behind.items()
            )
            print(f"{name}, {share:.0%} of votes: {losses.ours.mean():.4f};", *others, flush=True)


def model() -> None:
    """The error is the root mean square distance from the board of all people's votes."""
    people, real = battles_of("mt_bench"), battles_of("mt_bench", "model_judgments")
    real, truth = real.assign(judge="model"), board(people).score
    favourite = (real.model_b == truth.idxmin()).astype(int) - (real.model_a == truth.idxmin())
    judges = {
        "GPT-4": real,
        "GPT-4, but always for the worst system": real.assign(
            c=favourite.where(favourite != 0, real.c)
        ),
        "always for the longer": real.assign(c=real.longer),
        "at random": real.assign(c=np.random.default_rng(0).choice([-1, 1], len(real))),
    }
    runs = []
    for budget in BUDGETS:
        for draw in range(DRAWS):
            some = people.sample(budget, random_state=draw)
            boards = {n: board(pd.concat([some, j]), models=("model",)) for n, j in judges.items()}
            boards["people alone"] = board(some)
            errors = {name: (each.score - truth).std(ddof=0) for name, each in boards.items()}
            runs.append(errors | {"votes": budget})
    errors = pd.DataFrame(runs).set_index("votes")
    alone = errors.pop("people alone")
    curve = np.log(alone.groupby("votes").mean()[::-1]), np.log(BUDGETS[::-1])
    print("People alone:", alone.groupby("votes").mean().round(3).to_dict())
    for name, own in errors.items():
        print(name)
        for budget, change in (own - alone).groupby("votes"):
            matched = np.exp(np.interp(np.log(own[budget].mean()), *curve))
            print(
                f"  {budget} votes: error {change.mean():+.3f} ± {change.sem():.3f}, "
                f"as good as {matched:.0f} without it"
            )


if __name__ == "__main__":
    parts = {"halves": halves, "log-loss": log_loss, "model": model}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    warnings.simplefilter("ignore")
    parts[sys.argv[1]]()
