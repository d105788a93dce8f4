"""Labelled items as arrays: what the papers' experiment runs on."""

import functools
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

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
    items: np.ndarray = field(repr=False)
    classes: np.ndarray = field(repr=False)
    class_names: tuple[str, ...]
    train_size: int | None
    log_ratio: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # A cached load is a read-only memory map, and the first load must behave the same.
        self.items.setflags(write=False)
        self.classes.setflags(write=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnDataset(Dataset):
    """A user's own data. Images may be float32 too, and NaN is a missing number.

    Attributes:
        source_rows: Each item's position in the data as they were given, from 0.
        is_number: False for an input that stands for a category or a word, and is not scaled.
        table: How a table or a folder became inputs, as JSON values. It is None for arrays.
    """

    source_rows: np.ndarray = field(repr=False)
    is_number: np.ndarray = field(repr=False)
    table: dict[str, Any] | None = field(repr=False)

    @functools.cached_property
    def digest(self) -> str:
        """A key that changes with any item, label or split, and not with how they were stored."""
        columns = self.table and self.table["columns"]
        about = (self.items.shape, self.class_names, self.train_size, columns)
        digest = hashlib.sha256(json.dumps(about).encode())
        for array in (self.items, self.classes, self.source_rows):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
