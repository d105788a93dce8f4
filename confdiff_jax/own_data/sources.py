"""Finding the items, labels and splits in a table, a folder of pictures, an `.npz` or arrays."""

import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import Options, cells, frames, origins, pictures, roles
from confdiff_jax.analysis.tables.columns import key, listed, named, quote
from confdiff_jax.analysis.tables.records.items import read_with_ids
from confdiff_jax.classifier.arguments import as_table
from confdiff_jax.own_data.classes import TEST, TRAIN, VALIDATION, split_named

_LABELS_IN_A_TABLE = "labels?|class|target"
_LABELS_IN_AN_ARCHIVE = f"{_LABELS_IN_A_TABLE}|classes|targets|y|arr_1"
_ITEMS_IN_AN_ARCHIVE = "x|images?|features|data|items|arr_0"
_OTHER_PICTURES = r"(?i)\.(bmp|gif|p[bgpn]m|avif|jp2|jfif|svg)$"


class Source(NamedTuple):
    """Items as a table or an array, with a label and a split for each."""

    items: pd.DataFrame | np.ndarray
    labels: pd.Series
    splits: np.ndarray


def from_table(table: pd.DataFrame, options: Options) -> Source:
    """Takes out the column of labels."""
    usual = named(table, roles.LABEL) or named(table, _LABELS_IN_A_TABLE)
    if options.col_label is None and len(usual) != 1:
        raise frames.missing(table, roles.LABEL, "Name the column of labels with --col-label.")
    label = frames.find(table, options.col_label, "--col-label", *usual)
    return Source(frames.without(table, [label]), table[label], np.full(len(table), TRAIN))


def with_features_only(source: Source, options: Options, notices: list[str]) -> Source:
    """Takes a table's split from any column of them, and leaves out what must not be a feature."""
    table, labels, splits = source
    assert isinstance(table, pd.DataFrame)
    roles.check_named("--ignore", options.ignore, [*table, labels.name])
    split = next((name for name in table if _names_splits(table[name], options)), None)
    if split is not None and (splits == TRAIN).all():
        splits = cells.mapped(table[split], split_named)
        problem = f"the split is not train, test or validation. Mend it, or pass --ignore {split}."
        origins.refuse(table[split], ~np.isfinite(splits), problem)
    # Hugging Face's tables keep a picture's former path beside its bytes.
    former_paths = [name.removesuffix("bytes") + "path" for name in named(table, r".+\.bytes")]
    names = [name for name in table if name not in (split, *former_paths)]
    features = roles.feature_columns(names, origins.source(table), options, notices)
    for name in [each for each in features if key(each) not in roles.asked_for(options)]:
        if _repeats(table[name], labels):
            features.remove(name)
            notices.append(
                f"{origins.source(table)}: left out {quote(name)}, which only renames the labels. "
                "To use it as a feature, give its --kind."
            )
    return Source(frames.without(table, set(table) - set(features)), labels, splits)


def from_folder(folder: Path, notices: list[str]) -> Source:
    """Reads `CLASS/picture`, or `SPLIT/CLASS/picture`."""
    table = read_with_ids(folder, Options(), notices)
    layout = "Put each class's pictures in a folder of its own, as in cats/1.jpg."
    if pictures.COLUMN not in table:
        raise InputError(f"{folder} has no pictures. {layout}")
    paths = [Path(name).parts for name in table[pictures.COLUMN]]
    depth = int(all(split_named(parts[0]) is not None for parts in paths))
    if stray := [Path(*parts) for parts in paths if len(parts) < depth + 2]:
        raise InputError(
            f"{folder / stray[0]} has no label, as it is in no class's folder. {layout}"
        )
    if not depth and any(split_named(parts[0]) == TRAIN and len(parts) > 2 for parts in paths):
        other = next(parts[0] for parts in paths if split_named(parts[0]) is None)
        raise InputError(f"{folder / other} is neither train, test nor validation. Move it away.")
    _check_none_passed_over(
        folder, {folder.joinpath(*parts[: depth + 1]) for parts in paths}, depth
    )
    if len(names := {parts[depth] for parts in paths}) > len(set(map(key, names))):
        raise InputError(f"{folder} has classes that differ only in case. Rename or join them.")
    splits = [split_named(parts[0]) if depth else TRAIN for parts in paths]
    labels = _labels([parts[depth] for parts in paths], len(paths), str(folder))
    return Source(frames.without(table, ["id"]), labels, np.array(splits))


