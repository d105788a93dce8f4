"""The flags that say how to read users' files, and what a saved model remembers of them."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax._support.progress import notice
from confdiff_jax.cli.flag_groups import Decorator, together

if TYPE_CHECKING:
    from confdiff_jax.analysis.tables import Options

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
existing_path = click.Path(exists=True, path_type=Path)  # Also a folder, of pictures or of answers.


def _column_names(_: Any, __: Any, texts: tuple[str, ...]) -> tuple[str, ...] | None:
    names = tuple(name.strip() for text in texts for name in text.split(",") if name.strip())
    return names if texts else None


def _systems(*given: Any) -> tuple[str, ...] | None:
    names = _column_names(*given)
    return () if names == ("none",) else names and tuple(dict.fromkeys(names))


def _scale(_: Any, __: Any, text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _column(what: str, default: str) -> dict[str, Any]:
    return {"metavar": "NAME", "help": f"{what}.  [default: {default}]"}


COLUMN_LIST: dict[str, Any] = {"multiple": True, "callback": _column_names, "metavar": "COLUMNS"}
show_option = click.option(
    "--show",
    multiple=True,
    callback=lambda *given: _column_names(*given) or (),
    metavar="COLUMNS",
    help="More columns for judges to see beside a text, picture or recording.",
)
_SWITCH = {"is_flag": True, "default": None}  # None lets a remembered flag take its place.
_FLAGS: dict[str, dict[str, Any]] = {
    "col_id": _column("The items' column of ids", "id"),
    "col_a": _column("The pairs' column of first ids", "item_a"),
    "col_b": _column("The pairs' column of second ids", "item_b"),
    "col_diff": _column("The column of answers. A positive difference favours b", "diff"),
    "col_chosen": _column("The column of the item that won", "chosen"),
    "col_rejected": _column("The column of the item that lost", "rejected"),
    "col_rating": _column("The column that rates single items", "rating"),
    "col_judge": _column("The column of judges", "judge, or its like"),
    "col_count": _column("The column of how many times each answer was given", "count"),
    "col_weight": _column("The column of how much each answer matters", "weight"),
    "col_label": _column("The column of labels", "label"),
    "scale": {
        "callback": _scale,
        "metavar": "SCALE",
        "help": "What the answers run over: S for -S to +S, a range such as 1:7, a column that "
        "holds each row's S, or the codes in order from a to b, as in 1,0,2.  "
        "[default: 1, for a diff]",
    },
    "blank": {
        "multiple": True,
        "callback": lambda _, __, codes: codes or None,
        "metavar": "CODE",
        "help": "An answer that stands for no answer, such as -99.",
    },
    "answers": {
        "type": click.Choice(["picks", "amounts"]),
        "help": "Whether answers say only who is ahead, or by how much.  [default: inferred]",
    },
    "where": {
        "multiple": True,
        "callback": lambda _, __, conditions: conditions or None,
        "metavar": "COLUMN=VALUE",
        "help": "Use only these rows of the answers.",
    },
    "shown": {
        "type": existing_file,
        "help": "For a survey with a column for each pair: a table of column, item_a and item_b.",
    },
    "reverse": _SWITCH | {"help": "A positive difference favours a, not b."},
    "context": {**COLUMN_LIST, "help": "Columns that both sides share, such as the user."},
    "ignore": {**COLUMN_LIST, "help": "Columns to leave out, separated by commas."},
    "systems": {
        **COLUMN_LIST,
        "callback": _systems,
        "help": "If the items are outputs: each system's column, or the one column that names "
        "their systems. Or else none.  [default: by the columns' names]",
    },
    "sheet": {"metavar": "NAME", "help": "The worksheet to read."},
    "items_sheet": {"metavar": "NAME", "help": "The worksheet of --items.  [default: --sheet]"},
    "no_header": _SWITCH | {"help": "The items are a plain list, one on each line."},
    "decimal": {"metavar": "MARK", "help": "The decimal mark, if the numbers do not show it."},
    "encoding": {"metavar": "NAME", "help": "The encoding of a file that is not Unicode."},
}
ITEM_FLAGS = ("col_id", "sheet", "decimal", "encoding", "no_header")
ALL_FLAGS = tuple(_FLAGS)
_ABOUT_ANSWERS = {"scale", "answers", "reverse"}
_REMEMBERED = (
    *(name for name in _FLAGS if name.startswith("col_")),
    *("scale", "blank", "answers", "where", "reverse", "decimal"),
)
_WAYS_TO_NAME_SIDES = ({"col_a", "col_b"}, {"col_chosen", "col_rejected"}, {"col_rating"})


def table_flags(*names: str) -> Decorator:
    """Adds these flags to a command."""

    def option(name: str) -> Decorator:
        flag = "--reverse/--no-reverse" if name == "reverse" else "--" + name.replace("_", "-")
        return click.option(flag, **_FLAGS[name])

    return together(*map(option, names))


def options_of(flags: dict[str, Any], **more: Any) -> "Options":
    """Returns the reader's options, from its own among `flags`. One not given keeps its default."""
    from confdiff_jax.analysis.tables import Options

    own = {name: flags[name] for name in _FLAGS if name in flags} | more
    return Options(**{name: value for name, value in own.items() if value is not None})


