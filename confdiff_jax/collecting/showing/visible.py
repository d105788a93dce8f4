"""Which of the items' columns a judge may see, which items may be paired, and what is asked."""

import dataclasses
import functools
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis import contents, tables
from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.tables import (
    Items,
    Options,
    cells,
    frames,
    numbers,
    origins,
    pictures,
    roles,
)
from confdiff_jax.analysis.tables.columns import key, listed, quote
from confdiff_jax.analysis.tables.distinct import distinct_rows
from confdiff_jax.analysis.tables.origins import refuse
from confdiff_jax.analysis.tables.records import outputs
from confdiff_jax.collecting.showing import blinding
from confdiff_jax.collecting.showing.display import Display

SUBFOLDER = "folder"
"""What `--within` calls the subfolder of a picture or a recording."""

_ASKS_YES_OR_NO = re.compile(
    r"(?i)\W*(is|are|was|were|do|does|did|has|have|had|can|could|will|would|should|might)\b"
)
_COMPARES = re.compile(r"(?i:\b(which|prefer|the other|the two|left or right)\b)|\bA\b.*\bB\b")


def read_visible(
    path: Path,
    options: Options,
    within: str | None,
    *,
    show: Sequence[str] = (),
    may_show_ids: bool = False,
) -> tuple[Items, list[str]]:
    """Returns the items with only the columns that judges may see, and each one's group.

    It is the one rule for pages, sheets and prompts. A notice says what is shown and what is
    hidden. Lists of numbers stay, for a fit to learn from, though nobody is shown them.
    """
    items = tables.read_items(path, options)
    if (is_repeat := repeats_in_a_list(items)).any():
        names = listed(items.features.iloc[is_repeat, 0].unique())
        items = items.take(~is_repeat).with_notice(f"{path}: listed twice, and used once: {names}.")
    known = [*items.features, *items.ignored]
    roles.check_named("--ignore", options.ignore, known)
    roles.check_named("--kind", options.features, known)
    roles.check_named("--show", show, known)
    roles.check_named("--within", filter(None, [within]), known + [SUBFOLDER] * path.is_dir())
    if len(items.features) < 2:
        raise InputError(f"{path} has one item, and a pair needs two.")
    with_every_column = dataclasses.replace(options, ignore=(), features=known)
    whole = functools.cache(lambda: tables.read_items(path, with_every_column))
    groups = groups_of(
        whole() if within and not frames.match(items.features, within) else items, within
    )

    _check_may_be_shown(show, items, options, whole)
    _check_files_are_found(items, show)
    has_only_ids = items.ids is not None and (may_show_ids or len(known) == 1)
    if not (any(Appearance.of(items.features)) or has_only_ids):
        raise InputError(" ".join([f"{path} has no column to show the judges.", *items.notices]))
    left_out = [name for name in items.ignored if key(name) not in roles.keys(options.ignore)]
    items = _blinded(items, groups, within, show, options)
    _check_the_item_is_shown(items, left_out, whole)
    if len(known) == 1 and not (
        options.no_header or path.is_dir() or re.fullmatch(roles.HEADING, key(known[0]))
    ):
        items = items.with_notice(
            f"Warning: {path}: is {quote(known[0])} a heading, or an item? It is taken as a "
            "heading. If it is an item, run the command again with --no-header."
        )
    _check(items, groups, within)
    return items, groups


def repeats_in_a_list(items: Items) -> np.ndarray:
    """Returns which rows repeat an earlier one, if the file is only one column of texts."""
    columns, count = [items.features[name] for name in items.features], len(items.features)
    is_list = items.ids is None and len(columns) == 1 and not items.ignored
    if not (is_list and cells.is_text(cells.arrow(columns[0]).type)):
        return np.zeros(count, bool)
    item, first = distinct_rows(columns, count)
    return first[item] != np.arange(count)


