"""A column of pictures as their pixels, at one small size."""

import dataclasses
from typing import Self

import numpy as np
from PIL import Image

from confdiff_jax.features import Block, Features
from confdiff_jax.tables import Column, limits, pictures

_SIDE_IN_A_BLOCK = 16
_MIDDLE, _SPREAD = 127.5, 64.0  # about those of photos


@dataclasses.dataclass(frozen=True)
class Picture:
    """Alone, it gives images of `side` by `side` pixels. Beside other features it gives a block."""

    side: int = 32
    width = 0

    def __post_init__(self) -> None:
        if not 0 < self.side <= 1024:
            raise ValueError("a picture's side is out of range")

    @classmethod
    def fit(cls, column: Column) -> Self:
        pictures.check(column)
        return cls()

    def images(self, column: Column) -> Features:
        return Features(resized(column, self.side, self.side), offset=_MIDDLE, scale=1 / _SPREAD)

    def blocks(self, column: Column) -> list[Block]:
        small = resized(column, _SIDE_IN_A_BLOCK, _SIDE_IN_A_BLOCK)
        standardised = Features(small, offset=_MIDDLE, scale=1 / _SPREAD).flat()
        return [Block(column.name, "pixels", standardised)]

    def describe(self) -> str:
        return "pictures, as their pixels at a small size"


def resized(column: Column, height: int, width: int, mode: str = "RGB") -> np.ndarray:
    """Returns `(n, height, width, channels)` bytes. Pictures are squeezed, and not cropped."""
    shape = (height, width, Image.getmodebands(mode))
    limits.ENCODED.check(len(column) * int(np.prod(shape)), "The table")
    result = np.empty((len(column), *shape), np.uint8)
    for position in range(len(column)):
        picture = pictures.open_picture(column, position, least_side=2 * max(height, width))
        small = picture.resize((width, height), reducing_gap=3).convert(mode)
        result[position] = np.reshape(small, shape)
    return result
