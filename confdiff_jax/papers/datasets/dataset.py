"""The record that every source of data is decoded into, and the two sets that need no files."""

from dataclasses import dataclass

import numpy as np

_TRAINING_ROWS, _TEST_ROWS, _FEATURES = 80_000, 20_000, 10
_GAP = 2.0  # Between the classes' means, in standard deviations.


@dataclass(frozen=True, eq=False)
class Dataset:
    """All rows of a data set, training rows first, in upstream order. Arrays are read-only.

    Attributes:
        name: What `load` was asked for.
        items: uint8 `(n, height, width, channels)` for images, else raw float32 `(n, features)`.
        classes: int32 `(n,)`, indices into `class_names`.
        class_names: One name for each class.
        train_size: The rows before the official test split, or None if there is no such split.
        log_ratio: For simulated data, each row's log p(x | class 0) − log p(x | class 1).
    """

    name: str
    items: np.ndarray
    classes: np.ndarray
    class_names: tuple[str, ...]
    train_size: int | None
    log_ratio: np.ndarray | None = None

    def __post_init__(self) -> None:
        # A cached load is a read-only memory map, and the first load must behave the same.
        self.items.setflags(write=False)
        self.classes.setflags(write=False)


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
