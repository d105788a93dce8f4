"""What every encoder can do, and the one place that assigns one to the items."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np

from confdiff_jax.encoders.images import ImageEncoder
from confdiff_jax.encoders.table import TableEncoder
from confdiff_jax.features import Features
from confdiff_jax.tables import Table

ItemRows: TypeAlias = np.ndarray | Table
"""Items as the user gave them: named columns, or an array with a row for each."""


class Encoder(Protocol):
    """Turns items into features. Its class has a `fit`, which `fit_encoder` calls."""

    @property
    def columns(self) -> list[str]:
        """The columns that `transform` needs."""

    def transform(self, items: ItemRows) -> Features:
        """Returns the items' features."""

    def blank(self) -> Features:
        """Returns one item's features, all zero, which show their shapes."""

    def describe(self) -> list[str]:
        """Says how the items are read."""

    def to_json(self) -> Any:
        """Returns lists, dicts, text and finite numbers only."""


def fit_encoder(
    items: ItemRows,
    kinds: Mapping[str, str] | None = None,
    identity: np.ndarray | None = None,
    *,
    for_network: bool = False,
) -> Encoder:
    """Fits a table's encoder, or that of images if an item has more than one axis."""
    if isinstance(items, np.ndarray) and items.ndim > 2:
        return ImageEncoder.fit(items)
    return TableEncoder.fit(items, kinds, identity, for_network=for_network)


def encoder_from_json(saved: Any) -> Encoder:
    """Undoes `to_json`, which gives a list of columns for a table."""
    return (TableEncoder if isinstance(saved, list) else ImageEncoder).from_json(saved)


def take(items: ItemRows, rows: np.ndarray) -> ItemRows:
    """Selects items by position."""
    return items.take(rows) if isinstance(items, Table) else items[rows]
