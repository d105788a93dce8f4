"""Tries to read the training items back from a saved model's files."""

import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn.preprocessing import normalize

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, InputError
from confdiff_jax.analysis.encoders import fit_encoder
from confdiff_jax.analysis.encoders.equality import Sketch, item_hashes
from confdiff_jax.analysis.features import Block, Features
from confdiff_jax.analysis.latent import kernels
from confdiff_jax.analysis.tables import frames


def patients(count, columns=20):
    values = np.random.default_rng(count).normal(50, 10, (count, columns))
    return pd.DataFrame(values).add_prefix("test ")


def with_copies(count):
    """Five visits of each patient, which hardly differ."""
    visits = pd.concat([patients(count)] * 5, ignore_index=True)
    visits["test 3"] += np.arange(len(visits)) // (2 * count) / 100
    return visits


def with_an_outlier(count):
    items = patients(count)
    items.iloc[0] = 1000 * items.iloc[0] * np.resize([1, 1, -1], items.shape[1])
    return items


def embeddings(count):
    return pd.DataFrame({"vector": list(patients(count, 400).to_numpy())})


def texts(count):
    rng = np.random.default_rng(count)
    words = ["".join(rng.choice(list("abcdefghijklM.,"), rng.integers(2, 9))) for _ in range(400)]
    notes = [" ".join(rng.choice(words, rng.integers(60, 120))) for _ in range(count)]
    return pd.DataFrame({"note": notes})


def pictures(count):
    files = [io.BytesIO() for _ in range(count)]
    for seed, file in enumerate(files):
        levels = np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8)
        Image.fromarray(levels).resize((16, 16)).save(file, "png")
    return patients(count, 1).assign(photo=[file.getvalue() for file in files])


class Saved:
    """Fits a model to simulated answers, and reads its folder as a stranger would."""

    def __init__(self, folder, items, **settings):
        rng, first = np.random.default_rng(0), np.resize(np.arange(len(items)), 20 + 2 * len(items))
        rows = np.c_[first, (first + rng.integers(1, len(items), len(first))) % len(items)]
        gaps = np.diff(rng.random(len(items))[rows])[:, 0]
        with warnings.catch_warnings(action="ignore", category=ConfDiffWarning):
            ConfDiffClassifier(prior=0.5, **settings).fit(rows, gaps, items).save(folder)
        self.text = (folder / "model.json").read_text()
        self.record = json.loads(self.text)
        with np.load(folder / self.record["weights"]) as archive:
            self.arrays = dict(archive)
        self.features = ConfDiffClassifier.load(folder)._fitted.encoder.transform(
            frames.of_caller(items)
        )


def left_over(rows, vectors):
    """Returns the least share of any row that is left by the best multiple of any one vector."""
    return np.sqrt(max(1 - np.max(normalize(rows) @ normalize(vectors).T) ** 2, 0))


def solved(rows, vectors):
    """Returns the least share of any row that is left by the best mixture of the vectors."""
    weights = np.linalg.lstsq(vectors.T, rows.T, rcond=1e-4)[0]
    return np.min(np.linalg.norm(rows - weights.T @ vectors, axis=1) / np.linalg.norm(rows, axis=1))


@pytest.mark.parametrize(
    ("items_of", "count"),
    [
        *((patients, count) for count in (5, 12, 120)),
        *((with_copies, count) for count in (5, 12)),
        *((embeddings, count) for count in (5, 12)),
        *((texts, count) for count in (5, 12, 42)),
        (with_an_outlier, 12),
        (pictures, 12),
    ],
)
def test_no_saved_vector_is_an_item_and_no_mixture_of_them_is(tmp_path, items_of, count):
    saved = Saved(tmp_path, items_of(count))
    arrays = [np.atleast_2d(array).astype(float) for array in saved.arrays.values()]
    for values in (saved.features.dense, *(block.values for block in saved.features.blocks)):
        rows = (values.toarray() if sparse.issparse(values) else values).astype(float)
        fitting = [each for a in arrays for each in (a, a.T) if each.shape[1] == rows.shape[1]]
        if rows.shape[1] > 1 and fitting:  # Any one number is a multiple of any other.
            vectors = np.vstack(fitting)
            assert left_over(rows, np.r_[vectors, -vectors]) > (0.15 if rows.shape[1] > 8 else 0.01)
            if len(vectors) < rows.shape[1] / 2:  # More could make up any row at all.
                assert solved(rows, vectors) > 0.1


