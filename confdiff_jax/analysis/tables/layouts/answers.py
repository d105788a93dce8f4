"""Reading one column of answers. What a code means is never inferred from the values."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, frames, numbers, origins, roles
from confdiff_jax.analysis.tables.columns import listed
from confdiff_jax.analysis.tables.layouts import scales, winners
from confdiff_jax.analysis.tables.layouts.ambiguity import AmbiguousError, Flags
from confdiff_jax.analysis.tables.layouts.scales import Scale
from confdiff_jax.analysis.tables.layouts.sides import Sides
from confdiff_jax.analysis.tables.options import Options

_NO_ANSWER_CODES = (-9999, -999, -99, -88, -77, -9, 77, 88, 99, 999, 9999)
_MOST_TYPOS = 3
_ADVICE = "A scale lists its codes in order, from a far ahead to b far ahead (--scale)."


def about_pairs(
    frame: pd.DataFrame, name: str, sides: Sides, options: Options, documented: str | None
) -> tuple[np.ndarray, bool]:
    """Returns the answers from -1 to 1, with NaN for a blank, and whether they name winners.

    `documented` is the scale that the column has by our own docs or its tool's, if it has one.
    """
    column, flag = _cells_of(frame[name], options), options.scale
    values = numbers.if_numeric(column)
    if (is_numeric := values is not None) and np.isnan(values).all():
        return np.full(len(frame), np.nan), False
    choices: list[Flags] = []
    if flag in winners.WAYS or not ("," in str(flag) or (is_numeric and (flag or documented))):
        texts = [] if is_numeric else [[frame[a], frame[b]] for a, b in sides.features.values()]
        shown = sides.id_columns(frame) or [frame[name] for name in sides.shown]
        found = winners.picks(column, [shown, *texts], flag)
        if not (is_unknown := np.isinf(found)).any():
            return found, True
        unknown, known = cells.distinct_texts(column.iloc[is_unknown]), np.isfinite(found).sum()
        if known > is_unknown.sum() and len(unknown) <= _MOST_TYPOS and not is_numeric:
            choices = [{"blank": [*options.blank, *unknown]}]
        if flag in winners.WAYS or is_unknown.sum() <= known / 9:
            problem = "{} names neither side of its pair, nor a tie. Correct it, or leave it blank."
            choices += scales.possible(column) if flag is None else []
            raise AmbiguousError(origins.about_first(column, is_unknown, problem), choices)
    if flag is not None:
        return Scale.parse(flag, frame).differences(column, frame), False
    place = origins.where(column, int(column.notna().argmax()))
    if documented and (is_numeric or any(map(numbers.readings, cells.distinct_texts(column)))):
        scale = Scale.parse(documented, frame)
        try:
            differences = scale.differences(column, frame)
        except InputError as error:
            problem = str(error)
        else:
            if scale.codes or not _may_start_at_zero(differences, frame):
                return differences, bool(scale.codes)
            problem = f"{place}: no answer is negative, so 0 may not be a tie."
            choices = [{"scale": documented}]
    else:
        codes = listed(sorted(cells.distinct_texts(column)), 15)
        problem = f"{place}: nothing says what the answers {codes} mean. {_ADVICE}"
    _refuse_marks_of_no_answer(column, options)
    choices += scales.possible(column, is_signed=bool(documented))
    raise AmbiguousError(problem, [*choices, {"scale": winners.BY_ID}])


def margins(frame: pd.DataFrame, name: str, options: Options) -> np.ndarray:
    """Returns by how much each chosen item is ahead, from 0 to 1."""
    column, scale = _cells_of(frame[name], options), Scale.parse(options.scale or 1, frame)
    if ((written := scale.points(column)) > 1).any() and options.scale is None:
        problem = origins.about_first(column, written > 1, "{} is above 1.")
        raise AmbiguousError(problem, [{"scale": f"{np.nanmax(written):.15g}"}])
    found = scale.differences(column, frame)
    origins.refuse(
        column, found < 0, "{} is negative, but a margin says how far ahead the chosen is."
    )
    return found


def ratings(frame: pd.DataFrame, name: str, options: Options) -> np.ndarray:
    """Returns the ratings, with NaN for a blank. With `--scale`, they run from 0 to 1."""
    column = _cells_of(frame[name], options)
    if options.scale is None:
        _refuse_marks_of_no_answer(column, options)
        return Scale().points(column)
    scale = Scale.parse(options.scale, frame)
    if not (scale.codes or ":" in str(options.scale)):
        raise InputError("For ratings, --scale takes a range such as 1:5, or the words in order.")
    written, span = scale.points(column), f"{scale.low:g} to {scale.high:g}"
    outside = (written < scale.low) | (written > scale.high)
    origins.refuse(column, outside, f"{{}} is outside {span}. Correct it, or the scale.")
    return (written - scale.low) / (scale.high - scale.low)


def _may_start_at_zero(differences: np.ndarray, frame: pd.DataFrame) -> bool:
    """Returns whether some answers would favour a if they came from a slider that starts at 0."""
    least, most = np.nanmin(differences), np.nanmax(differences)
    is_our_sheet = frames.match(frame, roles.AT_RANDOM) is not None
    return bool(0 <= least < min(0.5, most)) and not is_our_sheet


def _refuse_marks_of_no_answer(column: pd.Series, options: Options) -> None:
    """Stops at a number such as -99 that lies far from all the others."""
    values = numbers.if_numeric(column)
    if values is None:
        return
    is_code = np.isin(values, _NO_ANSWER_CODES)
    others = np.abs(values[~is_code & ~np.isnan(values)])
    if len(others) and (is_far := is_code & (np.abs(values) > 2 * others.max())).any():
        problem = (
            "{} is far from the other answers. If it is one of them, give their range (--scale)."
        )
        blank = [*options.blank, *cells.distinct_texts(column.iloc[is_far])]
        raise AmbiguousError(origins.about_first(column, is_far, problem), [{"blank": blank}])


def _cells_of(column: pd.Series, options: Options) -> pd.Series:
    """Returns the answers without any JSON around them, and without those that `--blank` names."""
    blank = set(map(scales.code_key, options.blank))

    def answer(value: Any) -> str | None:
        text = _within_json(cells.spell(value) or "")
        return None if text is None or scales.code_key(text) in blank else text

    is_plain = cells.is_number(cells.arrow(column).type)
    if blank or not (is_plain or all(text[0] not in "[{" for text in cells.distinct_texts(column))):
        return cells.with_values(column, cells.each_distinct(cells.text(column), answer))
    return column


def _within_json(text: str) -> str | None:
    """Returns the single value nested in JSON text, None if it has none, or else the text."""
    try:
        value: Any = json.loads(text) if re.match(r"[\[{]", text) else text
    except (ValueError, RecursionError):
        return text
    while isinstance(value, list | dict):
        if isinstance(value, dict) and all(isinstance(v, bool) for v in value.values()):
            value = [name for name, is_ticked in value.items() if is_ticked]
        elif isinstance(value, dict):
            value = [value["value"]] if "value" in value else list(value.values())
        if len(value) != 1:
            return text if value else None
        value = value[0]
    return cells.spell(value)
