"""A NumPy array with an embedding or a picture for each item. Ids are row numbers, from 0."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import limits, picture_arrays, pictures
from confdiff_jax.analysis.tables.formats import BLOCK_CELLS, Block
from confdiff_jax.analysis.tables.options import Options


def blocks(path: Path, options: Options) -> Iterator[Block]:
    count, *shape = _mapped(path).shape
    if are_pictures := len(shape) > 1:
        white = picture_arrays.white_of(_mapped(path), path)
    else:
        limits.COLUMNS.check(shape[0], path)
    size = max(1, BLOCK_CELLS // math.prod(shape))
    for first in range(0, count, size):
        # Mapped afresh each time, so that pages already read do not stay resident.
        part = _mapped(path)[first : first + size]
        rows = np.arange(first, first + len(part))
        if are_pictures:
            name, values = pictures.COLUMN, picture_arrays.as_cells(part, white)
        else:
            floats = part.astype(np.float32 if part.itemsize <= 4 else np.float64, order="C")
            name, values = "embedding", pa.FixedSizeListArray.from_arrays(floats.ravel(), shape[0])
        yield Block({"id": pa.array(rows), name: values}, rows)


def _mapped(path: Path) -> np.ndarray:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim not in (2, 4) or not array.shape[1] or array.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds {array.dtype} with shape {array.shape}. "
            "Save real numbers with shape (items, features), or (items, height, width, channels)."
        )
    return array
