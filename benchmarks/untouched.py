"""Four more sets of people's judgments, which no default was tuned on, beside ten-line baselines.

Each baseline gets the penalty that is best on the test answers, which favours it.
"""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
import people_data
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, rank

PENALTIES = (0.1, 0.3, 1, 3, 10, 30, 100)
Scores = dict[str, np.ndarray]


def load(name: str, question: str | None = None) -> tuple:
    items, answers = people_data.read(name, "items"), people_data.read(name, "judgments")
    answers = answers[answers["question"] == question] if question else answers
    return (
        items,
        people_data.rows_of(items, answers),
        answers["diff"].to_numpy(float),
        answers["judge"].to_numpy(object),
    )


def ridges(X: sparse.csr_array, rows: np.ndarray, c: np.ndarray) -> Scores:
    differences = X[rows[:, 1]] - X[rows[:, 0]]
    return {
        f"ridge {a}": X @ Ridge(a, fit_intercept=False).fit(differences, c).coef_ for a in PENALTIES
    }


def in_order(scores: np.ndarray, rows: np.ndarray, c: np.ndarray) -> float:
    return (1 + np.mean(np.sign(np.diff(scores[rows])[:, 0] * c)[c != 0])) / 2


def on_new_texts(name: str, question: str | None, splits: int) -> Iterator[dict[str, float]]:
    """Holds out 30% of the items, or of the topics, and tests on the answers among them."""
    items, rows, c, judges = load(name, question)
    unit = items["topic"].factorize()[0] if "topic" in items else np.arange(len(items))
    words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True)
    for seed in range(splits):
        rng = np.random.default_rng(seed)
        held = (rng.permutation(unit.max() + 1) < 0.3 * unit.max())[unit]
        train = rng.permutation(np.flatnonzero(~held[rows].any(axis=1)))[: people_data.ANSWERS]
        texts, test = items[["text"]], held[rows].all(axis=1)
        X = words.fit(texts["text"][~held]).transform(texts["text"])
        length = texts["text"].str.len().to_numpy(float)
        scores = ridges(X, rows[train], c[train]) | {"length": length, "shortness": -length}
        own_rows = (np.cumsum(~held) - 1)[rows[train]]
        fitted = ConfDiffClassifier().fit(own_rows, c[train], texts[~held], judges=judges[train])
        scores["ours"] = fitted.decision_function(texts)
        yield {key: in_order(each, rows[test], c[test]) for key, each in scores.items()}


def ranked(count: int, rows: np.ndarray, c: np.ndarray, judges: np.ndarray) -> Scores:
    ours = rank(rows, c, judges=judges).items["score"].reindex(range(count), fill_value=0)
    return ridges(sparse.eye_array(count, format="csr"), rows, c) | {"ours": ours.to_numpy()}


def videos() -> Iterator[dict[str, float]]:
    items, rows, c, judges = load("videos", "largely_recommended")
    for seed in range(5):
        test = np.random.default_rng(seed).random(len(c)) < 0.2
        scores = ranked(len(items), rows[~test], c[~test], judges[~test])
        yield {key: in_order(each, rows[test], c[test]) for key, each in scores.items()}


def voices() -> Iterator[dict[str, float]]:
    items, rows, c, judges = load("voices")
    for seed in range(60):
        some = np.random.default_rng(seed).permutation(len(c))[: (60, 120, 240)[seed % 3]]
        scores = ranked(len(items), rows[some], c[some], judges[some])
        yield {key: spearmanr(each, items["rating"]).statistic for key, each in scores.items()}


SETS = {
    "readability": lambda: on_new_texts("readability", None, 10),
    "search_answers": lambda: on_new_texts("search_answers", "quality_overall", 5),
    "videos": videos,
    "voices": voices,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    warnings.simplefilter("ignore", ConfDiffWarning)
    for name in parser.parse_args().sets:
        splits = list(SETS[name]())
        figures = {key: np.array([each[key] for each in splits]) for key in splits[0]}
        ours = figures.pop("ours")
        best = max(figures, key=lambda key: figures[key].mean())
        lead = ours - figures[best]
        error = lead.std(ddof=1) / np.sqrt(len(lead))
        print(
            f"{name}: ours {ours.mean():.3f}, {best} {figures[best].mean():.3f}; "
            f"lead {lead.mean():+.3f} ± {error:.3f}",
            flush=True,
        )
