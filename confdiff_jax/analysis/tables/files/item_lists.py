"""Items that come without a header: a folder of files, a NumPy array, or a list of lines."""

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError, NoRowsError
from confdiff_jax.analysis.tables import (
    cells,
    frames,
    limits,
    media,
    picture_arrays,
    pictures,
    roles,
)
from confdiff_jax.analysis.tables.columns import key, listed, named
from confdiff_jax.analysis.tables.files import grid, text, typed
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.origins import Origin

LINE_COLUMN = "item"
_KINDS = {pictures: "JPEG, PNG, WebP, TIFF or HEIC", media: "sound or video"}


def folder(path: Path, options: Options, notices: list[str]) -> Iterator[pd.DataFrame]:
    """Reads pictures, or else recordings. An item's id is its path within the folder."""
    files = sorted(p.relative_to(path).as_posix() for p in path.rglob("*") if not p.is_dir())
    # macOS leaves a hidden `._cat.png` beside `cat.png`, which is no picture.
    visible = [name for name in files if "/." not in f"/{name}"]
    for kind, formats in _KINDS.items():  # noqa: B007 (the first kind that is there)
        if names := [name for name in visible if re.search(kind.FILE_NAME, name)]:
            break
    others = listed(sorted(set(files) - set(names)), 3)
    if not names:
        kinds, found = " files, and no ".join(_KINDS.values()), others and f" It has {others}."
        raise NoRowsError(f"{path} is a folder with no {kinds}.{found}")
    if garbled := [name for name in names if cells.whole_text(name) != name]:
        raise InputError(f"{path}: the name of {listed(garbled, 3)} is not Unicode. Rename it.")
    if others:
        notices.append(f"{path}: skipped what is hidden, or not {formats}: {others}.")
    paths = [f"./{name}" for name in names]  # Cells are trimmed, and a name may start with a space.
    arrays = {"id": pa.array(names, cells.TEXT), kind.COLUMN: pa.array(paths, cells.TEXT)}
    yield frames.of_arrays(arrays, range(1, len(names) + 1), Origin(str(path)))


def npy(path: Path, options: Options, notices: list[str]) -> Iterator[pd.DataFrame]:
    """Reads an embedding or a picture for each item. Ids are row numbers, from 0."""

    def mapped() -> np.ndarray:  # Afresh each time, so that pages already read do not stay.
        return np.load(path, mmap_mode="r", allow_pickle=False)

    (count, *shape), dtype = mapped().shape or (0,), mapped().dtype
    if len(shape) not in (1, 3) or not shape[0] or dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds {dtype} with shape {mapped().shape}. "
            "Save real numbers with shape (items, features), or (items, height, width, channels)."
        )
    limits.COLUMNS.check(shape[0], path)
    white = picture_arrays.white_of(mapped(), path) if len(shape) > 1 else None
    size = max(1, typed.CHUNK_CELLS // math.prod(shape))
    for first in range(0, count, size):
        part = mapped()[first : first + size]
        rows = np.arange(first, first + len(part))
        if white:
            name, values = pictures.COLUMN, picture_arrays.as_cells(part, white)
        else:
            floats = part.astype(np.float32 if part.itemsize <= 4 else np.float64, order="C")
            name, values = "embedding", pa.FixedSizeListArray.from_arrays(floats.ravel(), shape[0])
        yield frames.of_arrays({"id": pa.array(rows), name: values}, rows, Origin(str(path)))


def is_list(path: Path, options: Options) -> bool:
    """Returns whether a `.txt` file has neither separators nor a known heading."""
    with text.opened(path, options.encoding, []) as file:
        top = list(itertools.islice(filter(None, map(str.strip, text.lines(file))), grid.TOP_ROWS))
    needed = roles.keys([*options.features, options.col_id])
    if len(top) < 2 or re.fullmatch(roles.HEADING, top[0].casefold()) or key(top[0]) in needed:
        return False
    known = "|".join([roles.HEADING, *map(re.escape, needed), *roles.ANSWERS, "chosen"])
    if ", " in top[0] and not named(top[0].split(","), known):
        raise InputError(
            f"{path}: if each line is an item, pass --no-header. If row 1 is the header of a "
            "table, rename the file to end in .csv."
        )
    below_any_titles = top[min(len(top) // 2, len(top) - 2) :]
    return not any(m in top[0] or all(m in line for line in below_any_titles) for m in "\t;,|")


def lines(path: Path, options: Options, notices: list[str]) -> Iterator[pd.DataFrame]:
    """Reads an item from each line."""
    with text.opened(path, options.encoding, notices) as file:
        items = pa.array(text.lines(file), cells.TEXT)
    if not options.no_header:
        notices.append(f"{path}: each line is an item. If the first is a heading, save it as .csv.")
    yield frames.of_arrays({LINE_COLUMN: items}, range(1, len(items) + 1), Origin(str(path)))
