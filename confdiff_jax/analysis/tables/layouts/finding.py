"""Finding which columns of a frame may hold the answers and the sides, from their names."""

import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import pandas as pd

from confdiff_jax.analysis.tables import cells, frames, numbers, roles, tools
from confdiff_jax.analysis.tables.columns import key, named
from confdiff_jax.analysis.tables.layouts import sets, winners
from confdiff_jax.analysis.tables.layouts.sides import Sides, likely_columns
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.tools import Tool

Kind = Literal["differences", "winners", "ratings", "labels"]

ROWS_LOOKED_AT = 2_000
_MOST_CODES = 15


class Found(NamedTuple):
    """Where a frame's answers may be.

    Attributes:
        rating: the column of ratings of single items, which then have no sides.
        candidates: the columns that may hold answers about pairs, the likeliest first.
        outcomes: the groups of columns that each mark an outcome with 0 and 1.
        own: the columns in which the tool put answers.
    """

    sides: Sides | None
    rating: str | None = None
    candidates: Sequence[str] = ()
    outcomes: Sequence[list[str]] = ()
    own: Sequence[str] = ()


def columns_of(frame: pd.DataFrame, options: Options, tool: Tool) -> Found:
    """Goes by the flags, then by the tool, and then by the usual names."""
    top = frame.head(ROWS_LOOKED_AT)
    if rating := frames.find(top, options.col_rating, "--col-rating"):
        return Found(None, rating)
    flagged = frames.find(top, options.col_diff, "--col-diff")
    own = [name for name in tools.answer_columns(top, tool) if could_be_answers(top[name])]
    outcomes = winners.outcome_groups(top, [*own, flagged or ""]) if options.scale is None else []
    marks = list(itertools.chain(*outcomes))
    sides = Sides.find(frames.without(top, [flagged, *own, *marks]), options, tool)
    if flagged:
        return Found(sides, None, [flagged], outcomes, own)

    rest = frames.without(top, sides.shown if sides else ())
    usual = [name for each in roles.ANSWERS for name in named(rest, each)]
    names = [*named(usual, roles.DIFF), *(n for n in own if n not in marks)]
    names += [*(group[0] for group in outcomes), *usual]
    rating = None if own or marks else frames.find(top, None, "", roles.RATING, "ratings")
    are_pairs = sides and (sides.winner_is_second or roles.keys(usual) & {"diff", *roles.WINNER})
    if rating and not are_pairs:
        has_id = rated_ids(top, options)
        # Beside an id, columns such as x1 and x2 that hold only numbers are that item's features.
        is_numeric = sides and not sides.ids and numbers.if_numeric(top[sides.shown[0]]) is not None
        if (has_id and is_numeric) if sides else (has_id or not likely_columns(top)):
            return Found(None, rating)
        names.append(rating)
    names = [name for name in dict.fromkeys(names) if key(name) not in roles.keys(options.ignore)]
    return Found(sides, None, names, outcomes, own)


def rated_ids(frame: pd.DataFrame, options: Options) -> str | None:
    """Returns the column that says which item each rating is of, if there is one."""
    return frames.find(frame, options.col_id, "--col-id", *roles.RATED_ID)


def could_be_answers(column: pd.Series) -> bool:
    """Tells a column of answers from one of comments, or of questions never asked."""
    top, remarks = column.head(ROWS_LOOKED_AT), {"comment", "comments", "feedback", "reason"}
    count, is_numeric = len(cells.distinct_texts(top)), numbers.if_numeric(top) is not None
    is_limited = count <= max(_MOST_CODES, len(top) / 2) or is_numeric
    return count > 0 and is_limited and not remarks & set(roles.words(column.name))


def columns_of_judges(frame: pd.DataFrame, options: Options) -> list[str]:
    """Returns the columns that each hold one judge's answers, such as `rater1` and `rater2`."""
    if flag := options.col_diff or options.col_rating:
        is_one = "," not in flag or frames.match(frame, flag)
        return [] if is_one else [str(frames.find(frame, n, "the flags")) for n in flag.split(",")]
    has_answers = roles.keys(frame) & {*roles.ANSWERS, roles.RATING, "chosen"} or options.col_chosen
    names = named(frame, rf"({'|'.join(roles.JUDGES)})_?\d+")
    return names if len(names) > 1 and not has_answers else []


def kind_of(top: pd.DataFrame, options: Options) -> tuple[Kind | None, str | None]:
    """Returns what a file holds, if that is answers or labels, and any column of differences."""
    tool = tools.tool_of(top)
    flags = [options.col_diff, options.col_a, options.col_chosen, options.col_rating]
    if options.shown or tool.lists or sets.columns_of(top) or "," in (options.col_diff or ""):
        return "winners", None
    is_flagged = any(frames.match(top, name) for name in flags if name)
    if not is_flagged and options.col_label and frames.match(top, options.col_label):
        return "labels", None
    found = columns_of(top, options if is_flagged else Options(col_id=options.col_id), tool)
    sides, first = found.sides, next(iter(found.candidates), "")
    if not is_flagged and (label := frames.match(top, roles.LABEL)):
        # Labelled items can have features such as vitamin_a and vitamin_b, or a rating.
        is_plain = sides and (sides.winner_is_second or key(first) in roles.MARGIN or found.own)
        if not (is_plain or (sides and sides.ids and not cells.holds_booleans(top[label]))):
            return "labels", None
    if found.rating:
        return "ratings", None
    if not (sides and first) or sides.winner_is_second or found.outcomes:
        has_answers = sides and (sides.winner_is_second or first)
        is_known = has_answers or is_flagged or columns_of_judges(top, Options())
        return ("winners" if is_known else None), None
    has_codes = numbers.if_numeric(top[first]) is not None or "," in str(options.scale)
    return ("differences", key(first)) if has_codes else ("winners", None)
