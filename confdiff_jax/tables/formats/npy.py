"""A NumPy array with an embedding or a picture for each item. Ids are row numbers, from 0."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from confdiff_jax.errors import InputError
from confdiff_jax.tables import limits, picture_arrays, pictures
from confdiff_jax.tables.formats import BLOCK_CELLS, Block
from confdiff_jax.tables.options import Options


def blocks(path: Path, options: Options) -> Iterator[Block]:
    return (_pictures if _mapped(path).ndim == 4 else _embeddings)(path)


def _pictures(path: Path) -> Iterator[Block]:
    count, *shape = _mapped(path).shape
    white = picture_arrays.white_of(_mapped(path), path)
    size = 1 + BLOCK_CELLS // int(np.prod(shape))
    for first in range(0, count, size):
        files = picture_arrays.as_cells(_mapped(path)[first : first + size], white)
        rows = np.arange(first, first + len(files))
        yield Block({"id": pa.array(rows), pictures.COLUMN: files}, rows)


def _embeddings(path: Path) -> Iterator[Block]:
    count, length = _mapped(path).shape
    limits.COLUMNS.check(length, path)
    size = BLOCK_CELLS // length
    for first in range(0, max(count, 1), size):
        # Mapped afresh each time, so that pages already read do not stay resident.
        part = _mapped(path)[first : first + size]
        values = part.astype(np.float32 if part.itemsize <= 4 else np.float64, order="C")
        rows = np.arange(first, first + len(part))
        embedding = pa.FixedSizeListArray.from_arrays(values.ravel(), length)
        yield Block({"id": pa.array(rows), "embedding": embedding}, rows)


def _mapped(path: Path) -> np.ndarray:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim not in (2, 4) or not array.shape[1] or array.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds {array.dtype} with shape {array.shape}. "
            "Save real numbers with shape (items, features), or (items, height, width, channels)."
        )
    return array
