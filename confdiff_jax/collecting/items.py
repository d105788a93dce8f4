"""A collection's file of items, as it is now: which columns judges may see, and what they hold."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from confdiff_jax._support.errors import NoRowsError
from confdiff_jax.analysis import contents, tables
from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.tables import Items, Options, frames, pictures
from confdiff_jax.analysis.tables.records import outputs, systems
from confdiff_jax.collecting.collection import Collection
from confdiff_jax.collecting.showing.visible import groups_of, only
from confdiff_jax.migrations.collections import version_1_fingerprint
from confdiff_jax.migrations.records import CODE_PAGE


class Outputs(NamedTuple):
    """Items with their hidden facts, and the names of the columns of prompts and of systems."""

    items: Items
    within: str
    by: str


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """Items, with a hash of each one's content and the name of its group.

    Attributes:
        contents: None where a picture or a recording is missing.
        is_as_in_version_1: the file is just what it was when version 1 started the collection.
        outputs: the same items with what a ranking may know, if they are systems' outputs.
    """

    items: Items
    contents: list[str | None]
    groups: list[str]
    is_as_in_version_1: bool = False
    outputs: Outputs | None = None

    @functools.cached_property
    def files(self) -> list[Path]:
        """The pictures and recordings that the items name, even if none of them is there."""
        columns = (self.items.features[name] for name in self.items.features)
        columns = (c for c in columns if contents.names_files(c) or contents.names_lost_files(c))
        return [pictures.path_of(column, row) for column in columns for row in range(len(column))]


def place_of(folder: Path, collection: Collection) -> Path:
    """Returns where the items are, and raises `NoRowsError` if they are nowhere."""
    for place in collection.items:
        if (path := (folder / place).resolve()).exists():
            return path
    raise NoRowsError(
        f"The items are no longer at {collection.items[-1]}. Put them back, or say where they are: "
        f"confdiff collect ITEMS --out {folder}"
    )


def read_again(folder: Path, collection: Collection, also: Sequence[str] = ()) -> Source:
    """Reads the collection's items, with the columns that judges see and those in `also`."""
    path, flags = place_of(folder, collection), {"encoding": CODE_PAGE} | collection.reading
    wanted = [*collection.columns, *also]
    options = Options(**dict[str, Any](flags))
    features = [*wanted, *filter(None, [collection.within, outputs.system_column(options)])]
    items = tables.read_items(path, dataclasses.replace(options, features=features))
    for name in collection.columns:
        if not frames.match(items.features, name):
            raise frames.missing(
                items.features, name, "The judges see that column, so put it back."
            )
    is_as_in_version_1 = collection.fingerprint is not None and collection.fingerprint == (
        version_1_fingerprint(path, only(items, collection.columns))
    )
    hashes = contents.of_items(items, collection.columns)
    groups = groups_of(items, collection.within)
    # The notices were printed when the collection began.
    items = dataclasses.replace(items, notices=())
    found = _as_outputs(items, wanted, collection.within, options)
    return Source(only(items, wanted), hashes, groups, is_as_in_version_1, found)


def _as_outputs(
    items: Items, wanted: list[str], within: str | None, options: Options
) -> Outputs | None:
    """Hidden texts stay out, since an encoder would learn from them."""
    table = items.features
    if not (prompts := within and frames.match(table, within)):
        return None
    named = outputs.system_column(options)
    if options.systems is None:
        usual = systems.long_readings_within(table, prompts)
        named = usual[0].columns[0] if usual else None
    if not (by := named and frames.match(table, named)):
        return None
    facts = [column.name for column in Appearance.of(table).values]
    return Outputs(only(items, [*wanted, *facts, prompts, by]), prompts, by)


def stamps(folder: Path, collection: Collection, source: Source | None) -> list[object]:
    """Returns what changes whenever the items' file, or a file that it names, does."""
    try:
        path = place_of(folder, collection)
    except NoRowsError:
        return []
    paths = sorted(path.rglob("*")) if path.is_dir() else [path, *(source.files if source else ())]
    return [(each, contents.stamp(each)) for each in paths]
