"""The second step: a frame becomes a `Layout`, with a row for each answer and its meaning known.

Where flags must settle something, each choice of them is tried on the file. The message offers
those that work, and shows what each makes of some rows.
"""

import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, files, frames, origins, tools
from confdiff_jax.analysis.tables.columns import listed, quote
from confdiff_jax.analysis.tables.layouts import answers, deciding, finding, reshapes, sets
from confdiff_jax.analysis.tables.layouts.ambiguity import AmbiguousError, Flags, asking
from confdiff_jax.analysis.tables.layouts.sides import Sides
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.tools import Tool

Settle = Callable[[Sides, pd.DataFrame], Sides]
"""Says which of the sides' columns are ids, which depends on whether there is a table of items."""


class Layout(NamedTuple):
    """A frame with a row for each answer, and what its columns mean.

    Attributes:
        sides: None for ratings of single items.
        answer: from -1 to 1, or a rating, with NaN for a blank. `answer_columns` held it.
        picks_reason: the reason, if the layout says that the answers are picks.
        are_sets: the rows are the pairs that ranked or best-worst sets imply.
    """

    frame: pd.DataFrame
    tool: Tool
    sides: Sides | None
    answer_columns: list[str]
    answer: np.ndarray
    picks_reason: str | None = None
    are_sets: bool = False

    @property
    def answer_cells(self) -> pd.Series:
        """The column that says where in the file each answer is."""
        return self.frame[next(iter(self.answer_columns or self.sides.shown))]  # type: ignore[union-attr]

    @property
    def form(self) -> str:
        """One of "ratings", "sets", "order" if the chosen side is the whole answer, and "pairs"."""
        if self.sides is None or self.are_sets:
            return "sets" if self.are_sets else "ratings"
        return "pairs" if self.answer_columns else "order"

    @property
    def example(self) -> str | None:
        """The first answer about a pair that is no tie, in words."""
        is_decided = self.answer != 0
        return self.in_words(int(is_decided.argmax())) if self.sides and is_decided.any() else None

    def take(self, rows: np.ndarray) -> "Layout":
        return self._replace(frame=self.frame.iloc[rows], answer=self.answer[rows])

    def in_words(self, position: int, *, with_cell: bool = False) -> str:
        """Returns one answer as a clause, such as "row 2: k091 is above k045"."""
        _, row, column = origins.locate(self.answer_cells, position)
        start, answer = f"row {row}", self.answer[position]
        if with_cell and self.answer_columns:
            cell = cells.spell(cells.at(self.answer_cells, position))
            start += f", where {quote(column)} is {quote(cell)}"
        if self.sides is None:
            return f"{start}: it rates one item"
        shown = ["side a", "side b"]
        for names in filter(None, [self.sides.ids, *self.sides.features.values()]):
            texts = [str(cells.spell(cells.at(self.frame[name], position))) for name in names]
            if texts[0] != texts[1]:
                shown = [t if re.fullmatch(r"[\w.+-]{1,60}", t) else quote(t) for t in texts]
                if names != self.sides.ids:
                    shown = [f"{quote(n)} = {t}" for n, t in zip(names, shown, strict=True)]
                break
        below, above = shown if answer > 0 else shown[::-1]
        return f"{start}: {above} {'is above' if answer else 'ties with'} {below}"


def find(
    frame: pd.DataFrame, options: Options, notices: list[str], settle: Settle
) -> Layout | None:
    """Returns the layout, or None if no row is left."""

    def working(ambiguous: AmbiguousError, so_far: Flags) -> Iterator[tuple[Flags, Layout]]:
        """Yields the choices with which the file reads, with any further flags that they need."""
        for flags in (so_far | each for each in ambiguous.choices if each.keys() - so_far):
            try:
                layout = _layout(frame, dataclasses.replace(options, **flags), [], settle)
                if layout and not np.isnan(layout.answer).all():
                    yield flags, layout
            except AmbiguousError as further:
                yield from working(further, flags)
            except InputError:
                continue

    try:
        return _layout(frame, options, notices, settle)
    except AmbiguousError as ambiguous:
        readings: dict[object, tuple[str, Flags]] = {}
        for flags, layout in working(ambiguous, {}):
            signs, rows = np.unique(np.sign(layout.answer), return_index=True)
            rows = np.sort(rows[~np.isnan(signs)])
            meaning = "\n  ".join(layout.in_words(row, with_cell=True) for row in rows)
            result = (meaning, *layout.answer_columns, hash((layout.answer + 0).tobytes()))
            readings.setdefault(result, (meaning, flags))
        raise asking(str(ambiguous), readings.values()) from None


def _layout(
    frame: pd.DataFrame, options: Options, notices: list[str], settle: Settle
) -> Layout | None:
    tool = tools.tool_of(frame)
    frame = reshapes.of_nested(frame, tool) if tool.lists else frame
    if options.shown:
        shown = files.read_table(options.shown, stays_text=lambda name: True)
        frame = reshapes.with_shown(frame, shown)
        if frames.match(shown, "column"):
            tool = tool._replace(answers=reshapes.CHOICE, scale=tool.choice_codes)
    frame = reshapes.wanted_rows(frame, tool, options, notices)
    is_flagged = options.col_a or options.col_chosen or options.col_diff or options.col_rating
    if not len(frame):
        return None
    if not is_flagged and (of_sets := sets.columns_of(frame)):
        frame, answer = sets.as_pairs(frame, of_sets, notices)
        answer = 0.0 - answer if options.reverse else answer
        layout = Layout(frame, tool, sets.SIDES, [], answer, sets.PICKS_REASON, are_sets=True)
        return layout if len(frame) else None
    if names := finding.columns_of_judges(frame, options):
        notices.append(f"{origins.source(frame)}: each of {listed(names)} is a judge.")
        frame = reshapes.of_columns(frame, names, pd.DataFrame({"judge": names}))
        has_ids = finding.rated_ids(frame, options)
        is_rated = options.col_rating or (has_ids and not Sides.find(frame, options, tool))
        rating = reshapes.CHOICE if is_rated else None
        options = dataclasses.replace(options, col_diff=None, col_rating=rating)

    found = finding.columns_of(frame, options, tool)
    if found.rating:
        frame = reshapes.of_listed_ratings(frame, found.rating)
        read = deciding.Answers([found.rating], answers.ratings(frame, found.rating, options))
    else:
        if found.sides and tool.has_other_rows:
            frame = frame.dropna(subset=found.sides.shown, how="all")
        found = found._replace(sides=found.sides and settle(found.sides, frame))
        read = deciding.about_pairs(frame, found, options, tool)
    answer = 0.0 - read.values if options.reverse else read.values
    return Layout(frame, tool, found.sides, read.columns, answer, read.picks_reason)
