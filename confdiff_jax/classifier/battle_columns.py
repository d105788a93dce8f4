"""Finding a leaderboard's prompts, controls and categories among the items' columns."""

import dataclasses
import functools
import shlex
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.fitting.board.battles import Battles, Control, Split
from confdiff_jax.analysis.tables import Items, cells, frames, numbers, origins, roles, style
from confdiff_jax.analysis.tables.columns import key, named, quote
from confdiff_jax.analysis.tables.distinct import distinct_rows
from confdiff_jax.analysis.tables.records.questions import UNNAMED
from confdiff_jax.judgments import Judgments, are_systems

MOST_GROUPS = 200
_LENGTH, _STYLE, _PAIRS_LOOKED_AT = "length", "style", 2_000
_OUTPUT = "(model_)?(response|output|answer|completion|reply|conversation|text)"


@dataclasses.dataclass(frozen=True, eq=False)
class BattleColumns:
    """The flags `--within`, `--control` and `--split`, for these items and their `(n, 2)` pairs."""

    items: Items
    rows: np.ndarray
    within: str | None = None
    controls: Sequence[str] = ()
    split: str | None = None

    @functools.cached_property
    def prompt_column(self) -> pd.Series | None:
        """The column that was named, or else the usual one, if it has several prompts."""
        table = self.items.features
        if self.within:
            return table[frames.find(table, self.within, "--within")]
        usual = (table[name] for name in roles.prompt_columns(table))
        # Items can be about a topic without responding to it, so it must be what groups the pairs.
        usual = (each for each in usual if "topic" not in key(each.name) or self._is_shared(each))
        return next((each for each in usual if each.nunique() > 1), None)

    @functools.cached_property
    def prompts(self) -> np.ndarray | None:
        """A number for each row's prompt. Each blank is a prompt of its own."""
        if (column := self.prompt_column) is None:
            return None
        number = distinct_rows([column], len(column))[0]
        return np.where(column.isna(), len(column) + np.arange(len(column)), number)

    def meets_several_prompts(self, system: np.ndarray) -> bool:
        """Returns whether it is systems on prompts that are compared, if each row has this one."""
        return self.prompts is not None and are_systems(system[self.rows], self.prompts[self.rows])

    def battles(self, answers: Judgments, system: np.ndarray, *, of_groups: bool) -> Battles:
        """Returns some of the answers as battles between each row's `system`.

        If those are `of_groups` of items, each item has its own effect, even without prompts.
        """
        rows, of_systems = answers.rows, answers.renumbered(system)
        prompts = self.prompts if self.meets_several_prompts(system) else None
        if prompts is not None or of_groups:
            of_systems = dataclasses.replace(
                of_systems,
                outputs=self.outputs(system)[rows],
                prompts=None if prompts is None else prompts[rows],
            )
        controls = {found.name: found for each in self.controls for found in self._of(each, rows)}
        length = _relative(_LENGTH, style.lengths(self.texts), rows) if self.texts else None
        split = self._split(rows) if self.split else None
        return Battles(of_systems, list(controls.values()), length, split)

    def outputs(self, system: np.ndarray) -> np.ndarray:
        """Returns each row's output, as the first row that has it."""
        known = [each for each in (self.prompts, self.items.ids) if each is not None]
        output, first_row = distinct_rows([system, *known, *self.texts], len(system))
        return first_row[output]

    @functools.cached_property
    def texts(self) -> list[pd.Series]:
        """The outputs themselves: the column with a usual name, or else all texts that differ."""
        table = self.items.features
        others = roles.keys(
            [*roles.prompt_columns(table), *roles.system_columns(table), self.within]
        )
        own = [
            name for name in table if key(name) not in others and not self._is_shared(table[name])
        ]
        own = [name for name in own if cells.is_text(cells.arrow(table[name]).type)]
        texts = [table[name] for name in named(own, _OUTPUT)[:1]] or Appearance.of(table[own]).texts
        return list(map(style.replies, texts))

    def _of(self, control: str, rows: np.ndarray) -> Iterator[Control]:
        """Yields what one `--control` stands for. A column of that name wins."""
        if name := frames.match(self.items.features, control):
            yield self._of_column(name, rows)
        elif key(control) not in (_LENGTH, _STYLE):
            advice = "--control takes length, style or a column of numbers."
            raise frames.missing(self.items.features, control, advice)
        elif not self.texts:
            raise InputError(
                f"--control {control} needs the outputs' texts. Give them beside the answers, as "
                "response_a and response_b, or in a table for --items."
            )
        else:
            yield _relative(_LENGTH, style.lengths(self.texts), rows)
            marks = style.marks(self.texts) if key(control) == _STYLE else {}
            found = (_relative(mark, counts, rows) for mark, counts in marks.items())
            yield from (each for each in found if each.differences.any())

    def _of_column(self, name: str, rows: np.ndarray) -> Control:
        values, is_length = _numbers(self.items.features[name], rows), key(name) == _LENGTH
        if name not in self.items.context:
            if is_length and values[rows].min() >= 0:
                return _relative(_LENGTH, values, rows)
            return Control(name, np.diff(values[rows])[:, 0])
        if values[rows].min() >= 0:
            raise InputError(
                f"{quote(name)} has one value for each pair, and none is negative, so it is no "
                f"difference between the sides. Give each side's, as {name}_a and {name}_b."
            )
        return Control(_LENGTH if is_length else name, values[rows[:, 1]])

    def _split(self, rows: np.ndarray) -> Split:
        column = self.items.features[frames.find(self.items.features, self.split, "--split")]
        number, names = cells.numbered(cells.text(column.iloc[rows.ravel()]).fill_null(UNNAMED))
        if (number[::2] != number[1::2]).any():
            raise InputError(
                f"--split needs a column that both sides of each pair share, and they differ in "
                f"{quote(column.name)}. To compare those, pass --by {shlex.quote(column.name)}."
            )
        if len(names) > MOST_GROUPS:
            raise too_many_values("--split", column.name, len(names))
        return Split(column.name, names, number[::2])

    def _is_shared(self, column: pd.Series) -> bool:
        some = self.rows[:: 1 + len(self.rows) // _PAIRS_LOOKED_AT].ravel()
        number = distinct_rows([column.iloc[some]], len(some))[0]
        return bool(np.all(number[::2] == number[1::2]))


def too_many_values(flag: str, column: str, count: int) -> InputError:
    return InputError(
        f"{flag} takes a column with at most {MOST_GROUPS} values, and {column!r} has {count:,}."
    )


def _numbers(column: pd.Series, rows: np.ndarray) -> np.ndarray:
    advice = "A control is a number, or a yes or no."
    are_marks = numbers.if_numeric(column) is None and cells.holds_booleans(column)
    values = cells.booleans(column) if are_marks else numbers.parse(column, advice)
    is_judged = np.bincount(rows.ravel(), minlength=len(column)) > 0
    origins.refuse(column, np.isnan(values) & is_judged, "this control is blank.")
    return values


def _relative(name: str, counts: np.ndarray, rows: np.ndarray) -> Control:
    """Returns Chatbot Arena's measure. It is bounded, so an empty output is no outlier."""
    a, b = counts[rows].T
    return Control(name, (b - a) / np.maximum(a + b, 1e-12), are_relative=True)
