"""`Options`: the command-line flags that say how to read files, with a field for each flag."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from confdiff_jax._support.errors import InputError
from confdiff_jax.judgments import AnswerKind


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How to read a command's files. The defaults work everything out from the files.

    Attributes:
        col_a, col_b, col_diff, col_count, col_weight, col_judge: columns of the pairs.
        col_chosen, col_rejected: the sides of pairs whose order is the answer.
        col_rating: the ratings, in a file that rates single items.
        col_id, col_label: columns of the items, and of labelled items.
        context: the columns that both sides of a pair share. `None` goes by their names.
        ignore: columns that are never features. `age` covers `age_a` and `age_b`.
        features: columns that stay features whatever they look like. It has no flag: pass the
            columns that `--kind` names, or those that a fitted model needs.
        where: conditions such as `criteria=safety`, which keep only some rows of answers.
        shown: a table of the items that each column showed, for a column for each pair.
        no_header: the items are a plain list, with one on each line.
        each_question: the caller takes each of several questions by itself. It has no flag.
        answers: "picks" or "amounts". `None` goes by the layout and the values.
        scale: the range of the answers: a number S for -S to +S, a range such as `1:7`, a column
            that has each row's S, or the scale's words in order.
        reverse: a positive difference favours a, not b.
        sheet: the worksheet to read from a workbook that has several.
        items_sheet: the same for a table of items, if it differs.
        decimal: the decimal mark of a file whose numbers do not show it.
        encoding: the encoding of a text file that is not Unicode; by default Windows-1252.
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
    no_header: bool = False
    each_question: bool = False
    answers: AnswerKind | None = None
    scale: float | str | None = None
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

    def preferring(self, sheet: str) -> Self:
        """Returns these options with a default worksheet, for when the user named none."""
        own = self.items_sheet if sheet == "items" else None
        return dataclasses.replace(
            self, sheet=own or self.sheet or sheet, no_header=self.no_header and sheet == "items"
        )


DEFAULTS = Options()
