"""Five public sets of real people's judgments, and the protocol that splits and scores them.

Each set is a folder of Parquet files under `people/` in CONFDIFF_DATA_DIR; see docs/datasets.md.
A split trains on 4,000 answers whose items are both training items, and scores items that no
training pair holds.
"""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

TEXT_SETS = ("humour", "politeness", "convincing", "movie_pairs")
SETS = (*TEXT_SETS, "molecules")
ANSWERS = 4_000
_HELD_OUT_SHARE = {"humour": 0.4, "politeness": 0.3, "movie_pairs": 0.3}
_TRUTH = {"humour": "gold_score", "politeness": "gold_score", "movie_pairs": "stars"}


class Split(NamedTuple):
    """Training answers as row numbers into `items`, and the held-out items with their test."""

    items: pd.DataFrame
    rows: np.ndarray
    c: np.ndarray
    judges: np.ndarray
    held_out: pd.DataFrame
    score: Callable[[np.ndarray], float]


def path_of(name: str, table: str) -> Path:
    if "CONFDIFF_DATA_DIR" not in os.environ:
        raise SystemExit("Set CONFDIFF_DATA_DIR to the folder that holds people/.")
    return Path(os.environ["CONFDIFF_DATA_DIR"]) / "people" / name / f"{table}.parquet"


def read(name: str, table: str) -> pd.DataFrame:
    return pd.read_parquet(path_of(name, table))


def rows_of(items: pd.DataFrame, pairs: pd.DataFrame) -> np.ndarray:
    ids = pd.Index(items["id"])
    return np.stack([ids.get_indexer(pairs["item_a"]), ids.get_indexer(pairs["item_b"])], axis=1)


def answers_of(name: str) -> pd.DataFrame:
    """Returns every answer as a pair. A rating is paired with another by the same judge."""
    if not path_of(name, "ratings").exists():
        return read(name, "judgments")
    ratings = read(name, "ratings").astype({"rating": float})
    ratings = ratings.sample(frac=1, random_state=0)
    following = ratings.groupby("judge")[["id", "rating"]].shift(-1)
    pairs = {
        "item_a": ratings["id"],
        "item_b": following["id"],
        "judge": ratings["judge"],
        "diff": (following["rating"] - ratings["rating"]) / np.ptp(ratings["rating"]),
    }
    return pd.DataFrame(pairs).dropna()


def split(name: str, seed: int, *, for_tuning: bool = False) -> Split:
    """Draws one split.

    With `for_tuning`, the held-out items of that split are put aside, and the rest is split again
    in the same way. That is how defaults are compared.
    """
    items, answers, rng = read(name, "items"), answers_of(name), np.random.default_rng(seed)
    rows = rows_of(items, answers)
    usable = np.ones(len(items), bool)
    for _ in range(1 + for_tuning):
        held, score = _hold_out(name, items, usable, answers, rows, rng)
        usable &= ~held
    chosen = rng.permutation(np.flatnonzero(usable[rows].all(axis=1)))
    chosen = chosen if name == "molecules" else chosen[:ANSWERS]
    used, training_rows = np.unique(rows[chosen], return_inverse=True)
    features = items.drop(columns=["id", "smiles"]) if name == "molecules" else items[["text"]]
    return Split(
        features.iloc[used],
        training_rows.reshape(-1, 2),
        answers["diff"].to_numpy(float)[chosen],
        answers["judge"].to_numpy(object)[chosen],
        features[held],
        score,
    )


def topic_folds() -> Iterator[Split]:
    """Yields the published folds of `convincing`: a topic's strict pairs, and all the others'."""
    items, gold = read("convincing", "items"), read("convincing", "gold_pairs")
    gold = gold.dropna(subset="strict_diff")
    rows, sign = rows_of(items, gold), gold["strict_diff"].to_numpy(float)
    for topic in sorted(set(items["topic"])):
        held = (items["topic"] == topic).to_numpy()
        is_tested = held[rows[:, 0]]
        pairs, truth = (np.cumsum(held) - 1)[rows[is_tested]], sign[is_tested]
        yield Split(
            items[["text"]][~held],
            (np.cumsum(~held) - 1)[rows[~is_tested]],
            sign[~is_tested],
            np.full(np.sum(~is_tested), None),
            items[["text"]][held],
            functools.partial(_accuracy, pairs, truth),
        )


def _accuracy(pairs: np.ndarray, sign: np.ndarray, scores: np.ndarray) -> float:
    return np.mean(1 + np.sign(np.diff(scores[pairs])[:, 0]) * sign) / 2


def _hold_out(
    name: str,
    items: pd.DataFrame,
    usable: np.ndarray,
    answers: pd.DataFrame,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Callable[[np.ndarray], float]]:
    """Returns which of the usable items are held out, and the test of their scores."""
    held = np.zeros(len(items), bool)
    if name == "molecules":
        production = np.flatnonzero((answers["round"] == "production") & usable[rows].all(axis=1))
        tested = rng.choice(production, len(production) // 5, replace=False)
        held[rows[tested]] = True
        pairs, picked = (np.cumsum(held) - 1)[rows[tested]], answers["diff"].to_numpy()[tested] > 0
        return held, lambda scores: roc_auc_score(picked, np.diff(scores[pairs])[:, 0])
    if name == "convincing":
        debates = rng.choice(sorted(set(items["debate"][usable])), 4, replace=False)
        held = items["debate"].isin(debates).to_numpy()
        gold = read(name, "gold_pairs").dropna(subset="strict_diff")
        gold = gold[held[rows_of(items, gold)].all(axis=1)]
        pairs, sign = rows_of(items[held], gold), gold["strict_diff"].to_numpy(float)
        return held, functools.partial(_accuracy, pairs, sign)
    count = round(_HELD_OUT_SHARE[name] * usable.sum())
    held[rng.choice(np.flatnonzero(usable), count, replace=False)] = True
    return held, lambda scores: spearmanr(scores, items[_TRUTH[name]][held]).statistic
