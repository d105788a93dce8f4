from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.analysis.encoders import fit_encoder
from confdiff_jax.analysis.encoders.equality import Sketch, identities, item_hashes
from confdiff_jax.analysis.tables import frames, read_table, write_table


def distinct(items):
    items = frames.of_caller(items) if isinstance(items, pd.DataFrame) else items
    encoder = fit_encoder(items, for_network=True)
    return len(set(identities(items, item_hashes(items, encoder), encoder)))


def test_equal_rows_are_one_item_unless_there_are_few_possible_rows():
    rng = np.random.default_rng(0)
    assert distinct(rng.normal(size=(8, 3))[rng.integers(8, size=100)]) == 8
    assert distinct(rng.integers(2, size=(100, 3))) == 100
    assert distinct(pd.DataFrame({"shop": [f"s{n % 40}" for n in range(200)]})) == 200


def test_items_that_encode_alike_stay_different_items():
    texts = [
        f"{a} bites {b}"
        for a in ("man", "dog", "cat", "rat", "bat")
        for b in ("man", "dog", "cat", "rat", "bat")
    ]
    table = frames.of_caller(pd.DataFrame({"text": texts}))
    encoded = fit_encoder(table, for_network=True).transform(table).dense
    assert len(np.unique(encoded, axis=0)) == 15
    assert distinct(table) == 25


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_an_item_is_recognised_in_any_file(tmp_path, suffix):
    frame = pd.DataFrame({"age": range(30), "mass": np.arange(30) / 4, "ward": list("abc") * 10})
    write_table(frame, tmp_path / f"items{suffix}")
    encoder = fit_encoder(frames.of_caller(frame))
    sketch = Sketch.of(item_hashes(frames.of_caller(frame), encoder))
    assert sketch.share_of(read_table(tmp_path / f"items{suffix}"), encoder) == 1


@pytest.mark.parametrize("count", [200, 20_000])
def test_a_sketch_estimates_the_share_of_known_items(count):
    items = np.random.default_rng(0).normal(size=(2 * count, 4))
    encoder = fit_encoder(items)
    sketch = Sketch.of(item_hashes(items[:count], encoder))
    assert sketch.share_of(items[count:], encoder) == 0
    assert sketch.share_of(items[count // 2 : -count // 2], encoder) == pytest.approx(0.5, abs=0.06)


def test_a_version_1_model_still_recognises_its_items():
    stored = Path(__file__).parents[1] / "formats" / "version-1"
    model = ConfDiffClassifier.load(stored / "table-model")._fitted
    items = read_table(stored / "table-predictions.csv")  # The last two were altered.
    # Version 1 hashed rounded features, so another processor recognises only some of the items.
    assert model.sketch.share_of(items.iloc[:10], model.encoder) > 0
    assert model.sketch.share_of(items.iloc[10:12], model.encoder) == 0
