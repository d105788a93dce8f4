"""A folder of pictures, with its subfolders. An item's id is its path within the folder."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, pictures
from confdiff_jax.tables.columns import listed
from confdiff_jax.tables.formats import Block
from confdiff_jax.tables.options import Options


def blocks(path: Path, options: Options) -> Iterator[Block]:
    names: list[str] = []
    others: list[str] = []
    for name in sorted(p.relative_to(path).as_posix() for p in path.rglob("*") if not p.is_dir()):
        # macOS leaves a hidden `._cat.png` beside `cat.png`, which is no picture.
        is_hidden = name.startswith(".") or "/." in name
        (names if re.search(pictures.FILE_NAME, name) and not is_hidden else others).append(name)
    if not names:
        found = f" It has {listed(others, 3)}." if others else ""
        raise InputError(f"{path} is a folder with no JPEG, PNG, WebP or TIFF files.{found}")
    if garbled := [name for name in names if cells.whole_text(name) != name]:
        raise InputError(f"{path}: the name of {listed(garbled, 3)} is not Unicode. Rename it.")
    skipped = (
        f"{path}: skipped what is hidden, or not JPEG, PNG, WebP or TIFF: {listed(others, 3)}."
    )
    paths = [f"./{name}" for name in names]  # Cells are trimmed, and a name may start with a space.
    columns = {"id": pa.array(names, cells.TEXT), pictures.COLUMN: pa.array(paths, cells.TEXT)}
    yield Block(columns, np.arange(1, len(names) + 1), (skipped,) if others else ())
