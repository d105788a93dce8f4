"""A plain list, with an item on each line and no header."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from confdiff_jax.analysis.tables import cells
from confdiff_jax.analysis.tables.formats import Block, text
from confdiff_jax.analysis.tables.options import Options

COLUMN = "item"


def blocks(path: Path, options: Options) -> Iterator[Block]:
    file, notices = text.opened(path, options.encoding)
    with file:
        items = pa.array(file, cells.TEXT)
    yield Block({COLUMN: items}, np.arange(1, len(items) + 1), notices)
