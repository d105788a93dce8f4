"""Which of the items' columns a judge may see, which items may be paired, and what is asked."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa

from confdiff_jax import tables
from confdiff_jax.errors import InputError
from confdiff_jax.showing import contents
from confdiff_jax.showing.display import Display
from confdiff_jax.tables import Items, Options, cells, pictures, roles
from confdiff_jax.tables.columns import key, listed, quote, refuse

SUBFOLDER = "folder"
"""What `--within` calls the subfolder of a picture or a recording."""

_HEADING = re.compile(r"(.+_)?(id|item|name|title|text|word|option|review|picture|file|path)s?")
_ASKS_YES_OR_NO = re.compile(
    r"(?i)\W*(is|are|was|were|do|does|did|has|have|had|can|could|will|would|should|might)\b"
)
_COMPARES = re.compile(r"(?i:\b(which|prefer|the other|the two|left or right)\b)|\bA\b.*\bB\b")


def read_visible(
    path: Path, options: Options, within: str | None, *, may_show_ids: bool = False
) -> tuple[Items, list[str]]:
    """Returns the items without any column that may hold the answer, and each one's group.

    `fit` keeps a column such as `avg_rating` unless the answers show that it leaks. Here there are
    no answers to test it on, and showing it would bias the judges for good, so its name is enough.
    """
    items = tables.read_items(path, options)
    known = [*items.features, *items.ignored]
    roles.check_named("--ignore", options.ignore, known)
    roles.check_named("--kind", options.features, known)
    roles.check_named("--within", filter(None, [within]), known + [SUBFOLDER] * path.is_dir())
    if len(items.features) < 2:
        raise InputError(f"{path} has one item, and a pair needs two.")
    is_hidden = within and not items.features.match(within)
    whole = dataclasses.replace(options, ignore=(), features=[str(within)])
    groups = groups_of(tables.read_items(path, whole) if is_hidden else items, within)

    unasked = [name for name in items.features if key(name) not in roles.asked_for(options)]
    hints = [n for n in unasked if roles.hints_at_answer(n) or roles.ROW_NUMBER.fullmatch(key(n))]
    items = items.without(hints)
    if hints:
        items = items.with_notice(
            f"{path}: left out {listed(hints)}, which may hint at the answer. "
            "To show such a column, give its --kind."
        )
    has_only_ids = items.ids is not None and (may_show_ids or len(known) == 1)
    if not (items.features.columns or has_only_ids):
        raise InputError(" ".join([f"{path} has no column to show the judges.", *items.notices]))
    if len(known) == 1 and not (
        options.no_header or path.is_dir() or _HEADING.fullmatch(key(known[0]))
    ):
        items = items.with_notice(
            f"Warning: {path}: is {quote(known[0])} a heading, or an item? It is taken as a "
            "heading. If it is an item, run the command again with --no-header."
        )
    _check(items, groups, within)
    return items, groups


def groups_of(items: Items, within: str | None) -> list[str]:
    """Returns a short name for each item's group."""
    if within is None:
        return [""] * len(items.features)
    if name := items.features.match(within):
        column = items.features[name]
    elif key(within) == SUBFOLDER and items.ids is not None:
        folders = [str(PurePosixPath(each).parent) for each in items.ids.tolist()]
        column = items.ids.with_values(pa.array(folders, cells.TEXT))
    else:
        raise items.features.missing(within, "Pairs are made within it.")
    names = contents.spelled(column)
    refuse(column, np.array(names) == "", "this is blank, so the item is in no group.")
    return [contents.short_hash(name or "") for name in names]


def only(items: Items, names: Iterable[str]) -> Items:
    """Returns the items with just these columns."""
    kept = roles.keys(names)
    return items.without([name for name in items.features if key(name) not in kept])


def is_yes_or_no(question: str) -> bool:
    """Returns whether a question is plainly one about a single item. Only English is recognised.

    >>> [is_yes_or_no(each) for each in ("Is it kind?", "Is A kinder than B?", "Pick the kinder")]
    [True, False, False]
    """
    return bool(_ASKS_YES_OR_NO.match(question) and not _COMPARES.search(question))


def _check(items: Items, groups: list[str], within: str | None) -> None:
    """Refuses what cannot be shown, before anybody spends time or money."""
    file, display = items.features.source, Display.of(items, groups if within else None)
    if not display.columns:
        raise InputError(f"{file} has only lists of numbers, which judges cannot read.")
    for column in display.looks.pictures:
        pictures.check(column)
    for column in display.looks.media:
        for row in range(len(column)):
            if not (path := pictures.path_of(column, row)).is_file():
                raise InputError(f"{column.where(row)}: {quote(path)} does not exist.")
    if within and len(set(groups)) == len(groups):
        raise InputError(
            f"{file}: no two items have the same {quote(within)}, so there is no pair."
        )
    if within and display.shared >= set(display.columns):
        raise InputError(f"{file}: items with the same {quote(within)} look alike in every column.")
