"""Finding a file's columns of answers, and reading them as numbers from -1 to 1."""

import json
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.tables import cells, numbers, roles, scales, winners
from confdiff_jax.tables.columns import Column, key, quote
from confdiff_jax.tables.options import Options
from confdiff_jax.tables.sides import Sides
from confdiff_jax.tables.table import Table

ONLY_CHOSEN = "the file says only which item was chosen"
_ROWS_LOOKED_AT = 200


class AnswerColumns(NamedTuple):
    """Where a file has its answers.

    Attributes:
        form: "column" is one column of differences or winners. "order" has a chosen and a rejected
            side, so the order is the answer. "outcomes" are 0/1 columns that mark the winner.
            "ratings" is a column of ratings of single items.
        names: the columns that hold the answers. For "order", it has only the margin, if any.
    """

    form: Literal["column", "order", "outcomes", "ratings"]
    names: list[str]


def find(table: Table, options: Options) -> AnswerColumns | None:
    """Returns where the answers are, or `None` if the table seems to have none."""
    if rating := table.find(options.col_rating, "--col-rating"):
        return AnswerColumns("ratings", [rating])
    name = table.find(options.col_diff, "--col-diff", *roles.DIFF)
    sides = Sides.find(table.without([name]), options)
    if sides and sides.preference:
        return AnswerColumns("order", [name] if name else [])
    may_be_outcome = name is None or (options.scale is None and key(name) not in roles.DIFF)
    if may_be_outcome and (outcomes := winners.outcome_columns(table, name)):
        return AnswerColumns("outcomes", outcomes)
    rating = table.find(None, "", *roles.RATING)
    is_compared = sides and (sides.ids or table.find(None, "", *roles.WINNER))
    if rating and not name and not is_compared:
        return AnswerColumns("ratings", [rating])
    name = name or table.find(None, "", *roles.WINNER, *roles.OTHER_ANSWERS)
    name = name or _only_column_of_sides(table)
    return AnswerColumns("column", [name]) if name else None


def _only_column_of_sides(table: Table) -> str | None:
    """Returns the one column with cells like `{"selected": "left"}`, as Label Studio exports."""
    top = table.take(slice(_ROWS_LOOKED_AT))
    texts = (top[name] for name in top if cells.is_text(top[name].values.type))
    names = [c.name for c in texts if pc.match_substring(c.values, '{"selected"').true_count]
    return names[0] if len(names) == 1 else None


def read(
    table: Table, found: AnswerColumns, sides: Sides, options: Options, notices: list[str]
) -> tuple[np.ndarray, str | None]:
    """Returns the answers from -1 to 1, with NaN for a blank, and why they are picks.

    The reason is None unless the file's layout shows them to be picks.
    """
    if found.form == "outcomes":
        return winners.from_outcomes(table, found.names), "columns of 0 and 1 mark the winner"
    if not found.names:
        return np.ones(len(table)), ONLY_CHOSEN
    column, scale = unwrapped(table[found.names[0]]), scales.parse(options.scale, table)
    if found.form == "column" and not scale.words:
        picks = _winners(table, column, sides, options, notices)
        if picks is not None:
            return picks, f"{quote(column.name)} names the winner"
    return scales.differences(table, column, scale, notices, is_margin=sides.preference), None


def _winners(
    table: Table, column: Column, sides: Sides, options: Options, notices: list[str]
) -> np.ndarray | None:
    """Returns the picks in a column that names winners, or `None` if it holds something else."""
    name, ids = key(column.name), [sides.id_columns(table)] if sides.ids else []
    if numbers.if_numeric(column) is None:
        inline = ([table[a], table[b]] for a, b in sides.inline.values())
        texts = [columns for columns in inline if cells.is_text(columns[0].values.type)]
        picks = winners.if_mostly_understood(column, winners.from_words(column, [*ids, *texts]))
    elif name in roles.DIFF and options.answers != "picks":
        return None
    else:
        picks = (
            winners.if_mostly_understood(column, winners.from_ids(column, ids[0])) if ids else None
        )
    if picks is None and options.scale is None and options.answers != "amounts":
        picks = winners.from_numbers(column, is_named_winner=name in roles.WINNER)
        if picks is not None:
            notices.append(f"{table.source}: in {quote(column.name)}, the higher value means b.")
    return picks


def unwrapped(column: Column) -> Column:
    """Returns the column with each JSON cell, like `[{"selected": "left"}]`, as its value."""
    if cells.is_number(column.values.type):
        return column
    texts = cells.as_text(column.values)
    if not pc.match_substring_regex(texts, r"^[\[{]").true_count:
        return column
    coded = texts.dictionary_encode()
    inner = pa.array(map(_within_json, coded.dictionary.to_pylist()), cells.TEXT)
    return column.with_values(inner.take(coded.indices))


def _within_json(text: str) -> str | None:
    """Returns the single value nested in JSON text, None if it has none, or else the text."""
    try:
        value: Any = json.loads(text) if text[0] in "[{" else text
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
