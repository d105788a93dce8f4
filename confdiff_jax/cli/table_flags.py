"""The flags that say how to read users' files, and what a saved model remembers of them."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax.progress import notice

if TYPE_CHECKING:
    from confdiff_jax.tables import Options

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)


def _names(_: Any, __: Any, texts: tuple[str, ...]) -> tuple[str, ...] | None:
    if not texts:
        return None
    return tuple(name.strip() for text in texts for name in text.split(",") if name.strip())


_FLAGS: dict[str, dict[str, Any]] = {
    "col_id": {"metavar": "NAME", "help": "The items' column of ids.  [default: id]"},
    "col_a": {"metavar": "NAME", "help": "The pairs' column of first ids.  [default: item_a]"},
    "col_b": {"metavar": "NAME", "help": "The pairs' column of second ids.  [default: item_b]"},
    "col_diff": {"metavar": "NAME", "help": "The column of differences.  [default: diff]"},
    "col_weight": {
        "metavar": "NAME",
        "help": "The column of the pairs' weights.  [default: weight]",
    },
    "col_label": {"metavar": "NAME", "help": "The column of labels.  [default: label]"},
    "scale": {
        "type": float,
        "metavar": "S",
        "help": "Differences run from -S to +S.  [default: 1]",
    },
    "reverse": {"default": None, "help": "A positive difference favours a, not b."},
    "context": {
        "multiple": True,
        "callback": _names,
        "metavar": "COLUMNS",
        "help": "Columns that both sides share, such as the user.",
    },
    "ignore": {
        "multiple": True,
        "callback": _names,
        "metavar": "COLUMNS",
        "help": "Columns to leave out, separated by commas.",
    },
    "sheet": {"metavar": "NAME", "help": "The worksheet to read."},
    "items_sheet": {"metavar": "NAME", "help": "The worksheet of --items.  [default: --sheet]"},
    "decimal": {"metavar": "MARK", "help": "The decimal mark, if the numbers do not show it."},
    "encoding": {"metavar": "NAME", "help": "The encoding of a file that is not Unicode."},
}
ITEM_FLAGS = ("col_id", "sheet", "decimal", "encoding")
ALL_FLAGS = tuple(_FLAGS)
_REMEMBERED = (
    "col_id",
    "col_a",
    "col_b",
    "col_diff",
    "col_weight",
    "col_label",
    "scale",
    "reverse",
    "decimal",
)


def table_flags(*names: str) -> Callable[[Any], Any]:
    """Adds these flags to a command."""

    def decorate(command: Any) -> Any:
        for name in reversed(names):
            flag = "--reverse/--no-reverse" if name == "reverse" else "--" + name.replace("_", "-")
            command = click.option(flag, **_FLAGS[name])(command)
        return command

    return decorate


def options_of(flags: dict[str, Any], **more: Any) -> "Options":
    """Returns the reader's options. A flag that was not given keeps its default."""
    from confdiff_jax.tables import Options

    return Options(**{name: value for name, value in (flags | more).items() if value is not None})


def worth_remembering(flags: dict[str, Any]) -> dict[str, Any]:
    """Returns the flags of a fit that later files are likely to need too."""
    return {name: flags[name] for name in _REMEMBERED if flags[name] is not None}


def with_remembered(
    flags: dict[str, Any], remembered: dict[str, Any], *paths: Path | None
) -> dict[str, Any]:
    """Fills in flags from the fit, and says so. A column's name counts only where a file has it."""
    from confdiff_jax.tables import columns, read_chunks

    present = set()
    for path in filter(None, paths if remembered else ()):
        with contextlib.closing(read_chunks(path, options_of(flags))) as chunks:
            present |= {columns.key(name) for name in next(chunks).columns}
    reused = {
        name: value
        for name, value in remembered.items()
        if name in flags
        and flags[name] is None
        and (not name.startswith("col_") or columns.key(value) in present)
    }
    if reused:
        notice(
            f"As in the fit: {', '.join(f'{name} = {value}' for name, value in reused.items())}."
        )
    return flags | reused


def tell(notices: Iterable[str]) -> None:
    """Prints each notice once."""
    for text in dict.fromkeys(notices):
        notice(text)
