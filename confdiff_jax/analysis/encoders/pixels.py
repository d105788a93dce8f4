"""Pictures as pixels, from a column or from an array, and a few measures of how they look."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy
from PIL import Image

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders.scaling import sample
from confdiff_jax.analysis.features import Block, Features
from confdiff_jax.analysis.tables import limits, pictures

_SIDE_IN_A_BLOCK = 16
_PICTURES_FOR_STATISTICS = 100
_SIDE_MEASURED = 256
# Roughly the mean and the spread of each measure among photos. Saved models depend on them.
_USUAL = np.array([0.45, 0.2, 0.3, 0.15, 0.05, 0.0, -3.5, 0.1])
_SPREAD = np.array([0.15, 0.06, 0.17, 0.08, 0.1, 0.05, 0.8, 0.12])
_IMAGES_FOR_STATISTICS = 2_000


@dataclasses.dataclass(frozen=True)
class Picture:
    """Encodes a column of pictures as pixels.

    As the only column, it gives images of `side` by `side` pixels. Beside other features it gives a
    smaller, flattened block. `mean` and `spread` standardise the values, from 0 to 255, of all
    channels. Its `measures` are another block, except in a model of an earlier release.
    """

    mean: float
    spread: float
    side: int = 32
    has_measures: bool = False
    width = 0

    def __post_init__(self) -> None:
        if not (0 < self.side <= 1024 and self.spread > 0):
            raise ValueError("a picture's record is out of range")

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        pictures.check(column)
        some = column.iloc[sample(len(column), _PICTURES_FOR_STATISTICS)]
        levels = resized(some, _SIDE_IN_A_BLOCK, _SIDE_IN_A_BLOCK)
        return cls(float(levels.mean()), max(float(levels.std()), 1.0), has_measures=True)

    def images(self, column: pd.Series, side: int) -> Features:
        return Features(resized(column, side, side), offset=self.mean, scale=1 / self.spread)

    def blocks(self, column: pd.Series) -> list[Block]:
        found = [Block(column.name, "pixels", self.images(column, _SIDE_IN_A_BLOCK).flat())]
        if self.has_measures:
            found.append(Block(column.name, "style", measures(column)))
        return found

    def describe(self) -> str:
        return "pictures, as their pixels at a small size"


@dataclasses.dataclass(frozen=True)
class ImageEncoder:
    """Passes items of several axes through, with the offset and scale that standardise a channel.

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

    def transform(self, items: np.ndarray | pd.DataFrame) -> Features:
        if (
            isinstance(items, pd.DataFrame)
            and self.white
            and (names := pictures.picture_columns(items))
        ):
            height, width, *channels = self.item_shape
            levels = resized(items[names[-1]], height, width, "RGB" if channels == [3] else "L")
            items = levels.reshape(-1, *self.item_shape) / np.float32(255 / self.white)
        if isinstance(items, pd.DataFrame) or items.shape[1:] != self.item_shape:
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


def measures(column: pd.Series) -> np.ndarray:
    """Returns eight measures of colour, light and sharpness, which encoders learn to ignore."""
    result = np.empty((len(column), len(_USUAL)))
    for position in range(len(column)):
        picture = pictures.open_picture(column, position, least_side=_SIDE_MEASURED)
        picture.thumbnail((_SIDE_MEASURED, _SIDE_MEASURED))
        red, green, blue = levels = np.moveaxis(np.asarray(picture, np.float32) / 255, -1, 0)
        light, brightest = 0.299 * red + 0.587 * green + 0.114 * blue, levels.max(axis=0)
        opponents = np.stack([red - green, (red + green) / 2 - blue]).reshape(2, -1)
        result[position] = (
            light.mean(),
            light.std(),  # Contrast.
            np.mean((brightest - levels.min(axis=0)) / (brightest + 0.02)),  # Saturation.
            np.hypot(*opponents.std(axis=1))
            + 0.3 * np.hypot(*opponents.mean(axis=1)),  # Colourfulness.
            np.mean(red - blue),  # Warmth.
            np.mean(green - (red + blue) / 2),
            np.log(np.abs(scipy.ndimage.laplace(light)).mean() + 1e-3),  # Sharpness.
            np.mean((light < 0.1) | (light > 0.95)),  # Lost in shadow or glare.
        )
    return ((result - _USUAL) / _SPREAD).astype(np.float32)


def resized(column: pd.Series, height: int, width: int, mode: str = "RGB") -> np.ndarray:
    """Returns `(n, height, width, channels)` bytes. Pictures are squeezed, and not cropped."""
    shape = (height, width, Image.getmodebands(mode))
    limits.ENCODED.check(len(column) * int(np.prod(shape)), "The table")
    result = np.empty((len(column), *shape), np.uint8)
    for position in range(len(column)):
        picture = pictures.open_picture(column, position, least_side=2 * max(height, width))
        small = picture.resize((width, height), reducing_gap=3).convert(mode)
        result[position] = np.asarray(small).reshape(shape)
    return result