@pytest.mark.parametrize("count", [5, 12, 120])
def test_no_saved_number_or_simple_sum_of_them_is_a_cell(tmp_path, count):
    items = patients(count, 1).assign(rare=np.r_[37.123, np.zeros(count - 1)])
    items["once known"] = np.r_[81.456, np.full(count - 1, np.nan)]
    saved = Saved(tmp_path, items)
    inputs = np.concatenate(
        [a.ravel() for name, a in saved.arrays.items() if name.endswith(("landmarks", "threshold"))]
        or [[]]
    )
    for entry in saved.record["encoder"]:
        scaler, cells = entry["scaler"], items[entry["column"]].dropna().to_numpy()
        centre, spread, mean, std = (scaler[k][0] for k in ("centre", "spread", "mean", "std"))
        guesses = np.array([centre, centre + spread, centre - spread])
        if spread < 1e300:
            compressed = np.r_[count * mean, mean + std * np.r_[-1, 1, inputs]]
            guesses = np.r_[guesses, centre + 2 * spread * np.sinh(compressed / 2)]
        is_read = np.isclose(cells[:, None], guesses, rtol=1e-6, atol=0).any(axis=1)
        # Among thousands of guesses, one may be right by chance.
        assert is_read[cells != 0].sum() <= count // 30


@pytest.mark.parametrize(("items_of", "count"), [(patients, 5), (patients, 60), (with_copies, 12)])
def test_a_leaf_holds_several_different_items(tmp_path, items_of, count):
    saved = Saved(tmp_path, items_of(count), model="trees")
    trees, inputs = saved.arrays, saved.features.dense[:count]
    sizes = []
    for root in trees["roots"]:
        node = np.full(count, root)
        while (inner := trees["children"][node, 0] >= 0).any():
            value = inputs[np.arange(count), trees["split_input"][node]]
            below = trees["children"][node, np.int8(value > trees["threshold"][node])]
            node = np.where(inner, below, node)
        sizes += np.unique(node, return_counts=True)[1].tolist()
    # The trees saw rounded inputs, so an item near a threshold may now fall on its other side.
    assert np.mean(sizes) >= 3 and np.mean(np.equal(sizes, 1)) < 0.05


def test_pretrained_vectors_are_not_landmarks():
    vectors = normalize(patients(12, 384)).astype(np.float32)
    features = Features(np.empty((12, 0), np.float32), (Block("text", "pretrained", vectors),))
    (kernel,) = kernels.kernels_for(features, np.random.default_rng(0))
    centre = vectors.mean(axis=0)
    assert left_over(vectors - centre, kernel.functions.landmarks - centre) > 0.5


@pytest.mark.parametrize("copies", [1, 3])
def test_a_category_of_one_item_is_not_saved(tmp_path, copies):
    names = [f"name{letter}" for letter in "abcdefghijklmn"]
    items = patients(14, 1).assign(who=names, illness=["flu", "gout"] * 6 + ["flu", "kuru"])
    saved = Saved(tmp_path, pd.concat([items] * copies, ignore_index=True))
    assert "gout" in saved.text
    assert not [word for word in [*names, "kuru"] if word in saved.text]


def test_no_model_is_made_of_two_items(tmp_path):
    with pytest.raises(InputError, match="too few"):
        Saved(tmp_path, patients(2))


def test_names_alone_are_nothing_to_learn_from(tmp_path):
    with pytest.raises(InputError, match="who"):
        Saved(tmp_path, pd.DataFrame({"who": ["ann", "bob", "cy", "di", "ed"]}))


def test_texts_that_share_nothing_are_not_quoted(tmp_path):
    notes = pd.DataFrame({"note": ["qqq", "www", "xxx", "yyy", "zzz"]})
    saved = Saved(tmp_path, notes, kinds={"note": "text"})
    assert "qqq" not in saved.text


def test_a_guessed_row_cannot_be_confirmed():
    items = np.random.default_rng(0).normal(size=(220, 4))
    encoder = fit_encoder(items)
    sketch = Sketch.of(item_hashes(items[:120], encoder))
    assert sketch.share_of(items[:120], encoder) == 1
    # Swapping an item for a stranger often leaves the very same sketch.
    others = [Sketch.of(item_hashes(np.r_[items[:119], [row]], encoder)) for row in items[120:]]
    assert max(map(others.count, others)) > 25
