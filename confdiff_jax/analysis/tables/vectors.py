"""Embeddings: a column of lists, or of text such as `[0.1, 0.2]`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.analysis.tables import cells, numbers
from confdiff_jax.analysis.tables.origins import refuse

SHAPE = r"^\[\s*[-+.\d][-+.,\deE\s]*\]$"


def parse(column: pd.Series, length: int | None = None) -> np.ndarray:
    """Returns an (n, length) array, with a row of NaN for a missing embedding."""
    lists = cells.arrow(column)
    if not cells.is_number_list(lists.type):
        lists = _split(column)
    present = cells.mask(lists.is_valid())
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if length is None:
        length = int(np.bincount(lengths[present], minlength=1).argmax()) or 1
    refuse(column, present & (lengths != length), f"this list does not have {length} numbers.")
    values = lists.flatten().to_numpy(zero_copy_only=False).reshape(present.sum(), length)
    if not present.all():
        values, known = np.full((len(lists), length), np.nan), values
        values[present] = known
    refuse(column, np.isinf(values).any(axis=1), "this list holds an infinite number.")
    return values


def _split(column: pd.Series) -> pa.Array:
    texts = cells.without_missing_words(cells.text(column))
    spaced = pc.replace_substring(pc.utf8_trim(texts, "[] \n"), ",", " ")
    words = pc.ascii_split_whitespace(spaced)
    floats = numbers.plain(words.flatten(), ".")
    if floats is None:
        bad = [row.is_valid and numbers.plain(row.values, ".") is None for row in words]
        refuse(column, np.array(bad), "{} is not a list of numbers.")
    return pa.ListArray.from_arrays(words.offsets, floats, mask=words.is_null())