def worth_remembering(flags: dict[str, Any], pairs: Path | None = None) -> dict[str, Any]:
    """Returns the flags of a fit that later files are likely to need too.

    With the fit's first file of `pairs`, it notes the layout that those flags were meant for.
    """
    from confdiff_jax.analysis.tables import read_top
    from confdiff_jax.analysis.tables.layouts.finding import kind_of

    kept = {name: flags[name] for name in _REMEMBERED if flags.get(name) is not None}
    kept |= {name: list(kept[name]) for name in ("where", "blank") if name in kept}
    if pairs and kept.keys() & _ABOUT_ANSWERS:
        options = options_of(flags).preferring("pairs")
        kept["layout"], kept["answers_in"] = kind_of(read_top(pairs, options), options)
    return kept


def with_remembered(
    flags: dict[str, Any], remembered: dict[str, Any], file: Path, items: Path | None = None
) -> dict[str, Any]:
    """Returns `flags`, with those of the fit added where they suit these files, and says so."""
    from confdiff_jax.analysis.tables import frames, read_top
    from confdiff_jax.analysis.tables.layouts.finding import kind_of

    reused = {n: v for n, v in remembered.items() if n in flags and flags[n] is None}
    if not reused:
        return flags
    tops = [read_top(path, options_of(flags)) for path in (file, items) if path]
    for name, value in list(reused.items()):
        if name.startswith("col_"):
            if not any(
                frames.match(top, value) for top in (tops if name == "col_id" else tops[:1])
            ):
                del reused[name]
        elif name == "where":
            reused[name] = [c for c in value if frames.match(tops[0], c.partition("=")[0])]
    names_sides = any(flags.get(name) for way in _WAYS_TO_NAME_SIDES for name in way)
    for way in _WAYS_TO_NAME_SIDES:
        if names_sides or not way <= reused.keys():
            reused = {name: value for name, value in reused.items() if name not in way}
    reused = {name: value for name, value in reused.items() if value != []}
    before, now, column = remembered.get("layout", "differences"), None, None
    if _ABOUT_ANSWERS & reused.keys():
        now, column = kind_of(tops[0], options_of(flags | reused))
    # What the codes of one column meant says nothing of a column with another name.
    has_other_codes = now == "differences" and column != remembered.get("answers_in", column)
    if has_other_codes or (before is not None and now not in (before, "labels", None)):
        if reused.get("reverse"):
            notice(
                f"{file} is laid out unlike the fit's pairs, so it takes --reverse only if given."
            )
        is_unlike = has_other_codes or "ratings" in (before, now)
        unsuited = _ABOUT_ANSWERS if is_unlike else {"reverse", "answers"}
        reused = {name: value for name, value in reused.items() if name not in unsuited}
    if told := [name for name in reused if now != "labels" or name not in _ABOUT_ANSWERS]:
        notice(f"As in the fit: {', '.join(f'{name} = {reused[name]}' for name in told)}.")
    return flags | reused


def tell(notices: Iterable[str]) -> None:
    """Prints each notice once."""
    for text in dict.fromkeys(notices):
        notice(text)
