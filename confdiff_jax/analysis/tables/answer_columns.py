"""The one step that decides where a file's answers are.

It gathers every reading that fits. Where they could give different results, it stops and gives the
flag for each.
"""

import contextlib
import dataclasses
import functools
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow.compute as pc

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import answers, cells, numbers, roles, tools, winners
from confdiff_jax.analysis.tables.columns import key, quote
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.sides import Sides
from confdiff_jax.analysis.tables.table import Table
from confdiff_jax.analysis.tables.tools import Tool

_ROWS_LOOKED_AT, _MOST_WORDS = 2_000, 15
_USUAL = (*roles.WINNER, *roles.OTHER_ANSWERS)


class Reading(NamedTuple):
    """Where the answers are, and the sides that they are about, if those can be found.

    Attributes:
        form: "column" is one column of differences or winners. "order" has a chosen and a rejected
            side, so the order is the answer. "outcomes" are 0/1 columns that mark the winner.
            "ratings" is a column of ratings of single items.
        names: the columns that hold the answers. For "order", it has only the margin, if any.
        is_tools_own: a tool put the answers there, so it outranks a field with a likely name.
    """

    form: Literal["column", "order", "outcomes", "ratings"]
    names: list[str]
    sides: Sides | None
    is_tools_own: bool = False

    @property
    def flag(self) -> str:
        return f"--col-diff {shlex.quote(self.names[0])}"

    @property
    def has_usual_name(self) -> bool:
        return key(self.names[0]) in (*roles.DIFF, *_USUAL)

    def values(
        self, table: Table, options: Options, notices: list[str]
    ) -> tuple[np.ndarray, str | None]:
        """Returns the answers about pairs, with NaN for a blank, and why they are picks, if so."""
        assert self.sides is not None
        if self.form == "outcomes":
            return winners.from_outcomes(table, self.names), "columns of 0 and 1 mark the winner"
        if not self.names:
            return np.ones(len(table)), answers.ONLY_CHOSEN
        return answers.read(table, self.names[0], self.sides, options, notices)


def readings(table: Table, options: Options, tool: Tool) -> list[Reading]:
    """Returns the readings that fit, the likeliest first. A flag leaves only one."""
    top = table.take(slice(_ROWS_LOOKED_AT))
    if (flagged := _by_flags(top, options)) is not None:
        return [flagged]
    ignored = roles.keys(options.ignore)
    own = tools.named(top, tool.answers) + [name for name in top if _has_verdicts(top, name)]
    own = [name for name in own if key(name) not in ignored and _could_be_answers(top, name)]
    found: dict[tuple[str, ...], Reading] = {}
    for each in _gather(top, options, own):
        is_tools_own = any(name in own for name in each.names)
        found.setdefault(tuple(each.names), each._replace(is_tools_own=is_tools_own))
    return list(found.values())


def decide(table: Table, options: Options, tool: Tool) -> Reading | None:
    """Returns how to read the table, or None if it seems to have no answers."""
    found = readings(table, options, tool)
    if len(found) < 2 or found[0].sides is None:
        return next(iter(found), None)
    (first, *others), top = found, table.take(slice(_ROWS_LOOKED_AT))
    signs, rivals = _signs(top, first, options), []
    for other in (each for each in others if each.is_tools_own or not first.is_tools_own):
        theirs = _signs(top, other, options)
        if first.form == "order":
            if other.is_tools_own and {-1, 1} <= set(theirs):
                raise _which_was_left(table, first, other)
        # Nothing but a usual name can say which of a tool's columns is the answer.
        elif (signs * theirs < 0).any() or (first.is_tools_own and not first.has_usual_name):
            rivals.append(other)
    if rivals:
        choices = "; ".join(f"for {quote(each.names[0])}, {each.flag}" for each in (first, *rivals))
        raise InputError(f"{table.source} has several columns of answers. Choose one: {choices}.")
    return first


def _by_flags(table: Table, options: Options) -> Reading | None:
    if rating := table.find(options.col_rating, "--col-rating"):
        return Reading("ratings", [rating], None)
    if not (name := table.find(options.col_diff, "--col-diff")):
        return None
    reading = _of_column(table, name, options)
    may_be_outcome = (
        reading.form == "column" and options.scale is None and key(name) not in roles.DIFF
    )
    if may_be_outcome and (outcomes := winners.outcomes_like(table, name)):
        return Reading("outcomes", outcomes, Sides.find(table.without(outcomes), options))
    return reading


