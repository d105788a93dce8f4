"""`Options`: the command-line flags that say how to read files, with a field for each flag."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.judgments import AnswerKind


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a command's files. `docs/tables.md` says what each flag means.

    Attributes:
        context: `None` goes by the columns' names.
        features: columns that stay features whatever they look like. It has no flag: pass the
            columns that `--kind` names, or those that a fitted model needs.
        each_question: the caller ranks, so it takes each of several questions by itself, and any
            prompts as context. It has no flag.
        systems: a wide table's columns of outputs, or the one column that names a long table's
            systems. `None` leaves it open, and `()` says that the items are not outputs.
        more_systems: a wide table's systems may come and go. It has no flag.
    """

    col_a: str | None = None
    col_b: str | None = None
    col_diff: str | None = None
    col_count: str | None = None
    col_weight: str | None = None
    col_judge: str | None = None
    col_chosen: str | None = None
    col_rejected: str | None = None
    col_rating: str | None = None
    col_id: str | None = None
    col_label: str | None = None
    context: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    features: Sequence[str] = ()
    where: Sequence[str] = ()
    shown: Path | None = None
    systems: Sequence[str] | None = None
    more_systems: bool = False
    no_header: bool = False
    each_question: bool = False
    answers: AnswerKind | None = None
    scale: float | str | None = None
    blank: Sequence[str] = ()
    reverse: bool = False
    sheet: str | None = None
    items_sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.scale, int | float) and not 0 < self.scale < math.inf:
            raise InputError(f"--scale must be a positive number, not {self.scale}.")
        if self.answers not in (None, "picks", "amounts"):
            raise InputError(f"--answers must be picks or amounts, not {self.answers!r}.")
        if not all("=" in condition for condition in self.where):
            raise InputError("--where takes COLUMN=VALUE, such as criteria=safety.")
        if (self.col_chosen is None) != (self.col_rejected is None):
            raise InputError("--col-chosen and --col-rejected go together.")
        if sum(name is not None for name in (self.col_a, self.col_chosen, self.col_rating)) > 1:
            raise InputError("Give only one of --col-a, --col-chosen and --col-rating.")
        if (self.col_a is None) != (self.col_b is None):
            raise InputError("--col-a and --col-b go together.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        try:
            "".encode(self.encoding or "ascii")
        except LookupError:
            raise InputError(f"--encoding {self.encoding} is not a known encoding.") from None

    @property
    def is_wide(self) -> bool:
        """Whether the items' table has a column for each system."""
        return len(self.systems or ()) > 1

    def wanted_values(self) -> dict[str, list[str]]:
        """Returns the values that `--where` keeps, by their column's key."""
        wanted: dict[str, list[str]] = {}
        for name, _, value in (condition.partition("=") for condition in self.where):
            wanted.setdefault(key(name), []).append(value.strip())
        return wanted

    def preferring(self, sheet: str) -> Self:
        """Returns these options with a default worksheet, for when the user named none."""
        own = self.items_sheet if sheet == "items" else None
        return dataclasses.replace(
            self, sheet=own or self.sheet or sheet, no_header=self.no_header and sheet == "items"
        )


DEFAULTS = Options()