def from_archive(path: Path, col_label: str | None) -> Source:
    """Reads arrays such as `X` and `y`, or `x_train`, `y_train`, `x_test` and `y_test`."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or holds Python objects ({error}).") from error
    by_split: dict[int, dict[str, np.ndarray]] = {} if arrays else {TRAIN: {}}
    for name, array in arrays.items():
        words = roles.words(name)
        marks = [word for word in words if split_named(word) is not None]
        role = "_".join(word for word in words if word not in marks)
        by_split.setdefault(split_named(marks[0]) if marks else TRAIN, {})[role] = array  # type: ignore[arg-type]
    label_names = "_".join(roles.words(col_label)) if col_label else _LABELS_IN_AN_ARCHIVE
    parts = {}
    for split, own in by_split.items():
        labels = named(own, label_names)
        items = named(own, _ITEMS_IN_AN_ARCHIVE) or [name for name in own if name not in labels]
        is_split_unread = named(own.keys() - {*labels, *items}, ".*(test|split).*")
        if len(labels) != 1 or len(items) != 1 or is_split_unread:
            raise InputError(
                f"{path} has the arrays {listed(arrays)}. It needs X and y, or x_train, y_train, "
                "x_test and y_test. Labels of another name need --col-label."
            )
        parts[split] = own[items[0]], own[labels[0]]
    return _joined(parts, str(path))


def from_arrays(arrays: Any) -> Source:
    """Reads `(X, y)`, or `((X, y), (X_test, y_test))`."""
    if not isinstance(arrays, tuple | list) or len(arrays) != 2:
        raise InputError(
            "dataset must be a name, a path, a DataFrame, (X, y) or ((X, y), (X_test, y_test))."
        )
    has_split = all(isinstance(part, tuple) and len(part) == 2 for part in arrays)
    return _joined(
        {TRAIN: arrays[0], TEST: arrays[1]} if has_split else {TRAIN: arrays}, "The data"
    )


def _joined(parts: dict[int, Any], source: str) -> Source:
    """Puts the `(items, labels)` of each split end to end, the training split first."""
    splits = sorted(parts)
    items = [as_table(parts[split][0]) for split in splits]
    labels = [_labels(parts[s][1], len(own), source) for s, own in zip(splits, items, strict=True)]
    layouts = [list(own) if isinstance(own, pd.DataFrame) else own.shape[1:] for own in items]
    if layouts.count(layouts[0]) < len(layouts):
        raise InputError(f"{source}: the splits differ in columns or shape: {listed(layouts)}.")
    counts = list(map(len, items))
    if isinstance(items[0], pd.DataFrame):
        whole = frames.assembled(
            {n: [own[n] for own in items] for n in items[0]}, sum(counts), source
        )
    else:
        whole = np.concatenate(items)
    return Source(whole, frames.stack(roles.LABEL, labels), np.repeat(splits, counts))


def _labels(given: Any, count: int, source: str) -> pd.Series:
    if np.shape(given) not in ((count,), (count, 1)):
        raise InputError(
            f"{source}: {count:,} items need one label each, but the labels have shape "
            f"{np.shape(given)}."
        )
    values = cells.arrow(pd.Series(np.asarray(given, object).ravel()))
    return frames.of_arrays({roles.LABEL: values}, range(count), origins.Origin(source))[
        roles.LABEL
    ]


def _names_splits(column: pd.Series, options: Options) -> bool:
    if key(column.name) in roles.keys([*options.ignore, *options.features]):
        return False
    is_text = cells.is_text(cells.arrow(column).type)
    found = set(map(split_named, cells.distinct_texts(column))) if is_text else {None}
    has_usual_name = key(column.name) in ("set", "subset", "partition", "usage")
    return key(column.name) == "split" or (
        TRAIN in found and (has_usual_name or bool(found & {TEST, VALIDATION}))
    )


def _repeats(column: pd.Series, labels: pd.Series) -> bool:
    """Returns whether a column has one value for each class, and another for each other class."""
    if cells.is_list(cells.arrow(column).type) or (count := column.nunique()) != labels.nunique():
        return False
    both = pd.DataFrame({"own": column.array, "label": labels.array})
    return 1 < count == len(both.drop_duplicates())


def _check_none_passed_over(folder: Path, classes: set[Path], depth: int) -> None:
    """Refuses what would otherwise shrink a class, or lose it, with only a notice."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*"))
    if other := [
        name for name in names if re.search(_OTHER_PICTURES, name) and "/." not in f"/{name}"
    ]:
        raise InputError(
            f"{folder / min(other)} cannot be read. Convert such pictures to JPEG or PNG."
        )
    for pattern in ("[!.]*", "[!.]*/[!.]*")[: depth + 1]:
        for path in sorted(filter(Path.is_dir, folder.glob(pattern))):
            if not any(each.is_relative_to(path) for each in classes):
                raise InputError(f"{path} has no pictures, or is a link. Fill it, or move it away.")
