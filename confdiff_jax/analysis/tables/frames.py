"""Making DataFrames whose cells can be traced to their files, and finding their columns by name."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, numbers, origins
from confdiff_jax.analysis.tables.columns import key, listed, quote
from confdiff_jax.analysis.tables.origins import Origin


def of_arrays(
    arrays: Mapping[str, pa.Array], rows: Sequence[int] | np.ndarray, origin: Origin
) -> pd.DataFrame:
    """Returns a frame of these columns, with `rows` as its index."""
    frame = pd.DataFrame({n: cells.for_pandas(v) for n, v in arrays.items()}, rows, copy=False)
    frame.attrs[origins.KEY] = origin
    return frame


def of_caller(given: pd.DataFrame) -> pd.DataFrame:
    """Returns a caller's frame with text for names, and Arrow arrays in place of Python objects."""
    if origins.KEY in given.attrs:
        return given
    frame = given.copy(deep=False)
    names = [cells.whole_text(str(name)) for name in given.columns.tolist()]
    frame.columns = pd.Index(names, dtype=object)
    if not frame.columns.is_unique:
        repeat = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The table has two columns named {quote(repeat)}. Rename one.")
    frame.attrs = {origins.KEY: Origin()}
    for name in frame.columns[frame.dtypes.values == np.dtype(object)]:
        frame[name] = cells.for_pandas(cells.arrow(frame[name]))
    return frame


def assembled(
    columns: Mapping[str, pd.Series | Sequence[pd.Series]], count: int, source: str
) -> pd.DataFrame:
    """Returns `count` rows made of other frames' columns. Those in a list go end to end."""
    arrays, parts = {}, {}
    for name, given in columns.items():
        pieces = [given] if isinstance(given, pd.Series) else given
        is_mixed = len(set(map(origins.decimal, pieces))) > 1
        arrays[name] = cells.join(list(map(numbers.portable if is_mixed else cells.arrow, pieces)))
        parts[name] = [(origins.of(piece), piece.name, piece.index) for piece in pieces]
    return of_arrays(arrays, range(count), Origin(source, parts=parts))


def stack(name: str, pieces: Sequence[pd.Series]) -> pd.Series:
    """Returns the cells of several columns, one after another."""
    return assembled({name: pieces}, sum(map(len, pieces)), origins.source(pieces[0]))[name]


def without(frame: pd.DataFrame, names: Iterable[str | None]) -> pd.DataFrame:
    """Returns the frame without these columns. None is skipped."""
    frame = frame.copy(deep=False)
    for name in set(names) - {None}:
        del frame[name]  # In pandas 2, `drop` would copy the cells.
    return frame


def match(frame: pd.DataFrame, name: str) -> str | None:
    """Returns a column's actual name, ignoring case and spacing, or None if it is absent."""
    alike = [name] if name in frame else [other for other in frame if key(other) == key(name)]
    if len(alike) > 1:
        raise InputError(f"{origins.source(frame)}: {quote(name)} could be any of {listed(alike)}.")
    return next(iter(alike), None)


def find(frame: pd.DataFrame, chosen: str | None, flag: str, *usual: str) -> str | None:
    """Returns the column that `flag` chose, or with none the first `usual` one that is there."""
    if chosen is None:
        return next(filter(None, (match(frame, name) for name in usual)), None)
    if (name := match(frame, chosen)) is None:
        raise missing(frame, chosen, f"Check {flag}.")
    return name


def missing(frame: pd.DataFrame, name: str, advice: str) -> InputError:
    """Returns the error for a column that is not there."""
    source = origins.source(frame)
    return InputError(f"{source} has no column {quote(name)}; it has {listed(frame)}. {advice}")
