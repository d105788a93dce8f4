"""300 simulated seven-point answers with noise 0.2, against a forest that has the true labels.

The simulated judge is a forest that knows the labels of a pool of rows. Both models learn from the
same judged rows, and are tested on rows outside the pool. The defaults were compared on other
seeds: `--seed 100`.
"""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning
from confdiff_jax.papers import datasets
from confdiff_jax.papers.judges import corrupt

POOL, TEST_ROWS = 4_000, 2_000


def tables() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    X, y = load_breast_cancer(return_X_y=True)
    yield "breast cancer", X, y == 0
    for name in ("optdigits", "usps", "pendigits", "letter"):
        dataset = datasets.load(name)
        positive = dataset.classes < 13 if name == "letter" else dataset.classes % 2 == 0
        yield name, dataset.items.reshape(len(positive), -1), positive


def accuracies(
    X: np.ndarray, y: np.ndarray, seed: int, pairs: int, models: list[str]
) -> list[float]:
    """Returns the forest's accuracy, then each model's."""
    rng = np.random.default_rng(seed)
    pool, rest = np.split(rng.permutation(len(X)), [min(POOL, 2 * len(X) // 3)])
    judge = RandomForestClassifier(40, min_samples_leaf=2, random_state=seed).fit(X[pool], y[pool])
    belief, test = judge.predict_proba(X[pool])[:, 1], rest[:TEST_ROWS]
    rows = np.array([rng.choice(len(pool), 2, replace=False) for _ in range(pairs)])
    c = corrupt(rng, np.diff(belief[rows])[:, 0], additive_noise=0.2, scale_points=7)
    judged = pool[np.unique(rows)]
    fitted = [RandomForestClassifier(random_state=seed).fit(X[judged], y[judged])]
    for model in models:
        classifier = ConfDiffClassifier(
            prior=y[pool].mean(), model=None if model == "default" else model, random_state=seed
        )
        fitted.append(classifier.fit(rows, c, X[pool]))
    return [np.mean(each.predict(X[test]) == y[test]) for each in fitted]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--pairs", type=int, default=300)
    parser.add_argument("--models", nargs="+", default=["default", "gp", "trees"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConfDiffWarning)
    seeds, means = range(arguments.seed, arguments.seed + arguments.seeds), []
    print("Accuracy: forest with labels,", ", ".join(arguments.models))
    for name, X, y in tables():
        runs = [accuracies(X, y, seed, arguments.pairs, arguments.models) for seed in seeds]
        means.append(np.mean(runs, axis=0))
        print(f"{name}: {', '.join(f'{value:.3f}' for value in means[-1])}", flush=True)
    forest, *others = np.mean(means, axis=0)
    print("Points above the forest:", ", ".join(f"{100 * (each - forest):+.2f}" for each in others))
