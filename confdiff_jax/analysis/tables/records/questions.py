"""Finding which question each answer is to, in a file that may mix several."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, roles
from confdiff_jax.analysis.tables.columns import key, named, quote
from confdiff_jax.analysis.tables.distinct import distinct_rows
from confdiff_jax.analysis.tables.layouts.ambiguity import Flags, asking
from confdiff_jax.analysis.tables.options import Options

UNNAMED = "(blank)"
MOST_QUESTIONS = 12
_MOST_ANSWERS, _SHUFFLES = 50_000, 200
_FIRST_ROWS = 1_000


class Questions(NamedTuple):
    """A column's name, the questions in it, and each answer's position among them, or -1."""

    column: str
    names: tuple[str, ...]
    number: np.ndarray

    @classmethod
    def of(cls, name: str, texts: pa.Array) -> "Questions":
        number, names = cells.numbered(texts.fill_null(UNNAMED))
        return cls(name, names, number)

    def error(self, problem: str, context: Sequence[str] | None) -> InputError:
        """Returns the error for a command that takes one question, with the flag for each.

        The column may instead join the `context`, unless that is None.
        """
        readings: dict[str, Flags] = {
            f"only {quote(name)}": {"where": f"{self.column}={'' if name == UNNAMED else name}"}
            for name in self.names
        }
        readings["they are one question"] = {"ignore": self.column}
        if context is not None:
            readings["they are what the items respond to"] = {"context": [*context, self.column]}
        return asking(problem, readings.items())


def column_of(frame: pd.DataFrame, options: Options) -> pd.Series | None:
    """Returns the column of questions, unless a flag says that it is something else."""
    settled = roles.asked_for(options) | roles.keys(options.ignore)
    names = [name for name in named(frame, roles.QUESTION) if key(name) not in settled]
    varied = [name for name in names if len(cells.distinct_texts(frame[name])) > 1]
    # Beside a column of criteria, `question` is what the items respond to.
    name = min(varied or names, key=lambda name: key(name) == roles.ASKED, default=None)
    if name is None or not len(written := cells.text(frame[name]).drop_null()):
        return None
    if len(written) == 1:  # A sheet may give its question in one row only.
        return cells.with_values(frame[name], pa.repeat(written[0], len(frame)))
    return frame[name]


def of_files(columns: Sequence[pd.Series | None], lengths: Sequence[int]) -> Questions:
    """Returns the questions of several files. One that names none shares the others' only one.

    A column named `question` with many values holds the prompts that the items respond to.
    """
    unknown = Questions(roles.ASKED, (), np.full(sum(lengths), -1, np.int32))
    if not (given := [column for column in columns if column is not None]):
        return unknown
    asked = pa.concat_arrays(list(map(cells.text, given))).unique()
    unstated = asked[0] if len(asked) == 1 else pa.scalar(None, cells.TEXT)
    texts = [
        pa.repeat(unstated, length) if column is None else cells.text(column)
        for column, length in zip(columns, lengths, strict=True)
    ]
    found = Questions.of(given[0].name, pa.concat_arrays(texts))
    are_prompts = key(found.column) == roles.ASKED and len(found.names) > MOST_QUESTIONS
    return unknown if are_prompts else found


def possible_in(column: pd.Series) -> Questions | None:
    """Returns an unused column's values, if they are few and it is not a prompt or a user."""
    if roles.is_context(column.name):
        return None
    # Numbering all of a column of times or keys is slow, and its first rows rule it out.
    for rows in (column.head(_FIRST_ROWS), column):
        if len((found := Questions.of(column.name, cells.text(rows))).names) > MOST_QUESTIONS:
            return None
    return found if len(found.names) > 1 else None


def disagree(group: np.ndarray, rows: np.ndarray, answer: np.ndarray) -> bool:
    """Returns whether some group of answers orders the items unlike the rest, beyond chance.

    An item's results agree with each other within the group, and within the rest. The two disagree
    if results across them agree less than a quarter as well, and no shuffle of the groups does so.
    `rows` has the one or two items of each answer, which favours the last of them.
    """
    rng = np.random.default_rng(0)
    some = rng.permutation(len(answer))[:_MOST_ANSWERS]
    group, rows, answer = group[some], rows[some], answer[some]
    if rows.shape[1] == 1:  # A question may have its own level of ratings.
        answer = answer - pd.Series(answer).groupby(group).transform("mean").to_numpy()
    else:  # Votes on one pair agree because of the opponent too, so they count once.
        cell, first = distinct_rows([group, *np.sort(rows).T], len(rows))
        answer = np.bincount(cell, answer * np.sign(rows[:, 1] - rows[:, 0])) / np.bincount(cell)
        group, rows = group[first], np.sort(rows[first])
    item = pd.factorize(rows.T.ravel())[0]
    results = np.outer([-1, 1][-rows.shape[1] :], answer).ravel()
    shape = (group.max() + 1, item.max() + 1)

    def agreements(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the mean product of two results of an item: within each part, and across."""
        cell = np.tile(group, rows.shape[1]) * shape[1] + item
        own = np.array(
            [np.bincount(cell, results**p, np.prod(shape)).reshape(shape) for p in range(3)]
        )
        rest = own.sum(axis=1, keepdims=True) - own
        within = [(s**2 - q).sum(1) / np.maximum((n**2 - n).sum(1), 1) for n, s, q in (own, rest)]
        across = (own[1] * rest[1]).sum(1) / np.maximum((own[0] * rest[0]).sum(1), 1e-9)
        return np.minimum(*within), np.where((own[0] * rest[0]).any(axis=1), across, np.inf)

    within, across = agreements(group)
    if not (gap := np.max(within - across, where=across < within / 4, initial=0)):
        return False
    shuffled = (np.subtract(*agreements(rng.permutation(group))).max() for _ in range(_SHUFFLES))
    return all(each <= gap for each in shuffled) and within.max() > 0
