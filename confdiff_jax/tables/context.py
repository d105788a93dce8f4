"""Finding context: columns that describe a pair as a whole, such as the user who compared it.

A context column becomes a feature of both items. Most other such columns are bookkeeping, like a
timestamp, and are left out.
"""

import shlex

import numpy as np

from confdiff_jax.tables import roles
from confdiff_jax.tables.columns import Column, key, listed
from confdiff_jax.tables.context_effects import changes_answers
from confdiff_jax.tables.distinct import distinct_rows
from confdiff_jax.tables.options import Options
from confdiff_jax.tables.responses import Responses
from confdiff_jax.tables.table import Table


def shared_columns(
    read: Responses, features: Table, rows: np.ndarray, options: Options, notices: list[str]
) -> list[Column]:
    """Returns the columns of neither side that are context, and adds notices about the choice.

    One is context if a flag names it, if its name says so, or if it changes the answers.
    """
    asked = roles.keys(options.context or ()) | roles.keys(options.features) - roles.keys(features)
    may_guess = options.context is None and rows.shape[1] == 2 and bool(features.columns)
    shared: list[Column] = []
    unused: list[Column] = []
    matters = changes_answers(features, rows, read.answer)
    for column in read.other_columns.values():
        name = key(column.name)
        is_context = name in asked
        if may_guess and not is_context and not roles.is_bookkeeping(column.name):
            if roles.CONTEXT.fullmatch(name):
                is_context = column.values.null_count < len(column)
            else:
                is_context = _varies_and_recurs(column) and matters(column)
        (shared if is_context else unused).append(column)
    if unused:
        notices.append(
            f"{read.source}: did not use {listed(column.name for column in unused)}. "
            "To make such a column a feature of both sides, pass --context."
        )
    if shared:
        notices.append(
            f"{read.source}: {listed(column.name for column in shared)} is context, a feature of "
            "both sides, and is needed to predict. To leave it out, pass --ignore; to keep one "
            f"of its values, --where {shlex.quote(shared[0].name)}=VALUE."
        )
    return shared


def _varies_and_recurs(column: Column) -> bool:
    """Returns whether a column is mostly filled, with several values that tend to repeat."""
    distinct = len(distinct_rows([column], len(column))[1])
    return column.values.null_count < len(column) / 2 and 1 < distinct <= len(column) / 2
