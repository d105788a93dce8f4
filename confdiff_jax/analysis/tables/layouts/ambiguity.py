"""Stopping where a file has several readings, with the flags for each."""

import shlex
from collections.abc import Iterable
from typing import Any

from confdiff_jax._support.errors import InputError

Flags = dict[str, Any]
"""Fields of `Options`, and their values."""


class AmbiguousError(InputError):
    """A problem that flags would settle. `layouts.find` tries each choice before it offers it."""

    def __init__(self, problem: str, choices: Iterable[Flags] = ()) -> None:
        super().__init__(problem)
        self.choices = list(choices)


def typed(flags: Flags) -> str:
    """Returns flags as they are typed in a shell.

    >>> typed({"col_diff": "who won", "blank": ["-99", "skip"], "reverse": True})
    "--col-diff 'who won' --blank -99 --blank skip --reverse"
    """
    words = []
    for field, value in flags.items():
        name = field.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        else:
            values = [value] if isinstance(value, str) else value
            words += [f"--{name} {shlex.quote(each)}" for each in values]
    return " ".join(words)


def asking(problem: str, readings: Iterable[tuple[str, Flags]]) -> InputError:
    """Returns the error that lists each reading in words, above its flags."""
    listed = "".join(f"\n\n  {meaning}\n    {typed(flags)}" for meaning, flags in readings)
    return InputError(problem + (listed and f"\nAdd the flags under the right reading:{listed}"))
