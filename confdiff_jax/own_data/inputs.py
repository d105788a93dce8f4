"""Turning a table's columns into a network's inputs, without estimating anything from its rows.

Each seed has its own test items, so the standardising is left to the seed. A column is described
by a JSON object, which is saved with the run.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax._support import progress
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders import TableEncoder, kinds, pixels
from confdiff_jax.analysis.tables import cells, dates, frames, numbers, origins, pictures, vectors
from confdiff_jax.analysis.tables.columns import listed, quote

Column = dict[str, Any]

_WORD_BUCKETS = 512
_PICTURES_AT_ONCE = 1000


def columns_of(
    table: pd.DataFrame, forced: Mapping[str, str], picture_size: int, notices: list[str]
) -> list[Column]:
    """Returns the columns to learn from, of the kinds that `fit` would find."""
    if pictures.picture_columns(table) == list(table) and len(table.columns) == 1:
        return [_picture_column(table.columns[0], picture_size)]
    encoder = TableEncoder.fit(table, forced, for_network=True)
    encoder = encoder.with_shared_categories(table, np.arange(len(table)))
    for name, kind in encoder.kinds.items():
        if isinstance(kind, kinds.Skipped):
            notices.append(f"{origins.source(table)}: {quote(name)} is {kind.describe()}.")
    if not encoder.pictures:
        return [_column(name, encoder.kinds[name]) for name in encoder.columns]
    if others := [name for name in encoder.columns if name != encoder.pictures[0]]:
        raise InputError(
            f"{origins.source(table)} has pictures in {quote(encoder.pictures[0])}, and also "
            f"{listed(others)}. A run learns from one or the other: leave some out with --ignore."
        )
    return [_picture_column(encoder.pictures[0], picture_size)]


def encoded(table: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Returns pictures as bytes, or else `(n, inputs)` numbers with NaN for a missing one."""
    if columns[0]["kind"] == "picture":
        found = frames.match(table, columns[0]["name"]) or pictures.COLUMN
        return _pixels(_find(table, found), columns[0]["size"])
    return np.hstack([_inputs(_find(table, column["name"]), column) for column in columns])


def is_number(columns: Sequence[Column]) -> np.ndarray:
    """Returns, for each input, whether it is a number and not a mark of a category or a word."""
    marks = [column["kind"] not in ("category", "text") for column in columns]
    return np.repeat(marks, [column["width"] for column in columns])


def _picture_column(name: str, size: int) -> Column:
    return {"name": name, "kind": "picture", "width": 3, "size": size}


def _column(name: str, kind: kinds.Kind) -> Column:
    column = {"name": name, "kind": type(kind).__name__.lower(), "width": 1}
    match kind:
        case kinds.Category():
            return column | {"width": kind.width, "levels": sorted(kind.levels)}
        case kinds.Text():
            return column | {"width": _WORD_BUCKETS}
        case kinds.Embedding():
            return column | {"width": kind.length}
        case kinds.Date():
            return column | {"order": kind.order}
    return column


def _find(table: pd.DataFrame, name: str) -> pd.Series:
    if (found := frames.match(table, name)) is None:
        raise frames.missing(table, name, "The run was trained with that column.")
    return table[found]


def _inputs(values: pd.Series, column: Column) -> np.ndarray:
    inputs = np.empty((len(values), column["width"]), np.float32)
    match column["kind"]:
        case "category":
            kinds.Category(column["levels"]).write(values, inputs)
        case "text":
            kinds.Text([], column["width"]).write(values, inputs)
        case "embedding":
            inputs[:] = vectors.parse(values, column["width"])
        case "date":
            inputs[:, 0] = dates.parse(values, column["order"], "")
        case "boolean":
            inputs[:, 0] = cells.booleans(values)
        case _:
            with np.errstate(over="ignore"):
                inputs[:, 0] = numbers.parse(values, "")
    origins.refuse(values, np.isinf(inputs).max(axis=1), "{} is too large for float32.")
    return inputs


def _pixels(values: pd.Series, size: int) -> np.ndarray:
    images = np.empty((len(values), size, size, 3), np.uint8)
    is_long = len(values) > _PICTURES_AT_ONCE
    with progress.bar("Reading pictures", len(values), show=is_long) as update:
        for start in range(0, len(values), _PICTURES_AT_ONCE):
            part = slice(start, min(start + _PICTURES_AT_ONCE, len(values)))
            images[part] = pixels.resized(values.iloc[part], size, size)
            update(part.stop, "")
    return images
