"""Finding which question each answer is to, in a file that may mix several."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, roles
from confdiff_jax.analysis.tables.columns import Column, key
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.table import Table

UNNAMED = "(blank)"
_MOST_QUESTIONS = 12


class Questions(NamedTuple):
    """The column's name, the questions in it, and each answer's position among them, or -1."""

    column: str
    names: tuple[str, ...]
    number: np.ndarray

    def error(self, source: str) -> InputError:
        """Returns the error for a command that takes one question, with the flag for each."""
        conditions = (f"{self.column}={'' if n == UNNAMED else n}" for n in self.names)
        flags = "".join(f"\n  --where {shlex.quote(condition)}" for condition in conditions)
        column = shlex.quote(self.column)
        return InputError(
            f"{source} has answers to several questions. Choose one:{flags}\nIf they are one "
            f"question, pass --ignore {column}. If they are what the items respond to, fit with "
            f"--context {column}."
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
    if name is None or not len(written := cells.text(table[name]).drop_null()):
        return rest, None
    if len(written) == 1:  # A sheet may give its question in one row only.
        return rest, table[name].with_values(pa.repeat(written[0], len(table)))
    return rest, table[name]


def joined(parts: Sequence[Column | None], lengths: Sequence[int]) -> Column | None:
    """Returns several files' columns as one. A file without any shares the others' question."""
    columns = [column for column in parts if column is not None]
    if not columns:
        return None
    asked = pa.concat_arrays([cells.text(column) for column in columns]).unique()
    unstated = asked[0] if len(asked) == 1 else pa.scalar(None, cells.TEXT)
    texts = [
        pa.repeat(unstated, length) if column is None else cells.text(column)
        for column, length in zip(parts, lengths, strict=True)
    ]
    return columns[0].with_values(pa.concat_arrays(texts))


def of_answers(column: Column | None, rows: np.ndarray) -> Questions:
    """Returns the questions, for answers about the items at these `rows`. Case does not count.

    A column named `question` often holds the prompt that both items respond to. Its values count
    as questions to the judges only if they are few, and items do not keep to one of them.
    """
    unknown = Questions(roles.ASKED, (), np.full(len(rows), -1, np.int32))
    if column is None:
        return unknown
    number, names = cells.numbered(cells.text(column).fill_null(UNNAMED))
    if len(names) > 1 and key(column.name) == roles.ASKED:
        by_chance = _items_under_several(np.random.default_rng(0).permutation(number), rows)
        if len(names) > _MOST_QUESTIONS or _items_under_several(number, rows) <= by_chance / 2:
            return unknown
    return Questions(column.name, names, number.astype(np.int32))


def _items_under_several(question: np.ndarray, rows: np.ndarray) -> int:
    """Returns how many items were judged under more than one question."""
    item = np.unique(rows.astype(np.int64) << 32 | question[:, None]) >> 32
    return int(np.sum(np.bincount(item) > 1))
