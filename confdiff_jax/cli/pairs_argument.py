"""PAIRS, as `fit` and `rank` take it: files of answers, or the folder that `collect` wrote.

`flags` has those that both commands have: `pairs`, `items`, `labels`, `question`, `model_judges`,
`encoder`, `kinds`, and all that say how to read a table.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax._support.errors import InputError
from confdiff_jax.cli import table_flags

if TYPE_CHECKING:
    from confdiff_jax.analysis.reporting.pages import Source
    from confdiff_jax.analysis.tables import Items, Options
    from confdiff_jax.classifier.judged import Judged

argument = click.argument("pairs", type=table_flags.existing_path, nargs=-1, required=True)


def read(flags: dict[str, Any], options: "Options", *, for_ranking: bool = False) -> "Judged":
    """Prints the readers' notices. A flag wins over a collection's own settings and labels."""
    from confdiff_jax.analysis import tables
    from confdiff_jax.analysis.fitting.preparation import with_model_judges
    from confdiff_jax.analysis.tables import frames

    pairs, items, labels = flags["pairs"], flags["items"], flags["labels"]
    table = read_items(items, pairs, options) if items else None
    reader = read_collection if any(path.is_dir() for path in pairs) else _read_files
    found = reader(pairs, table, options, for_ranking)
    labelled = found.labelled
    if labels and for_ranking:
        labelled = tables.read_labels_by_id(labels, found.items, options)
    elif labels:
        labelled = tables.read_labels(labels, table or found.items, options)
    table_flags.tell([*found.notices, *(labelled.notices if labelled else ())])
    kinds = {
        name: kind for name, kind in found.kinds.items() if frames.match(found.items.features, name)
    }
    return found._replace(
        judgments=with_model_judges(found.judgments, flags["model_judges"]),
        labelled=labelled,
        kinds=kinds | flags["kinds"],
        encoder=flags["encoder"] or found.encoder,
    )


def read_items(path: Path, pairs: Sequence[Path], options: "Options") -> "Items":
    """Reads `--items` in the way that the answers in PAIRS refer to them."""
    import pyarrow as pa

    from confdiff_jax.analysis.tables import cells, read_top
    from confdiff_jax.analysis.tables.records.items import read_named_items
    from confdiff_jax.collecting import database
    from confdiff_jax.collecting.collection import Collection

    def texts_in(answers: Path) -> list[pa.Array]:
        if answers.is_dir():
            Collection.read(answers)  # It refuses any other folder.
            with database.reading(answers) as db:
                return [pa.array(database.stored_items(db).id, cells.TEXT)]
        top = read_top(answers, options.preferring("pairs"))
        return [cells.text(top[name]) for name in top]

    return read_named_items(
        path, options, lambda: pa.concat_arrays([each for p in pairs for each in texts_in(p)])
    )


def read_collection(
    pairs: tuple[Path, ...], items: "Items | None", options: "Options", for_ranking: bool = False
) -> "Judged":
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
    pairs: tuple[Path, ...], items: "Items | None", options: "Options", for_ranking: bool
) -> "Judged":
    from confdiff_jax.analysis import tables
    from confdiff_jax.classifier.judged import Judged
    from confdiff_jax.collecting.asking import joining

    (others, asked), judgments, notices = _apart(pairs), None, list(items.notices if items else ())
    if items and others and not for_ranking:
        items = _as_the_sheets_showed(items, others, options)
    if others:
        items, judgments, told = tables.read_pairs(
            others, items, options, features_required=not for_ranking
        )
        notices += told
    elif items is None and not for_ranking:
        raise InputError(f"{asked[0]} has no features. Pass --items with a table of them.")
    items, judgments = joining.with_answers_of(asked, items, judgments, notices)
    if options.reverse and not others:  # Beside people's answers, the flag describes theirs.
        judgments = dataclasses.replace(judgments, answer=-judgments.answer)
    return Judged(items, judgments, tuple(notices))


def _as_the_sheets_showed(items: "Items", paths: list[Path], options: "Options") -> "Items":
    """Leaves out the columns that `sample` hid from the judges, since one may be the answer."""
    from confdiff_jax.analysis.tables import frames, read_top, roles
    from confdiff_jax.analysis.tables.columns import key, listed

    tops = [read_top(path, options.preferring("pairs")) for path in paths]
    shown = [name for name in items.features if any(frames.match(top, f"{name}_a") for top in tops)]
    kept = roles.keys(shown) | roles.asked_for(options)
    hidden = [name for name in items.features if key(name) not in kept]
    if not (shown and hidden and all(frames.match(top, roles.AT_RANDOM) for top in tops)):
        return items
    return items.without(hidden).with_notice(
        f"{items.source}: left out {listed(hidden)}, which the judges were not shown. "
        "To use such a column as a feature, give its --kind."
    )


def _apart(pairs: tuple[Path, ...]) -> tuple[list[Path], list[Path]]:
    """Returns people's answers, and the files of `confdiff ask`."""
    from confdiff_jax.collecting.asking.answer_file import holds_answers

    asked = [path for path in pairs if holds_answers(path)]
    return [path for path in pairs if path not in asked], asked


def source(flags: dict[str, Any]) -> "Source":
    """Returns what a report says of where its answers came from.

    It has only the files' names, since a report is sent on, and a path says who and where one is.
    """
    from confdiff_jax.analysis.reporting.pages import Source

    question, paths = flags["question"], [*flags["pairs"], flags["items"], flags["labels"]]
    names = [p.resolve().name if p.name in ("", "..") else p.name for p in paths if p]
    if not (folders := [path for path in flags["pairs"] if path.is_dir()]):
        return Source(question, names)
    from confdiff_jax.collecting import overview

    return Source(question, names, overview.circumstances(folders[0]))


def worth_remembering(flags: dict[str, Any]) -> dict[str, Any]:
    """Returns the flags that later files are likely to need, with those of a collection."""
    first = next(iter(_apart(flags["pairs"])[0]), None)
    if first is None or not first.is_dir():
        return table_flags.worth_remembering(flags, first)
    from confdiff_jax.collecting.collection import Collection

    return Collection.read(first).flags_for_predict | table_flags.worth_remembering(flags)
