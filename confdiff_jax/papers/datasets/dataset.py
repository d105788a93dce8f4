"""The record that every source of data is decoded into."""

from dataclasses import dataclass

import numpy as np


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
