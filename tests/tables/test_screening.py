import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from confdiff_jax.fitting.leaks import find_leaks
from confdiff_jax.fitting.screening import read_pairs
from confdiff_jax.judgments import Judgments
from confdiff_jax.tables import Options, Table


@pytest.mark.parametrize("kind", ["picks", "amounts"])
def test_only_a_column_that_reproduces_the_answers_is_a_leak(kind):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 200))
    truth = expit(3 * x + 2 * z)
    columns = {
        "x": x,
        "z": z,
        "name": [f"item {n}" for n in range(200)],
        "pairs_of_items": np.argsort(np.argsort(truth)).astype(str) + "th",
        "index": np.argsort(np.argsort(truth)),
        "copy": -truth,
        "as text": [f"{t:.4%}" for t in truth],
        "grade": pd.qcut(truth, 8, labels=list("hbfdceag")),
        "rare": truth > 0.999,
    }
    rows = rng.integers(200, size=(3000, 2))
    judgments = Judgments.of(rows, np.diff(truth[rows])[:, 0], kind=kind)
    table = Table.of(pd.DataFrame(columns))
    assert find_leaks(table, judgments) == ["copy", "as text", "grade"]
    assert find_leaks(table, judgments.take(slice(10))) == []
    assert find_leaks(table, judgments.take(judgments.answer == 0)) == []


def test_a_leak_is_dropped_only_if_its_name_marks_it_too(file):
    rng = np.random.default_rng(0)
    low = rng.integers(5, size=100)
    sides = {
        "avg_rating": (low, low + 1),
        "length": (low, low + 2),
        "seller_score": rng.normal(size=(2, 100)),
    }
    columns = {
        f"{side}_{name}": values[n]
        for name, values in sides.items()
        for n, side in enumerate(["rejected", "chosen"])
    }
    path = file(pd.DataFrame(columns).to_csv(index=False))
    items, judgments, notices = read_pairs(path)
    assert items.features.columns == ["length", "seller_score"]
    assert "left out 'avg_rating'" in notices[-1]
    assert find_leaks(items.features, judgments) == ["length"]
    kept = read_pairs(path, None, Options(features=["avg_rating"])).items
    assert "avg_rating" in kept.features.columns


def test_columns_of_outcomes_beside_a_difference_are_no_features(file):
    rng = np.random.default_rng(0)
    diff = rng.integers(-1, 2, size=100)
    columns = {"x_a": rng.normal(size=100), "x_b": rng.normal(size=100), "diff": diff}
    columns |= {"winner_model_a": diff < 0, "winner_model_b": diff > 0, "winner_tie": diff == 0}
    path = file((pd.DataFrame(columns) * 1).to_csv(index=False))
    assert read_pairs(path).items.features.columns == ["x"]
