"""Other tools' exports. A new tool is a new entry in `TOOLS`, and its names occur nowhere else.

A pattern must match a whole column name or cell, in lower case and with `_` for spaces.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pandas as pd

from confdiff_jax.analysis.tables.columns import named

Fields = dict[str, Any]


class Tool(NamedTuple):
    """One kind of export.

    Attributes:
        marks: it is recognised by having a column for each of these patterns.
        sides: the columns of a and of b. With `winner_is_second`, their order is the answer.
        answers: the columns in which it puts answers.
        answer_text: or else, what the cells of those columns contain.
        scale: what its numbers mean, as for `--scale`. `choice_codes` is the same for `--shown`.
        judge: the column of judges.
        not_answers: patterns for a column, and for its cells in the rows that do not count.
        not_used: its own columns about an answer, such as when it was given.
        lists: the columns that list several judges' answers.
        unnest: given each of those columns' lists in a row, yields each judge's fields.
        prefix: what starts the names of the task's own columns, beside such lists.
        has_other_rows: rows that show no pair, such as instructions, are among the answers.
        more_headers: a cell of each further row of headings that it writes.
    """

    name: str = ""
    marks: tuple[str, ...] = ()
    sides: tuple[str, ...] = ()
    winner_is_second: bool = False
    answers: str = ""
    answer_text: str = ""
    scale: str | None = None
    choice_codes: str | None = None
    judge: str = ""
    not_answers: tuple[tuple[str, str], ...] = ()
    not_used: str = ""
    lists: str = ""
    unnest: Callable[[dict[str, list[Any]]], Iterable[Fields]] | None = None
    prefix: str = ""
    has_other_rows: bool = False
    more_headers: str = ""


def _label_studio_fields(row: dict[str, list[Any]]) -> Iterable[Fields]:
    for annotation in next(iter(row.values())):
        results = annotation.get("result") or ()
        own = {name: annotation.get(name) for name in ("completed_by", "was_cancelled")}
        yield own | {f"result.{r.get('from_name')}": json.dumps(r.get("value")) for r in results}


def _argilla_flat_fields(row: dict[str, list[Any]]) -> Iterable[Fields]:
    by_user: dict[str, Fields] = {}
    for name, values in row.items():
        users = row.get(f"{name.removesuffix('.status')}.users", ())
        for user, value in zip(users, values, strict=False):
            by_user.setdefault(user, {"judge": user})[name] = value
    return by_user.values()


def _argilla_nested_fields(row: dict[str, list[Any]]) -> Iterable[Fields]:
    for name, responses in row.items():
        for each in responses:
            yield {"judge": each["user_id"], name: each["value"], "state": each.get("status")}


TOOLS = (
    Tool(
        "Mechanical Turk",
        marks=("hitid|assignmentid|assignmentstatus", "workerid"),
        answers=r"answer\..+",
        judge="workerid",
        not_answers=(("assignmentstatus", "rejected"), ("reject", "(?!false$|no$|0$).+")),
        not_used="(hit|assignment|requester|auto_?approv|approve|reject|lifetime|last7|last30).*",
    ),
    Tool(
        "Qualtrics",
        marks=("response_?id", "recordeddate|startdate|distributionchannel|progress"),
        answers=r"(\d+_)?q\d[\d_.]*",
        choice_codes="1,2",
        not_answers=(
            ("status", "survey_(preview|test)|.*spam.*|1|2|8|9|12|17"),  # In words, or as codes.
            ("distributionchannel", "preview|test"),
        ),
        not_used="progress|finished|recipient.+|locationl.+itude|distributionchannel|userlanguage",
        more_headers=r"""\{_?["']importid.*|response_?id""",
    ),
    Tool(
        "Label Studio",
        marks=("annotations", r"data\..+"),
        answers=r"result\..+",
        judge=r"completed_by(\.email)?",
        not_answers=(("was_cancelled", "true"),),
        lists="annotations",
        unnest=_label_studio_fields,
        prefix="data.",
    ),
    Tool("Label Studio, flat", answer_text='{"selected"', judge="annotator"),
    Tool(
        "Argilla, flat",
        marks=(r".+\.responses", r".+\.responses\.users"),
        answers=r".+\.responses",
        not_answers=((r".+\.responses\.status", "draft|discarded"),),
        lists=r".+\.responses(\.users|\.status)?",
        unnest=_argilla_flat_fields,
    ),
    Tool(
        "Argilla",
        marks=(r"fields\..+", r"responses\..+"),
        answers=r"responses\..+",
        not_answers=(("state", "draft|discarded"),),
        lists=r"responses\..+",
        unnest=_argilla_nested_fields,
        prefix="fields.",
    ),
    Tool(
        "jsPsych",
        marks=("trial_type", "trial_index"),
        answers="response",
        scale="0,1",
        judge="(subject|participant|run)(_id)?",
        not_used="rt|stimulus|trial_type|trial_index|time_elapsed|internal_node_id|plugin_version",
        has_other_rows=True,
    ),
    Tool(
        "Potato",
        marks=("user_id", r".+\.(selection|scale_value)"),
        answers=r".+\.(selection|scale_value)",
        scale="3",
        judge="user_id",
    ),
    Tool(
        "No More Marking",
        marks=("chosen", "not_?chosen"),
        sides=("not_?chosen", "chosen"),
        winner_is_second=True,
    ),
    Tool(
        "HelpSteer",
        marks=("response_?1", "response_?2", "preference_strength|overall_preference"),
        answers="preference_strength|overall_preference",
        scale="3",
    ),
    Tool(
        "Tournesol",
        marks=("video_a", "video_b", "score", "score_max"),
        answers="score",
        scale="score_max",
        judge="public_username",
    ),
    Tool(
        "Pick-a-Pic",
        marks=("image_0_uid", "image_1_uid", "label_0", "label_1"),
        sides=("image_0_uid", "image_1_uid"),
        answers="label_[01]",
        judge="user_id",
    ),
)
# These name a person in any export, since a link or a survey adds them.
PARTICIPANTS = "prolific_pid|public_username|response_?id"


def tool_of(frame: pd.DataFrame) -> Tool:
    """Returns the tool that wrote a table, or a blank entry."""
    for tool in TOOLS:
        has_marks = all(named(frame, mark) for mark in tool.marks)
        if has_marks and (not tool.answer_text or answer_columns(frame, tool)):
            return tool
    return Tool()


def answer_columns(frame: pd.DataFrame, tool: Tool) -> list[str]:
    """Returns the columns in which the tool put answers."""
    if not tool.answer_text:
        return named(frame, tool.answers)
    top = frame.head(100).select_dtypes(exclude="number")
    return [name for name in top if any(tool.answer_text in str(cell) for cell in top[name])]
