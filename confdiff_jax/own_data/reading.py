"""Reading a user's labelled data for a run, and further items for what the run trained."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.analysis.tables import Options, picture_arrays
from confdiff_jax.analysis.tables.records.items import read_with_ids
from confdiff_jax.classifier.arguments import as_table
from confdiff_jax.dataset import OwnDataset
from confdiff_jax.own_data import classes, inputs, sources

_PICTURE_SIZE = 32
_MOST_CHANNELS = 4


def read(
    given: Any,
    *,
    col_label: str | None = None,
    ignore: Sequence[str] | str | None = None,
    kinds: Mapping[str, str] | None = None,
    picture_size: int | None = None,
    **file_flags: str | None,
) -> OwnDataset:
    """Reads a path, a DataFrame or arrays. The keywords are the flags of `confdiff run`."""
    ignore = [ignore] if isinstance(ignore, str) else ignore or ()
    options = Options(col_label=col_label, ignore=ignore, features=[*(kinds or ())], **file_flags)  # type: ignore[arg-type]
    notices: list[str] = []
    try:
        name, source = _source(given, options, notices)
        if isinstance(source.items, pd.DataFrame):
            source = sources.with_features_only(source, options, notices)
        elif ignore or kinds:
            raise InputError(f"--ignore and --kind name columns, and {name} has none. Drop them.")
        items, labels, splits = source
        numbers, class_names = classes.numbered(labels)
        rows, train_size = classes.split_rows(splits, name, notices)
        if isinstance(items, pd.DataFrame):
            columns = inputs.columns_of(items, kinds or {}, picture_size or _PICTURE_SIZE, notices)
            items, is_number = inputs.encoded(items, columns), inputs.is_number(columns)
            table = {"columns": columns, "flags": file_flags}
        else:
            items, table = _as_numbers(items, name), None
            is_number = np.ones(items.shape[-1], bool)
    finally:  # A column that was left out may be the cause of an error.
        for text in notices:
            notice(text)
    if picture_size and not (table and items.ndim > 2):
        raise InputError(f"--picture-size is for picture files, and {name} has none. Drop it.")
    own = {"source_rows": rows, "is_number": is_number, "table": table}
    data = OwnDataset(name, items[rows], numbers[rows], class_names, train_size, **own)  # type: ignore[arg-type]
    classes.check_seen_in_training(data)
    return data


def new_items(given: Any, table: dict[str, Any]) -> np.ndarray:
    """Returns the inputs of items like those of an `OwnDataset` with this `table`.

    A matrix can stand for a table whose columns are all numbers.
    """
    columns = table["columns"]
    if isinstance(given, str | Path):
        items = read_with_ids(Path(given).expanduser(), Options(**table["flags"]), [])
    else:
        items = as_table(given, columns[0]["name"] if columns[0]["kind"] == "text" else None)
    if isinstance(items, np.ndarray) and items.ndim > 2:
        items = picture_arrays.as_table(items)
    if isinstance(items, pd.DataFrame):
        return inputs.encoded(items, columns)
    if not inputs.is_number(columns).all():
        raise InputError("The run was trained on categories or text. Pass a DataFrame or a file.")
    return items


def _source(given: Any, options: Options, notices: list[str]) -> tuple[str, sources.Source]:
    if isinstance(given, pd.DataFrame):
        return "table", sources.from_table(as_table(given), options)
    path = Path(given).expanduser() if isinstance(given, str | Path) else None
    is_archive = path is not None and path.suffix.lower() == ".npz"
    if path and not (is_archive or path.is_dir()):
        return path.name, sources.from_table(read_with_ids(path, options, notices), options)
    if options.col_label and not is_archive:
        raise InputError("--col-label is for a table or an .npz. Drop it.")
    if path is None:
        return "arrays", sources.from_arrays(given)
    if is_archive:
        return path.name, sources.from_archive(path, options.col_label)
    return path.resolve().name, sources.from_folder(path, notices)


def _as_numbers(items: np.ndarray, name: str) -> np.ndarray:
    """Returns images of bytes as they are, with an axis of channels, and all else as float32."""
    if items.dtype.kind not in "biuf" or items.ndim > 4 or not items.size:
        raise InputError(
            f"{name}: the items are {items.dtype} with shape {items.shape}. They must be numbers, "
            "as (n, features) or (n, height, width, channels). Other columns need a table."
        )
    if items.ndim == 4 and items.shape[1] <= _MOST_CHANNELS < items.shape[3]:
        raise InputError(
            f"{name}: the items have shape {items.shape}. Put the channels last, with "
            "np.moveaxis(X, 1, -1)."
        )
    items = items[..., None] if items.ndim == 3 else items
    if items.ndim == 4 and items.dtype == np.uint8:
        return items
    with np.errstate(over="ignore"):
        items = items.astype(np.float32, copy=False)
    if len(infinite := np.argwhere(np.isinf(items))):
        raise InputError(f"{name}: item {infinite[0, 0]} is infinite. Use NaN for a missing value.")
    return items
