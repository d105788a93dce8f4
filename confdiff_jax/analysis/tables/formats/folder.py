"""A folder of pictures, or else of recordings. An item's id is its path within the folder."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, media, pictures
from confdiff_jax.analysis.tables.columns import listed
from confdiff_jax.analysis.tables.formats import Block, NoRowsError
from confdiff_jax.analysis.tables.options import Options

_KINDS = {pictures: "JPEG, PNG, WebP, TIFF or HEIC", media: "sound or video"}


def blocks(path: Path, options: Options) -> Iterator[Block]:
    files = sorted(p.relative_to(path).as_posix() for p in path.rglob("*") if not p.is_dir())
    # macOS leaves a hidden `._cat.png` beside `cat.png`, which is no picture.
    visible = [name for name in files if "/." not in f"/{name}"]
    for kind, formats in _KINDS.items():  # noqa: B007 (the first kind that is there)
        if names := [name for name in visible if re.search(kind.FILE_NAME, name)]:
            break
    others = sorted(set(files) - set(names))
    if not names:
        found = f" It has {listed(others, 3)}." if others else ""
        raise NoRowsError(
            f"{path} is a folder with no {' files, and no '.join(_KINDS.values())}.{found}"
        )
    if garbled := [name for name in names if cells.whole_text(name) != name]:
        raise InputError(f"{path}: the name of {listed(garbled, 3)} is not Unicode. Rename it.")
    skipped = f"{path}: skipped what is hidden, or not {formats}: {listed(others, 3)}."
    paths = [f"./{name}" for name in names]  # Cells are trimmed, and a name may start with a space.
    columns = {"id": pa.array(names, cells.TEXT), kind.COLUMN: pa.array(paths, cells.TEXT)}
    yield Block(columns, np.arange(1, len(names) + 1), (skipped,) if others else ())
