"""The encoder of items with more than one axis, such as images."""

import dataclasses
from typing import Any, Self

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders.pixels import resized
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.tables import Table, pictures

_IMAGES_FOR_STATISTICS = 2_000


@dataclasses.dataclass(frozen=True)
class ImageEncoder:
    """Passes images through, with the offset and scale that standardise each channel.

    `white` is the pixel value of white, 1 or 255, if the arrays looked like pictures. The model can
    then also predict for picture files.
    """

    item_shape: tuple[int, ...]
    offset: Any
    scale: Any
    white: float | None = None

    @classmethod
    def fit(cls, items: np.ndarray) -> Self:
        some = _images(items[:: 1 + len(items) // _IMAGES_FOR_STATISTICS]).astype(np.float64)
        axes = (0, 1, 2) if items.ndim == 4 else None
        spread = some.std(axis=axes)
        scale = 1 / np.where(spread > 0, spread, 1)
        is_picture = items.ndim == 3 or items.shape[3:] in ((1,), (3,))
        most = 255 if items.dtype == np.uint8 or some.max() > 1 else 1
        white = most if is_picture and 0 <= some.min() <= some.max() <= most else None
        return cls(items.shape[1:], some.mean(axis=axes).tolist(), scale.tolist(), white)

    @property
    def columns(self) -> list[str]:
        return []

    def transform(self, items: np.ndarray | Table) -> Features:
        if isinstance(items, Table) and self.white and (names := pictures.picture_columns(items)):
            height, width, *channels = self.item_shape
            levels = resized(items[names[-1]], height, width, "RGB" if channels == [3] else "L")
            items = levels.reshape(-1, *self.item_shape) / np.float32(255 / self.white)
        if isinstance(items, Table) or items.shape[1:] != self.item_shape:
            raise InputError(
                f"The model was fitted on items of shape {self.item_shape}, not {items.shape[1:]}."
            )
        return Features(_images(items), offset=self.offset, scale=self.scale)

    def blank(self) -> Features:
        return self.transform(np.zeros((1, *self.item_shape), np.uint8))

    def describe(self) -> list[str]:
        return [f"arrays of shape {self.item_shape}"]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(tuple(saved["item_shape"]), saved["offset"], saved["scale"], saved.get("white"))


def _images(items: np.ndarray) -> np.ndarray:
    if items.dtype == np.uint8:
        return items
    if items.dtype.kind not in "biuf":
        raise InputError(f"Items with more than one axis must be numbers, not {items.dtype}.")
    images = items.astype(np.float32, copy=False)
    # Checks each item's extremes, since a mask as large as the images may not fit in memory.
    axes = tuple(range(1, images.ndim))
    finite = np.isfinite(images.min(axis=axes)) & np.isfinite(images.max(axis=axes))
    if not finite.all():
        raise InputError(f"Item {finite.argmin()} holds NaN or an infinite value.")
    return images