def _blinded(
    items: Items, groups: list[str], within: str | None, show: Sequence[str], options: Options
) -> Items:
    """Hides what would sway a judge, and adds a notice of what is shown and what is hidden."""
    display = Display.of(items, groups if within else None)
    unwanted = blinding.kept_from_judges(display.looks, display.shared)
    if options.is_wide:
        unwanted = blinding.kept_from_a_wide_table(items.features, within)
    if by := outputs.system_column(options):
        unwanted |= blinding.naming_a_system(items.features, by)
    hidden = [n for n in items.features if n in unwanted and key(n) not in roles.keys(show)]
    for name in (name for name in hidden if key(name) in roles.keys(options.features)):
        raise InputError(
            f"--kind names {quote(name)}, which is hidden from the judges, and so is not learned "
            f"from. Drop that flag, or add --show {shlex.quote(name)}"
        )
    items = items.without(hidden)
    told = f"{items.source}: judges see {listed(Display.of(items).columns)}."
    if hidden:
        flag = f"--show {shlex.quote(hidden[0])}"
        told += f" Hidden: {listed(hidden)}. To show one, add a flag such as {flag}"
    return items.with_notice(told)


def _check_may_be_shown(
    show: Sequence[str], items: Items, options: Options, whole: Callable[[], Items]
) -> None:
    for name in (name for name in show if not frames.match(items.features, name)):
        if key(name) in roles.keys(options.ignore):
            raise InputError(f"--show and --ignore both name {quote(name)}. Drop one.")
        if items.ids is not None and key(name) == key(items.ids.name):
            raise InputError(f"--show names the ids. To show them, copy {quote(name)} to a column.")
        raise InputError(
            f"--show names {quote(name)}, which may hold the answer, so judges never see it. If it "
            "is a fact about the item, as a credit score is, declare it too, with its kind: "
            f"{_kind_flag(whole().features[frames.match(whole().features, name) or name])}"
        )


def _check_the_item_is_shown(
    items: Items, left_out: Sequence[str], whole: Callable[[], Items]
) -> None:
    """Refuses items that look alike, if their text was left out for a name such as `prediction`."""
    table = items.features
    if len(distinct_rows([table[name] for name in table], len(table))[1]) > len(table) / 2:
        return
    for column in (whole().features[name] for name in left_out if name in whole().features):
        if blinding.is_text(column, has_maker=True):
            raise InputError(
                f"{items.source}: many items look alike without {quote(column.name)}, which is "
                f"named like an answer. If it is one, pass --ignore {shlex.quote(column.name)}. If "
                f"it is the text to be judged, pass {_kind_flag(column)}"
            )


def _kind_flag(column: pd.Series) -> str:
    kind = "text" if blinding.is_text(column, has_maker=True) else "category"
    kind = kind if numbers.if_numeric(column) is None else "number"
    return f"--kind {shlex.quote(f'{column.name}={kind}')}"


def _check_files_are_found(items: Items, show: Sequence[str]) -> None:
    """Refuses paths of which none exists. Judges would get the paths, or nothing in their place.

    Beside other columns, URLs are values like any other.
    """
    table = items.features
    is_alone = len(table.columns) <= 1
    for column in [table[name] for name in table] or [items.ids] * (items.ids is not None):
        are_urls = pictures.names_pictures(column, "://")
        if contents.names_lost_files(column) and not (are_urls and (show or not is_alone)):
            name, message = shlex.quote(column.name), f"{pictures.why_not_found(column)}."
            if not is_alone:
                message += f" To do without the files, pass --ignore {name}"
            elif are_urls and list(table):
                message += f" To show the URLs themselves, pass --show {name}"
            raise InputError(message)


def groups_of(items: Items, within: str | None) -> list[str]:
    """Returns a short name for each item's group."""
    if within is None:
        return [""] * len(items.features)
    if name := frames.match(items.features, within):
        column = items.features[name]
    elif key(within) == SUBFOLDER and items.ids is not None:
        folders = [str(PurePosixPath(each).parent) for each in items.ids.tolist()]
        column = cells.with_values(items.ids, pa.array(folders, cells.TEXT))
    else:
        raise frames.missing(items.features, within, "Pairs are made within it.")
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
    file, display = items.source, Display.of(items, groups if within else None)
    for column in display.looks.pictures:
        pictures.check(column)
    for column in display.looks.media:
        for row in range(len(column)):
            if not (path := pictures.path_of(column, row)).is_file():
                raise InputError(f"{origins.where(column, row)}: {quote(path)} does not exist.")
    if within and len(set(groups)) == len(groups):
        raise InputError(
            f"{file}: no two items have the same {quote(within)}, so there is no pair."
        )
    if within and display.shared >= set(display.columns):
        alike = f"{file}: items with the same {quote(within)} look alike in every column shown."
        raise InputError(" ".join([alike, *items.notices]))
