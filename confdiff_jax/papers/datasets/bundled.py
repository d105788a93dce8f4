"""The two data sets that need no files."""

import numpy as np

from confdiff_jax.dataset import Dataset

_TRAINING_ROWS, _TEST_ROWS, _FEATURES = 80_000, 20_000, 10
_GAP = 2.0  # Between the classes' means, in standard deviations.


def gaussians() -> Dataset:
    """Returns two simulated classes, whose posterior is known exactly. The rows never change."""
    size = _TRAINING_ROWS + _TEST_ROWS
    classes = np.arange(size, dtype=np.int32) % 2
    means = np.outer([0.5, -0.5], np.full(_FEATURES, _GAP / np.sqrt(_FEATURES)))
    # The legacy generator is the one whose stream NumPy promises never to change.
    items = np.random.RandomState(0).standard_normal((size, _FEATURES)) + means[classes]
    log_ratio = items @ (means[0] - means[1])
    return Dataset(
        "gaussians", items.astype(np.float32), classes, ("0", "1"), _TRAINING_ROWS, log_ratio
    )


def digits() -> Dataset:
    """Returns the 8 × 8 digits that ship inside scikit-learn."""
    from sklearn.datasets import load_digits

    items, classes = load_digits(return_X_y=True)
    names = tuple(map(str, range(10)))
    return Dataset("digits", items.astype("float32"), classes.astype("int32"), names, None)
