"""Reading a column of answers, which holds differences or names winners, as -1 to 1."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.analysis.tables import cells, numbers, roles, scales, winners
from confdiff_jax.analysis.tables.columns import Column, key, quote
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.sides import Sides
from confdiff_jax.analysis.tables.table import Table

ONLY_CHOSEN = "the file says only which item was chosen"


def read(
    table: Table, name: str, sides: Sides, options: Options, notices: list[str]
) -> tuple[np.ndarray, str | None]:
    """Returns the answers, with NaN for a blank, and why they are picks if the layout shows it."""
    column, scale = unwrapped(table[name]), scales.parse(options.scale, table)
    if not (sides.preference or scale.words):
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
        picks = winners.if_mostly_understood(
            column, winners.from_words(column, sides.named_by_answers(table))
        )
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
