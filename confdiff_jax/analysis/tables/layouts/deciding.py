"""Deciding among the columns that may hold the answers about pairs, or which flags would say."""

import contextlib
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, frames, origins, roles
from confdiff_jax.analysis.tables.columns import key, listed, named, quote
from confdiff_jax.analysis.tables.files.grid import ADD_A_HEADER
from confdiff_jax.analysis.tables.layouts import answers, scales, winners
from confdiff_jax.analysis.tables.layouts.ambiguity import AmbiguousError, Flags
from confdiff_jax.analysis.tables.layouts.finding import Found, could_be_answers
from confdiff_jax.analysis.tables.layouts.sides import Sides, likely_columns
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.tools import Tool

_MOST_COLUMNS_OFFERED = 6
_LAYOUTS = """These layouts are read, with any other columns beside them, such as judge:
  Pairs             item_a,item_b,winner   item_a,item_b,diff   winner,loser
  With features     age_a,age_b,diff
  Ratings           id,rating
  Best-worst sets   item1,item2,item3,item4,best,worst, with a row for each set
  Ranked sets       item1,item2,item3,rank1,rank2,rank3, where 1 is the best
  A survey          with a column for each pair, also needs column,item_a,item_b in --shown FILE"""


class Answers(NamedTuple):
    """Answers from -1 to 1, the columns that held them, and the reason if they are picks."""

    columns: list[str]
    values: np.ndarray
    picks_reason: str | None = None


def about_pairs(frame: pd.DataFrame, found: Found, options: Options, tool: Tool) -> Answers:
    """Reads the likeliest column, unless another one that can be read disagrees with it."""
    if (sides := found.sides) is None:
        raise _no_sides(frame)
    if sides.winner_is_second:
        return _by_order(frame, found, sides, options)
    if not found.candidates:
        others = [n for n in frames.without(frame, sides.names) if could_be_answers(frame[n])]
        error = frames.missing(frame, roles.DIFF, "Nothing says which column has the answers.")
        raise AmbiguousError(str(error), _each_column(frame, others, options))

    def read(name: str) -> Answers:
        for group in (group for group in found.outcomes if name in group):
            reason = "columns of 0 and 1 mark the winner"
            return Answers(group, winners.from_outcomes(frame, group), reason)
        is_ours = key(name).rpartition(".")[2] == roles.DIFF or options.col_diff or options.reverse
        documented = (name in found.own and tool.scale) or ("1" if is_ours else None)
        values, are_picks = answers.about_pairs(frame, name, sides, options, documented)
        return Answers([name], values, f"{quote(name)} names the winner" if are_picks else None)

    first, *others = found.candidates
    if options.col_diff or (key(first) != roles.RATING and not others):
        return read(first)
    readable = {first: read(first)} if key(first) == roles.DIFF else {}
    for name in (name for name in found.candidates if name not in readable):
        with contextlib.suppress(InputError):  # Its codes are not known.
            readable[name] = read(name)
    # Among a tool's columns, the order says nothing.
    is_settled = first in readable or (first in found.own and readable.keys() & set(found.own))
    rivals = list(found.candidates)
    choices = [{"col_rating": name} for name in named(rivals, roles.RATING)]
    if is_settled:
        best = min(readable.values(), key=lambda each: np.isnan(each.values).all())
        if not any((each.values * best.values < 0).any() for each in readable.values()):
            return best
        rivals = list(readable)
        choices = [{"col_diff": name} for name in rivals]
    else:
        choices = _each_column(frame, rivals, options) + choices
    problem = f"{origins.source(frame)}: the answers may be in {listed(rivals)}."
    raise AmbiguousError(problem, choices)


def _by_order(frame: pd.DataFrame, found: Found, sides: Sides, options: Options) -> Answers:
    """Reads a file whose chosen side is the winner, unless a judge's verdicts say otherwise."""
    for name in found.own if options.col_chosen is None else ():
        words = re.findall(r"\w+", " ".join(cells.distinct_texts(frame[name])))
        if name in found.candidates and {-1, 1} <= set(map(winners.side_named, words)):
            ways = (sides.shown[::-1], sides.shown)
            choices: list[Flags] = [{"col_a": a, "col_b": b, "col_diff": name} for a, b in ways]
            problem = f"{quote(name)} has verdicts on {listed(sides.shown)}. Which was on the left?"
            choices.append({"ignore": [*options.ignore, name]})
            raise AmbiguousError(f"{origins.source(frame)}: {problem}", choices)
    for name in found.candidates:
        if options.col_diff or key(name) in roles.MARGIN:
            return Answers([name], answers.margins(frame, name, options))
    return Answers([], np.ones(len(frame)), "the file says only which item was chosen")


def _each_column(frame: pd.DataFrame, names: list[str], options: Options) -> list[Flags]:
    """Returns the flags that take each column as the answers, on each scale that it could have."""
    names = [n for n in names if not roles.is_bookkeeping(n) and not roles.is_context(n)] or names
    codes = {name: cells.distinct_texts(frame[name]) for name in names}
    names = sorted(names, key=lambda name: len(codes[name]) > 3)[:_MOST_COLUMNS_OFFERED]
    ways: list[Flags] = [{}, {"reverse": not options.reverse}]
    choices = []
    for name in names:
        possible = scales.possible(frame[name]) if options.scale is None else []
        choices += [{"col_diff": name} | way for way in (*ways, *possible)]
    by_words = [name for name in codes if any(map(winners.side_named, codes[name]))]
    if len(by_words) > 1:  # a column for each judge
        choices += [{"col_diff": ",".join(by_words)} | way for way in ways]
    return choices


def _no_sides(frame: pd.DataFrame) -> AmbiguousError:
    choices: list[Flags] = []
    if two := likely_columns(frame):
        choices = [{"col_a": two[0], "col_b": two[1]}]
        rest = frames.without(frame, [*two, *roles.judge_columns(frame)])
        has_codes = any(1 < len(cells.distinct_texts(rest[name])) <= 5 for name in rest)
        if not (has_codes or roles.keys(rest) & {*roles.ANSWERS, roles.RATING}):
            choices += [{"col_chosen": a, "col_rejected": b} for a, b in (two, two[::-1])]
        choices += [{"col_rating": name} for name in named(frame, roles.RATING)]
    elif rated := frames.find(frame, None, "", *roles.RATED_ID):
        others = list(frames.without(frame, [rated, *roles.judge_columns(frame)]))
        choices = [{"col_rating": name} for name in others[:_MOST_COLUMNS_OFFERED]]
    advice = f"{ADD_A_HEADER} Sides with other names need --col-a NAME --col-b NAME. {_LAYOUTS}"
    name = "item_b" if frames.match(frame, "item_a") else "item_a"
    return AmbiguousError(str(frames.missing(frame, name, advice)), choices)
