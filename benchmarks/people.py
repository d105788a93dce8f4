"""The default fit on real people's judgments, beside what a user would write in ten lines.

`--tuning` scores on a second split of the training items, which is how to compare defaults.
`--topics` runs the published protocol of `convincing` instead.
"""

import argparse
import warnings

import numpy as np
import people_data
from people_data import Split
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning

SPLITS = 3
BASELINES = ("ridge", "length", "logistic")


def baselines(split: Split) -> dict[str, float]:
    a, b = split.rows.T
    if "text" not in split.items:
        scaler = StandardScaler().fit(split.items)
        X = scaler.transform(split.items)
        logistic = LogisticRegression(fit_intercept=False, max_iter=1_000)
        weights = logistic.fit(X[b] - X[a], split.c > 0).coef_[0]
        return {"logistic": split.score(scaler.transform(split.held_out) @ weights)}
    words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True)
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


def main(names: list[str], *, for_tuning: bool, **parameters: object) -> None:
    leads = {}
    for name in names:
        scores = []
        for seed in range(SPLITS):
            split = people_data.split(name, seed, for_tuning=for_tuning)
            scores.append(baselines(split))
            scores[-1]["default"] = ours(split, with_judges=True, **parameters)
            if not parameters["encoder"]:
                scores[-1]["without judges"] = ours(split, with_judges=False, **parameters)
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=people_data.SETS)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--model")
    parser.add_argument("--encoder", help="as for fit; it leaves out the sets without text")
    parser.add_argument("--topics", action="store_true")
    arguments = parser.parse_args()
    parameters = {"model": arguments.model, "encoder": arguments.encoder}
    if arguments.topics:
        by_topic(**parameters)
    else:
        sets = [s for s in arguments.sets if s in people_data.TEXT_SETS or not arguments.encoder]
        main(sets, for_tuning=arguments.tuning, **parameters)
