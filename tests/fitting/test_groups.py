import numpy as np
import pandas as pd
import pytest

from confdiff_jax.analysis.encoders import fit_encoder
from confdiff_jax.analysis.fitting.screening import grouping_of
from confdiff_jax.analysis.tables import frames


@pytest.mark.parametrize(
    ("crossing", "context", "is_informative"),
    [(0, ("site",), 500), (1, ("site",), 500), (60, (), 60)],
)
def test_only_enough_crossing_pairs_lift_the_context_and_then_they_alone_testify(
    crossing, context, is_informative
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
    items = frames.of_caller(items)
    encoder = fit_encoder(items)
    found = grouping_of(items, rows, encoder)
    assert (found.context, found.is_informative.sum()) == (context, is_informative)
    assert grouping_of(items, rng.integers(200, size=(500, 2)), encoder).is_informative.all()
