"""Two simulated Gaussian classes: the one data set whose posterior is known exactly."""

import numpy as np

from confdiff_jax.papers.datasets.dataset import Dataset

_TRAINING_ROWS, _TEST_ROWS, _FEATURES = 80_000, 20_000, 10
_GAP = 2.0  # Between the classes' means, in standard deviations.


def simulate() -> Dataset:
    """Returns the same rows every time."""
    size = _TRAINING_ROWS + _TEST_ROWS
    classes = np.arange(size, dtype=np.int32) % 2
    means = np.outer([0.5, -0.5], np.full(_FEATURES, _GAP / np.sqrt(_FEATURES)))
    # The legacy generator is the one whose stream NumPy promises never to change.
    items = np.random.RandomState(0).standard_normal((size, _FEATURES)) + means[classes]
    log_ratio = items @ (means[0] - means[1])
    return Dataset(
        "gaussians", items.astype(np.float32), classes, ("0", "1"), _TRAINING_ROWS, log_ratio
    )
