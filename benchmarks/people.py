"""The default fit on real people's judgments, beside what a user would write in ten lines.

`--tuning` scores on a second split of the training items, which is how to compare defaults.
`--topics` runs the published protocol of `convincing` instead. `--untouched` runs four more sets,
where each baseline gets the penalty that is best on the test answers, and
graded answers are also fitted as their signs alone.
"""

import argparse
import os
import warnings
from collections.abc import Iterator

import numpy as np
import people_data
from people_data import Split
from scipy import sparse
from scipy.stats import sem, spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, rank

SPLITS = 3
BASELINES = ("ridge", "length", "logistic")


def word_counts() -> TfidfVectorizer:
    return TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True)


def baselines(split: Split) -> dict[str, float]:
    a, b = split.rows.T
    if "text" not in split.items:
        scaler = StandardScaler().fit(split.items)
        X = scaler.transform(split.items)
        logistic = LogisticRegression(fit_intercept=False, max_iter=1_000)
        weights = logistic.fit(X[b] - X[a], split.c > 0).coef_[0]
        return {"logistic": split.score(scaler.transform(split.held_out) @ weights)}
    words = word_counts()
    X, texts = words.fit_transform(split.items["text"]), split.held_out["text"]
    weights = Ridge(alpha=3, fit_intercept=False).fit(X[b] - X[a], split.c).coef_
    return {
        "ridge": split.score(words.transform(texts) @ weights),
        "length": split.score(texts.str.len().to_numpy(float)),
    }


def ours(split: Split, *, with_judges: bool, **parameters: object) -> float:
    classifier = ConfDiffClassifier(prior=0.5, **parameters)
    with warnings.catch_warnings(action="ignore", category=ConfDiffWarning):
        classifier.fit(
            split.rows, split.c, split.items, judges=split.judges if with_judges else None
        )
        return split.score(classifier.decision_function(split.held_out))


def tuned_on(names: list[str], *, for_tuning: bool, **parameters: object) -> None:
    leads = {}
    for name in names:
        scores = []
        for seed in range(SPLITS):
            split = people_data.split(name, seed, for_tuning=for_tuning)
            scores.append(baselines(split))
            scores[-1]["default"] = ours(split, with_judges=True, **parameters)
            scores[-1]["without judges"] = ours(split, with_judges=False, **parameters)
            no_encoder = parameters | {"encoder": None}
            scores[-1]["without an encoder"] = ours(split, with_judges=True, **no_encoder)
        means = {key: float(np.mean([each[key] for each in scores])) for key in scores[0]}
        leads[name] = means["default"] - max(means.get(key, 0) for key in BASELINES)
        figures = ", ".join(f"{key} {value:.3f}" for key, value in means.items())
        best = max(BASELINES, key=lambda key: means.get(key, 0))
        error = np.std([each["default"] - each[best] for each in scores], ddof=1) / SPLITS**0.5
        print(f"{name}: {figures}; lead {leads[name]:+.3f} ± {error:.3f}", flush=True)
    if on_text := [lead for name, lead in leads.items() if name in people_data.TEXT_SETS]:
        print(f"Mean lead over the best baseline, on the text sets: {np.mean(on_text):+.3f}")


def by_topic(**parameters: object) -> None:
    accuracies = []
    for split in people_data.topic_folds():
        accuracies.append(ours(split, with_judges=False, **parameters))
        print(f"Topic {len(accuracies)}: {accuracies[-1]:.3f}", flush=True)
    print(f"convincing, mean accuracy over {len(accuracies)} topics: {np.mean(accuracies):.3f}")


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
    words = word_counts()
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
    found = ridges(sparse.eye_array(count, format="csr"), rows, c)
    for name, kind in (("ours", "amounts"), ("signs", "picks")):
        scores = rank(rows, c, judges=judges, answers=kind).items["score"]
        found[name] = scores.reindex(range(count), fill_value=0).to_numpy()
    return found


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


UNTOUCHED = {
    "readability": lambda: on_new_texts("readability", None, 10),
    "search_answers": lambda: on_new_texts("search_answers", "quality_overall", 5),
    "videos": videos,
    "voices": voices,
}


def untouched(names: list[str]) -> None:
    def lead(first: np.ndarray, second: np.ndarray) -> str:
        return (
            f"{second.mean():.3f}; lead {np.mean(first - second):+.3f} ± {sem(first - second):.3f}"
        )

    for name in names:
        splits = list(UNTOUCHED[name]())
        figures = {key: np.array([each[key] for each in splits]) for key in splits[0]}
        own, signs = figures.pop("ours"), figures.pop("signs", None)
        best = max(figures, key=lambda key: figures[key].mean())
        print(f"{name}: ours {own.mean():.3f}, {best} {lead(own, figures[best])}", flush=True)
        if signs is not None:
            print(f"  from their signs alone {lead(own, signs)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--model")
    parser.add_argument("--encoder", default="auto", help="as for fit; a name needs sets with text")
    parser.add_argument("--topics", action="store_true")
    parser.add_argument("--untouched", action="store_true")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", ConfDiffWarning)
    os.environ["CONFDIFF_CACHE_PREDICTIONS"] = "1"
    parameters = {"model": flags.model, "encoder": flags.encoder}
    if flags.untouched:
        untouched(flags.sets or list(UNTOUCHED))
    elif flags.topics:
        by_topic(**parameters)
    else:
        usual = people_data.SETS if flags.encoder == "auto" else people_data.TEXT_SETS
        tuned_on(flags.sets or list(usual), for_tuning=flags.tuning, **parameters)
