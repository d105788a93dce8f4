"""A plain list, with an item on each line and no header."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from confdiff_jax.analysis.tables import cells, roles
from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.analysis.tables.formats import Block, text
from confdiff_jax.analysis.tables.formats.grid import TOP_ROWS
from confdiff_jax.analysis.tables.options import Options

COLUMN = "item"


def is_list(path: Path, options: Options) -> bool:
    """Returns whether this is a `.txt` file with neither separators nor a known heading."""
    if path.suffix.lower() != ".txt":
        return False
    with text.opened(path, options.encoding)[0] as file:
        top = list(itertools.islice(filter(None, map(str.strip, file)), TOP_ROWS))
    if len(top) < 2 or roles.HEADING.fullmatch(top[0].casefold()):
        return False
    below_any_titles = top[min(len(top) // 2, len(top) - 2) :]
    is_table = any(
        mark in top[0] or all(mark in line for line in below_any_titles) for mark in "\t;,|"
    )
    return not (is_table or key(top[0]) in roles.keys([*options.features, options.col_id]))


def blocks(path: Path, options: Options) -> Iterator[Block]:
    file, notices = text.opened(path, options.encoding)
    with file:
        items = pa.array(file, cells.TEXT)
    if not options.no_header:
        notices += (f"{path}: each line is an item. If the first is a heading, save it as .csv.",)
    yield Block({COLUMN: items}, np.arange(1, len(items) + 1), notices)
