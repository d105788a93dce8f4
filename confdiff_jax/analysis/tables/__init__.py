"""Reads users' files into checked records, and writes tables. Nothing here imports JAX.

There are three steps. `files` turns a file into a DataFrame, `layouts` finds what its columns and
codes mean, and `records` makes `Items`, `Judgments` and labels of that. `tools` has what is known
of other programs' exports, and one `Options` holds a command's flags.

Every record has `notices` to print. Every fault is an `InputError` that names the file, the row and
the column, which `origins` can tell for any cell. `numbers`, `dates`, `vectors` and `cells` parse a
column, and `pictures` opens its cells.
"""

from confdiff_jax.analysis.tables.files import read_chunks, read_table, read_top
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.records.items import Items, read_items, stream_items
from confdiff_jax.analysis.tables.records.labels import (
    LabelledItems,
    read_labels,
    read_labels_by_id,
)
from confdiff_jax.analysis.tables.records.pairs import PairsFile, holds_pairs, read_pairs
from confdiff_jax.analysis.tables.writing import write_table

__all__ = [
    "Items",
    "LabelledItems",
    "Options",
    "PairsFile",
    "holds_pairs",
    "read_chunks",
    "read_items",
    "read_labels",
    "read_labels_by_id",
    "read_pairs",
    "read_table",
    "read_top",
    "stream_items",
    "write_table",
]
