"""Reads users' files into checked records, and writes tables. Nothing here imports JAX.

One `Options` holds a command's flags. Every record has `notices` to print, and every fault is
an `InputError` that names the file, the row and the column.

    fit       items = read_items(ITEMS, options) if ITEMS else None
              judged_items, judgments, notices = read_pairs(PAIRS, items, options)
              anchors = read_labels(LABELS, items or judged_items, options)

    predict   chunks = stream_items(ITEMS, options)
              write_table((c.with_columns(probability=f(c.features)) for c in chunks), OUT)

    evaluate  options = replace(options, features=THE_MODELS_COLUMNS, context=())
              read = read_pairs if holds_pairs(FILE, options) else read_labels
              read(FILE, items, options)

`read_pairs` reads each file with the module `responses`. There, `tools` and `reshapes` leave a row
for each answer, `answer_columns` decides which columns hold the answers and `sides` the two items,
and `answers`, `winners`, `scales` and `ratings` turn the answers into numbers. The files are then
joined, and `layouts` builds the table of items.

A `Table` keeps text as text and remembers where each cell came from, so hand it to the encoder as
it is, or `take` some of its rows. `Table.of` wraps a caller's DataFrame. `numbers`, `dates`,
`vectors` and `cells` parse one `Column`, and `pictures` opens its cells.
"""

from confdiff_jax.analysis.tables.columns import Column
from confdiff_jax.analysis.tables.items import Items, read_items, stream_items
from confdiff_jax.analysis.tables.labels import LabelledItems, read_labels, read_labels_by_id
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.pairs import PairsFile, holds_pairs, read_pairs
from confdiff_jax.analysis.tables.reading import read_chunks, read_table, read_top
from confdiff_jax.analysis.tables.table import Table
from confdiff_jax.analysis.tables.writing import write_table

__all__ = [
    "Column",
    "Items",
    "LabelledItems",
    "Options",
    "PairsFile",
    "Table",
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
