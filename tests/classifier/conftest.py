import numpy as np
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def world():
    """Draws items on wild scales, their exact posteriors, and judged pairs of them."""

    def draw(items=400, pairs=400, *, slope=4.0, bias=-1.0, seed=0):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=(items, 3))
        posterior = expit(slope * z[:, 0] + bias)
        first = rng.integers(items, size=pairs)
        rows = np.stack([first, (first + rng.integers(1, items, size=pairs)) % items], axis=1)
        return z * [1e6, 1e-4, 1] + [0, 5, 1e3], posterior, rows, np.diff(posterior[rows])[:, 0]

    return draw
