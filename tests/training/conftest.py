import numpy as np
import pytest

from confdiff_jax.pairs import Examples
from confdiff_jax.training.recipe import Lane


@pytest.fixture(scope="session")
def items():
    return np.random.default_rng(0).normal(size=(64, 3)).astype(np.float32)


@pytest.fixture(scope="session")
def lane():
    """Builds a lane of random pairs over `items`, with a test set."""

    def build(seed=0, count=21, **fields):
        rng = np.random.default_rng(seed)
        defaults = {
            "train": Examples.of(rng.integers(64, size=(count, 2)), rng.uniform(-1, 1, count)),
            "test": Examples.of(np.arange(30), np.arange(30) % 2),
            "epochs": 2,
            "learning_rate": 1e-2,
            "weight_decay": 1e-2,
            "prior": 0.3,
            "options": {},
        }
        return Lane(seed=seed, **{**defaults, **fields})

    return build
