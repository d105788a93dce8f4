"""How large a saved model is, and how near its stored vectors come to the items it was fitted on.

The answers are simulated. "Nearest" is the least distance from any stored vector to an item's
features, after the best scaling of the vector, as a share of the features' length: 0 is the item
itself. "Other items" is the same for as many items that the fit never saw, which is what chance
gives. With few columns, some vector is near any item by chance.
"""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import people_data
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import normalize

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.tables import frames
from confdiff_jax.papers import datasets

SIZES, FEWEST_COLUMNS = (5, 12, 120, 2_000), 6


def sets() -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    patients, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
    yield "breast cancer", patients, is_benign.to_numpy(float)
    for name in ("pendigits", "usps"):
        digits = datasets.load(name)
        pixels = pd.DataFrame(digits.items.reshape(len(digits.classes), -1))
        yield name, pixels.add_prefix("x"), digits.classes % 2
    jokes = people_data.read("humour", "items")
    yield "humour", jokes[["text"]], jokes["gold_score"].to_numpy(float)


def nearest(arrays: list[np.ndarray], features: Features) -> float:
    cosines = [0.0]
    for values in (features.dense, *(block.values for block in features.blocks)):
        if (width := values.shape[1]) >= FEWEST_COLUMNS:
            rows = normalize(sparse.csr_array(values, dtype=float))
            for array in arrays:
                fitting = (each for each in (array, array.T) if each.shape[1] == width)
                cosines += [abs(rows @ normalize(each).T).max() for each in fitting]
    return np.sqrt(max(1 - max(cosines) ** 2, 0))


def measure(items: pd.DataFrame, truth: np.ndarray, count: int, folder: Path) -> str:
    rng = np.random.default_rng(0)
    own, others = rng.permutation(len(items))[: 2 * count].reshape(2, -1)
    first = np.tile(np.arange(count), 3)
    rows = np.c_[first, (first + rng.integers(1, count, len(first))) % count]
    gaps = np.diff(truth[own][rows])[:, 0] / np.ptp(truth) + rng.normal(0, 0.2, len(rows))
    model = ConfDiffClassifier(prior=0.5).fit(rows, gaps.clip(-1, 1), items.iloc[own])
    model.save(folder)
    with np.load(next(folder.glob("*.npz"))) as archive:
        arrays = [np.atleast_2d(array).astype(float) for array in archive.values()]
    to_own, to_others = (
        nearest(arrays, model._fitted.encoder.transform(frames.of_caller(items.iloc[some])))
        for some in (own, others)
    )
    size = sum(path.stat().st_size for path in folder.iterdir() if path.suffix != ".html")
    return f"{size / 1000:,.0f} kB, nearest {to_own:.2f}, other items {to_others:.2f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for name, items, truth in sets():
            for count in (size for size in SIZES if 2 * size <= len(items)):
                figures = measure(items, truth, count, Path(scratch) / f"{name}-{count}")
                print(f"{name}, {count:,} items: {figures}", flush=True)
