"""The file of a model's answers: a table with a row for each request, in any format of ours.

Replies go to a journal beside it as they come, and the two are merged when a run ends. So a kill
loses only the requests that were on their way.
"""

import contextlib
import datetime
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from confdiff_jax import files, tables
from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, numbers
from confdiff_jax.tables.writing import check_destination

Row = dict[str, Any]

COLUMNS = (
    *("item_a", "item_b", "log_odds", "problem", "reply", "model", "question", "basis"),
    *("asked_at", "content_a", "content_b", "prompt", "columns", "format"),
)
"""`log_odds` are of a yes, or with `item_b` of that item. `columns` are those that were shown."""

_VERSION = 1
_FORMAT, _ANY_VERSION = f"model-labelled answers {_VERSION}", r"model-labelled answers (\d+)"
_LONGEST_REPLY = 200


def holds_answers(path: Path) -> bool:
    """Returns whether `confdiff ask` wrote a file."""
    with contextlib.suppress(InputError):
        return path.is_file() and set(COLUMNS) <= set(tables.read_top(path).columns)
    return False


def read(path: Path) -> list[Row]:
    """Returns the rows. Blanks are None."""
    table = tables.read_table(path, text=set(COLUMNS) - {"log_odds"})
    columns = {name: cells.as_text(table[name].values).to_pylist() for name in COLUMNS}
    for written in set(columns["format"]):
        if not (found := re.fullmatch(_ANY_VERSION, written or "")):
            raise InputError(f"{path} has a row that confdiff ask did not write.")
        if int(found[1]) > _VERSION:
            raise files.NewerFormatError(f"{path} is from a later release. Upgrade confdiff-jax.")
    columns["log_odds"] = [v if v == v else None for v in numbers.parse(table["log_odds"]).tolist()]
    return [dict(zip(COLUMNS, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class AnswerFile:
    """The rows so far, to which `add` appends durably."""

    def __init__(self, rows: list[Row], journal: TextIO) -> None:
        self.rows, self._journal = rows, journal

    def add(self, **row: Any) -> None:
        now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        row |= {
            "reply": "".join(c if c.isprintable() else " " for c in row["reply"][:_LONGEST_REPLY]),
            "asked_at": now,
            "format": _FORMAT,
        }
        print(f"\n{json.dumps(row)}", end="", file=self._journal, flush=True)
        self.rows.append(row)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[AnswerFile]:
    """Yields what is there so far. However the block ends, the file then has every row."""
    files.check_writable(path.parent)
    check_destination(path)
    if (is_there := path.exists() and path.stat().st_size > 0) and not holds_answers(path):
        raise InputError(f"{path} exists, and confdiff ask did not write it. Choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    journal = path.with_name(f"{path.name}.journal")
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(files.locked(path.with_name(f".{path.name}.lock")))
        except TimeoutError:
            raise InputError(f"Another confdiff ask is writing {path}.") from None
        rows = read(path) if is_there else []
        written = len(rows)
        rows += _read_journal(journal)
        try:
            with journal.open("a", encoding="utf-8") as file:
                yield AnswerFile(rows, file)
        finally:
            if len(rows) > written:
                # An item that has changed is asked about again, and keeps only its newest answer.
                table = pd.DataFrame(rows, columns=COLUMNS)
                tables.write_table(table.drop_duplicates(["item_a", "item_b"], keep="last"), path)
            journal.unlink(missing_ok=True)


def _read_journal(journal: Path) -> Iterator[Row]:
    for line in journal.read_text(encoding="utf-8").splitlines() if journal.exists() else ():
        with contextlib.suppress(ValueError):  # A kill may have cut a line short.
            yield json.loads(line)