def _gather(table: Table, options: Options, own: list[str]) -> Iterator[Reading]:
    """Yields the readings, the likeliest first. `own` are the columns of a tool's answers."""
    sides = Sides.find(table, options)
    of_column = functools.partial(_of_column, table, options=options)
    verdicts = [each for each in map(of_column, own) if _names_winners(table, each)]
    yield from map(of_column, filter(None, map(table.match, roles.DIFF)))
    if sides and sides.preference:
        yield from [] if table.find(None, "", *roles.DIFF) else [Reading("order", [], sides)]
        as_shown = dataclasses.replace(sides, preference=False)
        yield from (each._replace(form="column", sides=as_shown) for each in verdicts)
        return
    yield from sorted(verdicts, key=lambda each: not each.has_usual_name)
    groups = list(winners.outcome_groups(table))
    yield from (Reading("outcomes", g, Sides.find(table.without(g), options)) for g in groups)
    is_compared = sides and (sides.ids or table.find(None, "", *roles.WINNER))
    if (rating := table.find(None, "", *roles.RATING)) and not is_compared:
        yield Reading("ratings", [rating], None)
    yield from map(of_column, filter(None, map(table.match, _USUAL)))
    if not (verdicts or groups):
        yield from map(of_column, own)


def _of_column(table: Table, name: str, options: Options) -> Reading:
    sides = Sides.find(table.without([name]), options)
    if sides and sides.preference:
        is_verdict = (
            options.col_a and options.scale is None and numbers.if_numeric(table[name]) is None
        )
        if not is_verdict:
            return Reading("order", [name], sides)
        sides = dataclasses.replace(sides, preference=False)
    return Reading("column", [name], sides)


def _has_verdicts(table: Table, name: str) -> bool:
    """Returns whether a column has cells like `{"selected": "left"}`, as Label Studio's have."""
    values = table[name].values
    return cells.is_text(values.type) and bool(pc.match_substring(values, '{"selected"').true_count)


def _could_be_answers(table: Table, name: str) -> bool:
    """Tells a tool's column of answers from one of comments, or of questions never asked."""
    column = answers.unwrapped(table[name])
    words = cells.text(column).drop_null().unique()
    is_remark = {"comment", "comments", "feedback", "reason"} & set(roles.words(name))
    is_limited = len(words) <= _MOST_WORDS or numbers.if_numeric(column) is not None
    return len(words) > 0 and not is_remark and (is_limited or len(words) < len(column) / 2)


def _names_winners(table: Table, reading: Reading) -> bool:
    """Returns whether a column's words name sides, which numbers may do by mere chance."""
    column = answers.unwrapped(table[reading.names[0]])
    if reading.sides is None or numbers.if_numeric(column) is not None:
        return False
    picks = winners.from_words(column, reading.sides.named_by_answers(table))
    return bool(np.isfinite(picks).sum() > 0.9 * np.sum(~np.isnan(picks)))


def _signs(table: Table, reading: Reading, options: Options) -> np.ndarray:
    """Returns who is ahead in each row, or zeros if the table cannot be read that way."""
    with contextlib.suppress(InputError):
        if reading.sides:
            return np.sign(reading.values(table, options, [])[0])
    return np.zeros(len(table))


def _which_was_left(table: Table, order: Reading, verdicts: Reading) -> InputError:
    assert order.sides is not None
    rejected, chosen = map(shlex.quote, order.sides.ids or next(iter(order.sides.inline.values())))
    name = verdicts.names[0]
    return InputError(
        f"{table.source} has a judge's verdicts in {quote(name)}, about fields that are named "
        f"{chosen} and {rejected}. If {chosen} was on the left, pass --col-a {chosen} --col-b "
        f"{rejected} {verdicts.flag}; if on the right, --col-a {rejected} --col-b {chosen} "
        f"{verdicts.flag}; to go by the fields' names, --ignore {shlex.quote(name)}."
    )
