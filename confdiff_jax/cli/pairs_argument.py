"""PAIRS, as `fit` and `rank` take it: files of answers, or the folder that `collect` wrote."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from confdiff_jax._support.errors import InputError
from confdiff_jax.cli import table_flags

if TYPE_CHECKING:
    from confdiff_jax.analysis.reporting.pages import Source
    from confdiff_jax.analysis.tables import Items, LabelledItems, Options
    from confdiff_jax.collecting.reading import Collected
    from confdiff_jax.judgments import Judgments

argument = click.argument("pairs", type=table_flags.existing_path, nargs=-1, required=True)


class Read(NamedTuple):
    """What PAIRS holds. A collection supplies `kinds` and `encoder` where no flag gave them."""

    items: "Items"
    judgments: "Judgments"
    labelled: "LabelledItems | None"
    kinds: dict[str, str]
    encoder: str | None


def read(
    pairs: tuple[Path, ...],
    items: Path | None,
    options: "Options",
    *,
    kinds: dict[str, str],
    encoder: str | None,
    labels: Path | None = None,
    features_required: bool = True,
) -> Read:
    """Prints the readers' notices. A file of `labels` takes the place of a collection's own."""
    from confdiff_jax.analysis import tables

    table, labelled = tables.read_items(items, options) if items else None, None
    if not any(path.is_dir() for path in pairs):
        compared, judgments, notices = _read_files(pairs, table, options, features_required)
    else:
        collection, compared, judgments, labelled, notices = read_collection(
            pairs, table, options, for_ranking=not features_required
        )
        kinds = {
            n: kind for n, kind in collection.kinds.items() if compared.features.match(n)
        } | kinds
        encoder = encoder or collection.encoder
    if labels:
        labelled = tables.read_labels(labels, table or compared, options)
    table_flags.tell([*notices, *(labelled.notices if labelled else ())])
    return Read(compared, judgments, labelled, kinds, encoder)


def read_collection(
    pairs: tuple[Path, ...], items: "Items | None", options: "Options", *, for_ranking: bool = False
) -> "Collected":
    """Reads the collection among PAIRS."""
    from confdiff_jax.collecting.reading import read_folder

    folder = next(path for path in pairs if path.is_dir())
    others, asked = _apart(pairs)
    if len(others) > 1:
        raise InputError(
            f"Give the folder {folder} by itself. To add other files, download answers.csv from "
            "the organiser's page, and give that in its place."
        )
    return read_folder(folder, items, options, for_ranking=for_ranking, model_answers=asked)


def _read_files(
    pairs: tuple[Path, ...], items: "Items | None", options: "Options", features_required: bool
) -> "tuple[Items, Judgments, tuple[str, ...]]":
    from confdiff_jax.analysis import tables
    from confdiff_jax.collecting.asking import joining

    (others, asked), judgments, notices = _apart(pairs), None, list(items.notices if items else ())
    if items and others and features_required:
        items = _as_the_sheets_showed(items, others, options)
    if others:
        items, judgments, told = tables.read_pairs(
            others, items, options, features_required=features_required
        )
        notices += told
    elif features_required and items is None:
        raise InputError(f"{asked[0]} has no features. Pass --items with a table of them.")
    items, judgments = joining.with_answers_of(asked, items, judgments, notices)
    if options.reverse and not others:  # Beside people's answers, the flag describes theirs.
        judgments = dataclasses.replace(judgments, answer=-judgments.answer)
    return items, judgments, tuple(notices)


def _as_the_sheets_showed(items: "Items", paths: list[Path], options: "Options") -> "Items":
    """Leaves out the columns that `sample` hid from the judges, since one may be the answer."""
    from confdiff_jax.analysis.tables import read_top, roles
    from confdiff_jax.analysis.tables.columns import key, listed

    tops = [read_top(path, options.preferring("pairs")) for path in paths]
    shown = [name for name in items.features if any(top.match(f"{name}_a") for top in tops)]
    kept = roles.keys(shown) | roles.asked_for(options)
    hidden = [name for name in items.features if key(name) not in kept]
    if not (shown and hidden and all(top.match(roles.AT_RANDOM) for top in tops)):
        return items
    return items.without(hidden).with_notice(
        f"{items.features.source}: left out {listed(hidden)}, which the judges were not shown. "
        "To use such a column as a feature, give its --kind."
    )


def _apart(pairs: tuple[Path, ...]) -> tuple[list[Path], list[Path]]:
    """Returns people's answers, and the files of `confdiff ask`."""
    from confdiff_jax.collecting.asking.answer_file import holds_answers

    asked = [path for path in pairs if holds_answers(path)]
    return [path for path in pairs if path not in asked], asked


def source(pairs: tuple[Path, ...], others: list[Path | None], question: str | None) -> "Source":
    """Returns what a report says of where its answers came from.

    It has only the files' names, since a report is sent on, and a path says who and where one is.
    """
    from confdiff_jax.analysis.reporting.pages import Source

    names = [
        path.resolve().name if path.name in ("", "..") else path.name
        for path in (*pairs, *filter(None, others))
    ]
    if not (folders := [path for path in pairs if path.is_dir()]):
        return Source(question, names)
    from confdiff_jax.collecting import overview

    return Source(question, names, overview.circumstances(folders[0]))


def worth_remembering(flags: dict[str, Any], pairs: tuple[Path, ...]) -> dict[str, Any]:
    """Returns the flags that later files are likely to need, with those of a collection."""
    first = next(iter(_apart(pairs)[0]), None)
    if first is None or not first.is_dir():
        return table_flags.worth_remembering(flags, first)
    from confdiff_jax.collecting.collection import Collection

    return Collection.read(first).flags_for_predict | table_flags.worth_remembering(flags)
