"""A collection's file of items, as it is now: which columns judges may see, and what they hold."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np
import pyarrow as pa

from confdiff_jax import tables
from confdiff_jax.collecting import contents
from confdiff_jax.collecting.collection import Collection
from confdiff_jax.errors import InputError
from confdiff_jax.tables import Items, Options, cells, pictures, roles
from confdiff_jax.tables.columns import key, listed, quote, refuse
from confdiff_jax.tables.formats import NoRowsError

SUBFOLDER = "folder"
"""What `--within` calls the subfolder of a picture or a recording."""


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """Items, with a hash of each one's content and the name of its group.

    Attributes:
        contents: None where a picture or a recording is missing.
        is_as_in_version_1: the file is just what it was when version 1 started the collection.
    """

    items: Items
    contents: list[str | None]
    groups: list[str]
    is_as_in_version_1: bool = False

    @classmethod
    def of(cls, path: Path, items: Items, collection: Collection) -> Self:
        shown = [
            items.features.match(name) or _refuse_lost_column(items, name)
            for name in collection.columns
        ]
        is_same = collection.fingerprint is not None and collection.fingerprint == (
            contents.version_1_fingerprint(path, only(items, shown))
        )
        return cls(items, contents.of_items(items, shown), _groups(items, collection), is_same)


def read_new(path: Path, options: Options, within: str | None) -> Items:
    """Returns the items of a new collection, without any column that may hold the answer.

    `fit` keeps a column such as `avg_rating` unless the answers show that it leaks. Here there are
    no answers to test it on, and showing it would bias the judges for good, so its name is enough.
    """
    items = tables.read_items(path, options)
    known = [*items.features, *items.ignored]
    roles.check_named("--ignore", options.ignore, known)
    roles.check_named("--kind", options.features, known)
    roles.check_named("--within", filter(None, [within]), known + [SUBFOLDER] * path.is_dir())
    unasked = [name for name in items.features if key(name) not in roles.asked_for(options)]
    hints = [n for n in unasked if roles.hints_at_answer(n) or roles.ROW_NUMBER.fullmatch(key(n))]
    if hints:
        items = items.with_notice(
            f"{path}: left out {listed(hints)}, which may hint at the answer. "
            "To show such a column, give its --kind."
        )
    if len(items.features) < 2:
        raise InputError(f"{path} has one item, and a pair needs two.")
    return items.without(hints)


def place_of(folder: Path, collection: Collection) -> Path:
    """Returns where the items are, and raises `NoRowsError` if they are nowhere."""
    for place in collection.items:
        if (path := (folder / place).resolve()).exists():
            return path
    raise NoRowsError(
        f"The items are no longer at {collection.items[-1]}. Put them back, or say where they are: "
        f"confdiff collect ITEMS --out {folder}"
    )


def read_again(
    folder: Path, collection: Collection, also: Sequence[str] = (), place: Path | None = None
) -> Source:
    """Reads the collection's items, with the columns that judges see and those in `also`."""
    path, flags = place or place_of(folder, collection), dict[str, Any](collection.reading)
    wanted = [*collection.columns, *also]
    features = [*wanted, *filter(None, [collection.within])]
    source = Source.of(
        path, tables.read_items(path, Options(**flags, features=features)), collection
    )
    # The notices were printed when the collection began.
    items = dataclasses.replace(only(source.items, wanted), notices=())
    return dataclasses.replace(source, items=items)


def stamps(folder: Path, collection: Collection, source: Source | None) -> list[object]:
    """Returns what changes whenever the items' file, or a file that it names, does."""
    try:
        path = place_of(folder, collection)
    except NoRowsError:
        return []
    paths = sorted(path.rglob("*")) if path.is_dir() else [path]
    if source and not path.is_dir():
        columns = map(source.items.features.__getitem__, source.items.features)
        for column in filter(contents.names_files, columns):
            paths += [pictures.path_of(column, row) for row in range(len(column))]
    return [(each, contents.stamp(each)) for each in paths]


def only(items: Items, names: Iterable[str]) -> Items:
    kept = roles.keys(names)
    return items.without([name for name in items.features if key(name) not in kept])


def _groups(items: Items, collection: Collection) -> list[str]:
    if collection.within is None:
        return [""] * len(items.features)
    if name := items.features.match(collection.within):
        column = items.features[name]
    elif key(collection.within) == SUBFOLDER and items.ids is not None:
        folders = [str(PurePosixPath(each).parent) for each in items.ids.tolist()]
        column = items.ids.with_values(pa.array(folders, cells.TEXT))
    else:
        raise items.features.missing(collection.within, "Pairs are made within it.")
    names = contents.spelled(column)
    refuse(column, np.array(names) == "", "this is blank, so the item is in no group.")
    return [contents.short_hash(name or "") for name in names]


def _refuse_lost_column(items: Items, name: str) -> str:
    raise InputError(
        f"{items.features.source} no longer has the column {quote(name)}, which the judges see. "
        "Put it back."
    )
