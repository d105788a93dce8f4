"""What is known of other tools' exports. A new tool is a new entry in `TOOLS`.

A pattern must match a whole column name or cell, in any case, and with `_` for spaces.
"""

import re
from typing import NamedTuple

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells
from confdiff_jax.analysis.tables.columns import key, quote
from confdiff_jax.analysis.tables.table import Table


class Tool(NamedTuple):
    """One kind of export.

    Attributes:
        marks: it is recognised by having a column for each of these patterns.
        judge, answers: the columns of the judge, and those in which the tool puts answers.
        judge_is_a_response: `judge` names one sitting, so any column of people outranks it.
        not_answers: pairs of patterns, for a column and for its cells in rows that do not count.
        lists: the columns whose cells list the answers of several judges.
        has_other_rows: rows that show no pair, such as instructions, are among the answers.
    """

    name: str = ""
    marks: tuple[str, ...] = ()
    judge: str = ""
    answers: str = ""
    judge_is_a_response: bool = False
    not_answers: tuple[tuple[str, str], ...] = ()
    lists: str = ""
    has_other_rows: bool = False


TOOLS = (
    Tool(
        "Mechanical Turk",
        marks=("hitid|assignmentid|assignmentstatus", "workerid"),
        judge="workerid",
        answers=r"answer\..+",
        not_answers=(("assignmentstatus", "rejected"), ("reject", "(?!false$|no$|0$).+")),
    ),
    Tool(
        "Qualtrics",
        marks=("responseid", "recordeddate|startdate|distributionchannel"),
        judge="responseid",
        answers=r"(\d+_)?q\d[\d_.]*",
        judge_is_a_response=True,
        not_answers=(
            ("status", "survey_(preview|test)|.*spam.*|1|2|8|9|12|17"),  # In words, or as codes.
            ("distributionchannel", "preview|test"),
        ),
    ),
    Tool(
        "Label Studio",
        marks=("annotations", r"data\..+"),
        judge=r"completed_by(\.email)?",
        answers=r"result\..+",
        not_answers=(("was_cancelled", "true"),),
        lists="annotations",
    ),
    Tool(
        "Argilla",
        marks=(r".+\.responses", r".+\.responses\.users"),
        judge="judge",
        answers=r".+\.responses",
        not_answers=((r".+\.responses\.status", "draft|discarded"),),
        lists=r".+\.responses(\.users|\.status)?",
    ),
    Tool(
        "jsPsych",
        marks=("trial_type", "trial_index"),
        judge="(subject|participant|run)(_id)?",
        answers="response",
        has_other_rows=True,
    ),
    Tool("Potato", marks=("user_id", r".+\.selection"), judge="user_id", answers=r".+\.selection"),
)


def tool_of(table: Table) -> Tool:
    """Returns the tool that wrote a table, or a blank entry."""
    return next((tool for tool in TOOLS if all(named(table, mark) for mark in tool.marks)), Tool())


def named(table: Table, pattern: str) -> list[str]:
    """Returns the columns that match a pattern."""
    return [name for name in table if matches(pattern, name)]


def matches(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(pattern, key(text), re.IGNORECASE))


def only_answers(table: Table, tool: Tool, spared: set[str], notices: list[str]) -> Table:
    """Leaves out rejected work, previews and their like, unless `spared` has that column's key."""
    for columns, pattern in tool.not_answers:
        for name in (name for name in named(table, columns) if key(name) not in spared):
            texts = cells.text(table[name])
            values = [v for v in texts.drop_null().unique().to_pylist() if matches(pattern, v)]
            if (is_out := cells.lookup(texts, values) >= 0).any():
                said = f"rows whose {quote(name)} is {quote(values[0])}"
                if is_out.all():
                    raise InputError(f"{table.source} has only {said}, which do not count.")
                notices.append(
                    f"{table.source}: left out {said}: {np.sum(is_out):,} of {len(table):,}."
                )
                table = table.take(~is_out)
    return table
