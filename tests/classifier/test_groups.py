import numpy as np
import pandas as pd
import pytest

from confdiff_jax.classifier import folds, sketch
from confdiff_jax.classifier.groups import grouping_of
from confdiff_jax.classifier.preparation import Preparation
from confdiff_jax.tables import Table


@pytest.mark.parametrize(
    ("crossing", "context", "telling"), [(0, ("site",), 500), (1, ("site",), 500), (60, (), 60)]
)
def test_only_enough_crossing_pairs_lift_the_context_and_then_they_alone_testify(
    crossing, context, telling
):
    rng = np.random.default_rng(0)
    items = pd.DataFrame(
        {
            "x": rng.normal(size=200),
            "site": np.repeat(list("abcd"), 50),
            "rare": np.arange(200) == 3,
        }
    )
    rows = rng.integers(50, size=(500, 2)) + 50 * rng.integers(4, size=(500, 1))
    rows[:crossing, 1] = (rows[:crossing, 1] + 50) % 200
    items = Table.of(items)
    preparation = Preparation.fit(items, None)
    found = grouping_of(items, rows, preparation)
    assert (found.context, found.telling.sum()) == (context, telling)
    assert grouping_of(items, rng.integers(200, size=(500, 2)), preparation).telling.all()


def test_equal_rows_are_one_item_unless_there_are_few_possible_rows():
    rng = np.random.default_rng(0)
    recurring = rng.normal(size=(8, 3)).astype(np.float32)[rng.integers(8, size=100)]
    assert folds.identities(recurring).max() == 7
    assert folds.identities(rng.integers(2, size=(100, 3)).astype(np.float32)).max() == 99


@pytest.mark.parametrize("count", [200, 20_000])
def test_a_sketch_estimates_the_share_of_known_items(count):
    items = np.random.default_rng(0).normal(size=(2 * count, 4)).astype(np.float32)
    saved = sketch.sketch(items, np.arange(count))
    assert sketch.share_in(saved, items[count:]) == 0
    assert sketch.share_in(saved, items[count // 2 : -count // 2]) == pytest.approx(0.5, abs=0.06)
