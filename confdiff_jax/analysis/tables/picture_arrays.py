"""Converting an array of pictures into a column of PNG files."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, pictures

_CHANNELS = (1, 3, 4)


def as_table(array: np.ndarray) -> pd.DataFrame:
    """Returns an array of pictures, with or without an axis of channels, as a table of them."""
    array = array[..., None] if array.ndim == 3 else array
    files = as_cells(array, white_of(array, "The array of items"))
    return pd.DataFrame({pictures.COLUMN: cells.for_pandas(files)})


def white_of(array: np.ndarray, source: object) -> float:
    """Returns the value that stands for white, and refuses an array that is not pictures."""
    has_channels = array.ndim == 4 and (array.shape[3] in _CHANNELS or array.shape[1] in _CHANNELS)
    if not (has_channels and array.size and array.dtype.kind in "biuf"):
        raise InputError(
            f"{source} holds {array.dtype} with shape {array.shape}. Pictures are real numbers "
            "with shape (items, height, width, channels), and 1, 3 or 4 channels."
        )
    if array.dtype.kind == "u" and array.itemsize <= 2:
        return np.iinfo(array.dtype).max
    least, most = array.min(), array.max()
    if not 0 <= least <= most <= 255:
        raise InputError(
            f"{source} has values from {least:g} to {most:g}. "
            "A picture's must run from 0 to 255, or from 0 to 1."
        )
    return 1 if most <= 1 else 255


def as_cells(array: np.ndarray, white: float) -> pa.Array:
    """Returns each picture as a PNG file."""
    return pa.array(map(pictures.to_bytes, _pictures(array, white)), pa.large_binary())


def _pictures(array: np.ndarray, white: float) -> Iterator[Image.Image]:
    for values in array if array.shape[3] in _CHANNELS else np.moveaxis(array, 1, 3):
        levels = np.round(values * np.float32(255 / white)).astype(np.uint8)
        yield Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
