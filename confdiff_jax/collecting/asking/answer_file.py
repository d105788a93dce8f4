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

from confdiff_jax._support import files, replacing
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis import tables
from confdiff_jax.analysis.tables import cells, numbers
from confdiff_jax.analysis.tables.writing import check_destination
from confdiff_jax.collecting.asking.replies import UNSEEN

Row = dict[str, Any]

COLUMNS = (
    *("item_a", "item_b", "log_odds", "problem", "reply", "model", "question", "basis"),
    *("asked_at", "content_a", "content_b", "prompt", "columns", "format"),
)
"""`log_odds` are of a yes, or with `item_b` of that item. `columns` are those that were shown."""

ABOUT = ["item_a", "item_b", "content_a", "content_b"]
"""What a row is about. An item that has changed has a row for each of its contents."""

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
    table = tables.read_table(path, stays_text=lambda name: name != "log_odds")
    columns = {name: cells.as_text(cells.arrow(table[name])).to_pylist() for name in COLUMNS}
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
    check_destination(path)
    _check_replaceable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    journal = path.with_name(f"{path.name}.journal")
    lock = path.with_name(f".{path.name}.lock")
    with files.locked(lock, if_taken=f"Another confdiff ask is writing {path}."):
        rows = _rows_so_far(path, journal)
        try:
            with journal.open("a", encoding="utf-8") as file:
                yield AnswerFile(rows, file)
        finally:
            if any(_read_journal(journal)):
                _check_replaceable(path)  # A person may have edited it in the meantime.
                tables.write_table(pd.DataFrame(_rows_so_far(path, journal), columns=COLUMNS), path)
            journal.unlink(missing_ok=True)


def _rows_so_far(path: Path, journal: Path) -> list[Row]:
    """Returns every row, but for copies, and for requests that failed and were sent again."""
    rows = [*(read(path) if path.exists() and path.stat().st_size else ()), *_read_journal(journal)]
    latest = {tuple(row[name] for name in ABOUT): row for row in rows}
    answers = [row for row in rows if row["problem"] not in UNSEEN]
    failures = [row for row in latest.values() if row["problem"] in UNSEEN]
    # A kill just after a merge leaves the same rows in the file and in the journal.
    same = (*ABOUT, "model", "question", "asked_at")
    return list({tuple(row[name] for name in same): row for row in answers + failures}.values())


def _check_replaceable(path: Path) -> None:
    """Refuses a file that holds anything but our rows, since writing it anew would lose that."""
    try:
        replacing.check_table(path, ",".join(COLUMNS))
    except InputError:
        if not holds_answers(path):
            raise
        # Its advice, to delete the file or to write elsewhere, would cost money.
        raise InputError(
            f"{path} is no longer just as confdiff ask wrote it, and any added column, sheet, note "
            "or highlight would be lost. Keep a copy, take those out of this file, and run the "
            "same command. It will carry on with every answer so far."
        ) from None


def _read_journal(journal: Path) -> Iterator[Row]:
    for line in journal.read_text(encoding="utf-8").splitlines() if journal.exists() else ():
        with contextlib.suppress(ValueError):  # A kill may have cut a line short.
            yield json.loads(line)
