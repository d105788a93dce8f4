"""From the user's items to what the engine stores: encoded rows, or images as they are."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from confdiff_jax.classifier.arguments import ItemRows
from confdiff_jax.encoders import Encoder
from confdiff_jax.errors import InputError
from confdiff_jax.tables import Table

_IMAGES_FOR_STATISTICS = 2_000


@dataclasses.dataclass(frozen=True)
class Preparation:
    """Tables have an encoder. Anything with more axes is standardised inside the step instead."""

    encoder: Encoder | None
    item_shape: tuple[int, ...]
    offset: Any = 0.0
    scale: Any = 1.0

    @classmethod
    def fit(
        cls, items: ItemRows, kinds: Mapping[str, str] | None, identity: np.ndarray | None = None
    ) -> Self:
        """Learns the columns' kinds and scales, or each channel's mean and spread."""
        if isinstance(items, Table) or items.ndim == 2:
            encoder = Encoder.fit(items, kinds, identity)
            return cls(encoder, (encoder.width,))
        some = _images(items[:: 1 + len(items) // _IMAGES_FOR_STATISTICS]).astype(np.float64)
        axes = (0, 1, 2) if items.ndim == 4 else None
        spread = some.std(axis=axes)
        scale = 1 / np.where(spread > 0, spread, 1)
        return cls(None, items.shape[1:], some.mean(axis=axes).tolist(), scale.tolist())

    def transform(self, items: ItemRows) -> np.ndarray:
        """Returns an array of shape `(n, *item_shape)`."""
        if self.encoder:
            return self.encoder.transform(items)
        if isinstance(items, Table) or items.shape[1:] != self.item_shape:
            raise InputError(
                f"The model was fitted on items of shape {self.item_shape}, not {items.shape[1:]}."
            )
        return _images(items)

    def describe(self) -> list[str]:
        """Says how the items are read."""
        return self.encoder.describe() if self.encoder else [f"arrays of shape {self.item_shape}"]

    def to_json(self) -> dict[str, Any]:
        """Returns plain values."""
        return {**vars(self), "encoder": self.encoder and self.encoder.to_json()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """Undoes `to_json`."""
        if saved["encoder"] is None:
            return cls(None, tuple(saved["item_shape"]), saved["offset"], saved["scale"])
        encoder = Encoder.from_json(saved["encoder"])
        return cls(encoder, (encoder.width,))


def _images(items: np.ndarray) -> np.ndarray:
    if items.dtype == np.uint8:
        return items
    if items.dtype.kind not in "biuf":
        raise InputError(f"Items with more than one axis must be numbers, not {items.dtype}.")
    images = items.astype(np.float32, copy=False)
    # Each item's extremes need no mask as large as the images, which may not fit in memory.
    axes = tuple(range(1, images.ndim))
    finite = np.isfinite(images.min(axis=axes)) & np.isfinite(images.max(axis=axes))
    if not finite.all():
        raise InputError(f"Item {finite.argmin()} holds NaN or an infinite value.")
    return images
