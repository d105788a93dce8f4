"""Joining files of answers, in any layout, into `Items` and `Judgments`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, files, frames, limits, roles
from confdiff_jax.analysis.tables.columns import listed, quote
from confdiff_jax.analysis.tables.distinct import distinct_rows
from confdiff_jax.analysis.tables.layouts import finding
from confdiff_jax.analysis.tables.options import DEFAULTS, Options
from confdiff_jax.analysis.tables.records import compared, questions, ratings, responses
from confdiff_jax.analysis.tables.records.items import Items
from confdiff_jax.analysis.tables.records.questions import Questions
from confdiff_jax.analysis.tables.records.responses import Responses
from confdiff_jax.judgments import AnswerKind, Judgments


class PairsFile(NamedTuple):
    """What `read_pairs` returns. `judgments.rows` are positions in `items`."""

    items: Items
    judgments: Judgments
    notices: tuple[str, ...]


def read_pairs(
    paths: Path | Sequence[Path],
    items: Items | None = None,
    options: Options = DEFAULTS,
    *,
    features_required: bool = True,
) -> PairsFile:
    """Reads judged pairs or ratings, which hold ids from `items` or else their own features.

    Without `features_required`, ids alone will do, and the items' table then has no columns.
    """
    notices = list(items.notices if items else ())
    paths = [paths] if isinstance(paths, Path) else paths
    parts = _read_each(paths, items, options, notices, features_required)
    source = parts[0].source + (f" and {len(parts) - 1} more" if len(parts) > 1 else "")
    known = [name for part in parts for name in part.names]
    known += [*items.features, *items.ignored] if items else []
    roles.check_named("--ignore", options.ignore, dict.fromkeys(known))
    roles.check_named("--context", options.context or (), dict.fromkeys(known))

    answers = pd.concat([part.answers for part in parts]) if len(parts) > 1 else parts[0].answers
    common = (name for name in parts[0].others if all(frames.match(p.others, name) for p in parts))
    others = {
        name: frames.stack(name, [p.others[frames.match(p.others, name)] for p in parts])
        for name in common
    }
    if items is None:
        items, rows = compared.inline(parts, others, source, options, notices)
    else:
        rows = np.concatenate([compared.by_id(part, items, notices) for part in parts])
    if items.features.columns.empty and (features_required or items.ids is None):
        where = "beside the ratings" if rows.shape[1] == 1 else "in the pairs as age_a, age_b"
        advice = f"has no features. Pass --items with a table of them, or give them {where}."
        # The notices name any columns that were left out, and say how to keep them.
        raise InputError("\n".join([f"{items.source} {advice}", *notices]))

    asked = questions.of_files([p.question for p in parts], [len(p.answers) for p in parts])
    if len(asked.names) > 1:
        if not options.each_question:
            problem = f"{source} has answers to several questions."
            raise asked.error(
                problem, context=() if features_required and options.context is None else None
            )
        others.pop(asked.column, None)
    shared = compared.pop_context(others, items, rows, source, options, notices)
    for name, column in others.items():
        groups = questions.possible_in(column)
        if groups and questions.disagree(groups.number, rows, answers.answer.to_numpy()):
            problem = f"{source}: the answers disagree by {quote(name)}, as if to other questions."
            problem += " For a board for each, pass it as --split." * options.each_question
            raise groups.error(
                problem, list(shared) if features_required and options.context != () else None
            )
    items, rows = compared.in_context(items, rows, shared)
    judgments = _judgments(parts, answers, rows, asked, options, notices)
    is_slip = (judgments.rows[:, 0] == judgments.rows[:, 1]) & (judgments.answer != 0)
    if items.ids is not None and is_slip.any():
        file, row = (at[is_slip.argmax()] for at in (judgments.source_file, judgments.source_row))
        notices.append(
            f"{parts[file].source}, row {row}: an item is paired with itself, yet the difference "
            "is not 0. Check the ids."
        )
    return PairsFile(items, judgments, tuple(notices))


def _read_each(
    paths: Sequence[Path],
    items: Items | None,
    options: Options,
    notices: list[str],
    features_required: bool,
) -> list[Responses]:
    """Returns the responses of each file that has any, and refuses files that do not go together.

    Of several files, one with no column of judges is taken as one judge, named after the file.
    """
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A file is given twice, so its answers would count twice.")

    def required(part: Responses) -> set[str]:
        asked = roles.keys(part.others) & roles.asked_for(options)
        return roles.keys(() if items else part.features) | asked | ({"id"} if part.ids else set())

    parts: list[Responses] = []
    judges, stems_differ = [], len({path.stem for path in paths}) == len(paths)
    for path in paths:
        if (part := responses.read(path, items, options, notices, features_required)) is None:
            continue
        if len(paths) > 1 and part.judge.null_count == len(part.judge):
            judges.append(cells.whole_text(path.stem if stems_differ else str(path)))
            part = part._replace(
                judge=pa.repeat(pa.scalar(judges[-1], cells.TEXT), len(part.judge))
            )
        if part.example and all(part.picks_reason != other.picks_reason for other in parts):
            flag = "drop --reverse" if options.reverse else "pass --reverse"
            notices.append(f"{path}, {part.example}. If it is the other way round, {flag}.")
        parts.append(part)
        if (part.form == "ratings") != (parts[0].form == "ratings"):
            raise InputError(f"{parts[0].source} and {path} mix ratings with pairs.")
        if differing := required(parts[0]) ^ required(part):
            raise InputError(
                f"Only one of {parts[0].source} and {path} has {listed(sorted(differing))}. "
                "Give each file the same features, or leave those out with --ignore."
            )
    if not parts:
        raise InputError(notices[-1])
    if judges:
        notices.append(f"With no column of judges, each file is one: {listed(judges)}.")
    return parts


def _judgments(
    parts: list[Responses],
    answers: pd.DataFrame,
    rows: np.ndarray,
    asked: Questions,
    options: Options,
    notices: list[str],
) -> Judgments:
    """Returns the answers as `Judgments`. Ratings become differences within each judge."""
    first, forms = parts[0], {part.form for part in parts}
    judge, judge_names = cells.numbered(cells.join([part.judge for part in parts]))
    file = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.answers) for part in parts])
    answer, row, count, weight, at_random = (answers[name].to_numpy() for name in answers)
    reason = first.picks_reason if all(part.picks_reason for part in parts) else None
    kind: AnswerKind | None = "picks" if reason else None
    source: Any = slice(None)  # It spares a copy of each array.
    given = None
    if count.max() > 1:
        limits.COUNTED.check(count.sum(), first.source)
    if count.max() > 1 or forms & {"sets", "ratings"}:
        source = np.repeat(np.arange(len(answer)), count)
    if "sets" in forms:  # The order is that of a file with its rows repeated.
        repeat = np.arange(len(source)) - np.searchsorted(source, source)
        in_file = np.concatenate([part.set_number for part in parts])
        number = distinct_rows([file[source], in_file[source], repeat], len(source))[0]
        order = np.argsort(number, kind="stable")
        source, given = source[order], np.c_[number, number][order]
    rows, answer, weight = rows[source], answer[source], weight[source]
    if "ratings" in forms:
        group = judge.astype(np.int64) * (len(asked.names) + 1) + asked.number
        given, shares = ratings.pairing(group[source], rows[:, 0])
        if not len(given):
            raise InputError(f"{first.source}: no judge rated two items, so none can be compared.")
        answer = np.diff(answer[given])[:, 0] / ratings.span(answer, first.source, options, notices)
        rows, weight = rows[given, 0], shares * weight[given].mean(axis=1)
        source, kind, reason = source[given[:, 1]], "amounts", "they are differences of ratings"
    if options.answers:
        kind, reason = options.answers, "--answers says so"
    return Judgments.of(
        np.ascontiguousarray(rows),
        answer,
        kind=kind,
        kind_reason=reason or "",
        weight=weight,
        judge=judge[source],
        judge_names=judge_names,
        at_random=at_random[source],
        given=given,
        source_row=row[source],
        source_file=file[source],
        file_names=tuple(part.source for part in parts),
        are_from_ratings="ratings" in forms,
        are_from_sets="sets" in forms,
        winner_is_second=forms <= {"order", "sets"},
        question=asked.number[source],
        question_names=asked.names,
        question_column=asked.column,
    )


def holds_pairs(path: Path, options: Options = DEFAULTS) -> bool:
    """Returns whether a file holds pairs or ratings, as opposed to labelled items."""
    top = files.read_top(path, options)
    if (kind := finding.kind_of(top, options)[0]) is None:
        advice = "Name the labels with --col-label, or for pairs use --col-diff."
        raise frames.missing(top, "label", advice)
    return kind != "labels"
