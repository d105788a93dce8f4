"""Finding which question each answer is to, in a file that may mix several."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.tables import cells, roles
from confdiff_jax.tables.columns import Column, key, listed
from confdiff_jax.tables.options import Options
from confdiff_jax.tables.table import Table

UNNAMED = "(blank)"
_MOST_QUESTIONS = 12


class Questions(NamedTuple):
    """The column's name, the questions in it, and each answer's position among them, or -1."""

    column: str
    names: tuple[str, ...]
    number: np.ndarray

    def how_to_choose(self) -> str:
        return how_to_choose(self.column, self.names)


def how_to_choose(column: str, names: Sequence[str]) -> str:
    """Returns the rest of a sentence about a file that mixes these questions."""
    return (
        f"mixes answers to several questions: {listed(names)}. Which one is meant? Choose it, as "
        f"in --where {shlex.quote(f'{column}={names[0]}')}, or pass --context "
        f"{shlex.quote(column)} to learn them all."
    )


def is_named(name: str) -> bool:
    """Returns whether a column of this name may hold the question."""
    return key(name) == roles.ASKED or bool(roles.QUESTION.fullmatch(key(name)))


def pop_column(table: Table, options: Options) -> tuple[Table, Column | None]:
    """Returns the table, and its column of questions unless a flag says what that column is.

    The column leaves the table if it has one value, or if `--where` chose among its values.
    """
    chosen = roles.keys(condition.partition("=")[0] for condition in options.where)
    settled = roles.asked_for(options) | roles.keys(options.ignore)
    names = [name for name in table if is_named(name) and key(name) not in settled]
    varied = [name for name in names if len(cells.text(table[name]).drop_null().unique()) > 1]
    # Beside a column of criteria, `question` is what the items respond to.
    name = min(varied or names, key=lambda name: key(name) == roles.ASKED, default=None)
    rest = table.without(n for n in names if n not in varied or key(n) in chosen)
    return rest, table[name] if name else None


def joined(parts: Sequence[Column | None]) -> Column | None:
    """Returns several files' columns as one, if each has one."""
    columns = [column for column in parts if column is not None]
    if len(columns) < len(parts):
        return None
    return columns[0].with_values(pa.concat_arrays([cells.text(column) for column in columns]))


def of_answers(column: Column | None, rows: np.ndarray) -> Questions:
    """Returns the questions, for answers about the items at these `rows`.

    A column named `question` often holds the prompt that both items respond to. Its values count
    as questions to the judges only if they are few, and the same items were judged under them.
    """
    unknown = Questions(roles.ASKED, (), np.full(len(rows), -1, np.int32))
    if column is None or column.values.null_count == len(column):
        return unknown
    number, names = pd.factorize(cells.text(column).fill_null(UNNAMED).to_pandas())
    if len(names) == 2 and UNNAMED in names:  # A sheet may give its question in one row only.
        return Questions(column.name, tuple(names.drop(UNNAMED)), 0 * unknown.number)
    if len(names) > 1 and key(column.name) == roles.ASKED:
        judged_under = np.unique(rows.astype(np.int64) << 32 | number[:, None]) >> 32
        shared = np.mean(np.unique(judged_under, return_counts=True)[1] > 1)
        if len(names) > _MOST_QUESTIONS or shared < 1 / 2:
            return unknown
    return Questions(column.name, tuple(names), number.astype(np.int32))
