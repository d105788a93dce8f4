"""Reading files of answers, in any supported layout, into `Items` and `Judgments`."""

import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import (
    answer_columns,
    answers,
    best_worst,
    cells,
    layouts,
    limits,
    numbers,
    questions,
    ratings,
    responses,
    roles,
    tools,
)
from confdiff_jax.analysis.tables.columns import Column, key, listed, quote, refuse
from confdiff_jax.analysis.tables.distinct import distinct_rows, is_constant_within
from confdiff_jax.analysis.tables.items import Items
from confdiff_jax.analysis.tables.options import DEFAULTS, Options
from confdiff_jax.analysis.tables.reading import read_top
from confdiff_jax.analysis.tables.responses import Responses
from confdiff_jax.analysis.tables.sides import Sides
from confdiff_jax.analysis.tables.table import Table
from confdiff_jax.judgments import AnswerKind, Judgments

Layout = Literal["differences", "winners", "ratings", "labels"]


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
    parts = _read_each(paths, items, options, notices, features_required=features_required)
    file_names = tuple(part.source for part in parts)
    source_file = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    read = responses.joined(parts, options)
    del parts  # so that each column is held only once
    known = dict.fromkeys([*read.names, *((*items.features, *items.ignored) if items else ())])
    roles.check_named("--ignore", options.ignore, known)
    roles.check_named("--context", options.context or (), known)

    if items is not None:
        items, rows = layouts.by_id(read, items)
    else:
        if read.are_ratings:
            _take_features_of_ratings(read, options)
        items, rows = layouts.inline(read, options)
        _check_spelling(items, notices)
    if not items.features.columns and (features_required or items.ids is None):
        where = "beside the ratings" if read.are_ratings else "in the pairs as age_a, age_b"
        advice = f"has no features. Pass --items with a table of them, or give them {where}."
        # The notices name any columns that were left out, and say how to keep them.
        raise InputError("\n".join([f"{items.features.source} {advice}", *notices]))
    asked = questions.of_answers(read.question, rows)
    if len(asked.names) > 1:
        if not options.each_question:
            raise asked.error(read.source)
        read.other_columns.pop(asked.column, None)
    items, rows = layouts.in_context(items, rows, _context(read, items.features, options, notices))
    judgments = _judgments(read, rows, asked, source_file, file_names, options, notices)
    self_pairs = np.flatnonzero(
        (judgments.rows[:, 0] == judgments.rows[:, 1]) & (judgments.answer != 0)
    )
    if items.ids is not None and len(self_pairs):
        first = self_pairs[0]
        notices.append(
            f"{file_names[judgments.source_file[first]]}, row {judgments.source_row[first]}: "
            "an item is paired with itself, yet the difference is not 0. Check the ids."
        )
    return PairsFile(items, judgments, tuple(notices))


def _read_each(
    paths: Sequence[Path],
    items: Items | None,
    options: Options,
    notices: list[str],
    *,
    features_required: bool,
) -> list[Responses]:
    """Returns the responses of each file that has any answers.

    Of several files, one with no column of judges is taken as one judge, named after the file.
    """
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A file is given twice, so its answers would count twice.")
    parts: list[Responses] = []
    named_after_files = []
    stems_differ = len({path.stem for path in paths}) == len(paths)
    for path in paths:
        part = responses.read(path, items, options, notices, features_required=features_required)
        if part is None:
            continue
        if len(paths) > 1 and part.judge.null_count == len(part):
            named_after_files.append(cells.whole_text(path.stem if stems_differ else str(path)))
            part.judge = pa.repeat(pa.scalar(named_after_files[-1], cells.TEXT), len(part))
        is_new_layout = all(part.picks_reason != other.picks_reason for other in parts)
        if is_new_layout and (example := responses.example(part)):
            flag = "drop" if options.reverse else "pass"
            notices.append(f"{example} If it is the other way round, {flag} --reverse.")
        if items is not None:
            known = roles.keys([*items.features, *items.ignored])
            if extra := [stem for stem in part.side_features if key(stem) not in known]:
                notices.append(f"{path}: features come from the items, so not {listed(extra)}.")
            part.side_features = {}
        parts.append(part)
    if not parts:
        raise InputError(notices[-1])
    if named_after_files:
        notices.append(f"With no column of judges, each file is one: {listed(named_after_files)}.")
    return parts


def _take_features_of_ratings(read: Responses, options: Options) -> None:
    """Moves the columns that describe the rated item into `read.side_features`.

    Where items are rated more than once, those are the columns that are constant for each item.
    """
    item, first = distinct_rows(read.ids, len(read))
    items_recur = bool(read.ids) and len(first) < len(read)
    for name, column in list(read.other_columns.items()):
        describes = (
            is_constant_within(item, column) if items_recur else not roles.is_bookkeeping(name)
        )
        if describes or key(name) in roles.keys(options.features):
            read.side_features[name] = [read.other_columns.pop(name)]


def _context(
    read: Responses, features: Table, options: Options, notices: list[str]
) -> list[Column]:
    """Returns the columns of neither side that are context, by a flag or by their usual names."""
    asked = roles.keys(options.context or ()) | roles.keys(options.features) - roles.keys(features)
    by_name = options.context is None and not read.are_ratings and features.columns
    shared = [
        name
        for name, column in read.other_columns.items()
        if key(name) in asked
        or (by_name and roles.is_context(name) and column.values.null_count < len(column))
    ]
    if unused := [name for name in read.other_columns if name not in shared]:
        notices.append(
            f"{read.source}: did not use {listed(unused)}. "
            "To make such a column a feature of both sides, pass --context."
        )
    if shared:
        notices.append(
            f"{read.source}: {listed(shared)} is context, a feature of both sides, and is needed "
            "to predict. To leave it out, pass --ignore; to keep one of its values, "
            f"--where {shlex.quote(shared[0])}=VALUE."
        )
    return [read.other_columns[name] for name in shared]


def _judgments(
    read: Responses,
    rows: np.ndarray,
    asked: questions.Questions,
    source_file: np.ndarray,
    file_names: tuple[str, ...],
    options: Options,
    notices: list[str],
) -> Judgments:
    """Returns the responses as `Judgments`. Ratings become differences within each judge."""
    judge, judge_names = cells.numbered(read.judge)
    kind: AnswerKind | None = "picks" if read.picks_reason else None
    reason = read.picks_reason or ""
    if read.count.max() > 1:
        limits.COUNTED.check(read.count.sum(), read.source)
    source, given = _each_time_given(read, source_file)
    rows, answer, weight = rows[source], read.answer[source], read.weight[source]
    if read.are_ratings:
        group = judge * (len(asked.names) + 1) + asked.number
        given, shares = ratings.pairing(group[source], rows[:, 0])
        if not len(given):
            raise InputError(f"{read.source}: no judge rated two items, so none can be compared.")
        answer = np.diff(answer[given])[:, 0] / ratings.span(answer, read.source, options, notices)
        rows, weight = rows[given, 0], shares * weight[given].mean(axis=1)
        source, kind, reason = source[given[:, 1]], "amounts", "they are differences of ratings"
    if options.answers:
        kind, reason = options.answers, "--answers says so"
    return Judgments.of(
        np.ascontiguousarray(rows),
        answer,
        kind=kind,
        kind_reason=reason,
        weight=weight,
        judge=judge[source],
        judge_names=judge_names,
        at_random=read.at_random[source],
        given=given,
        source_row=read.source_row[source],
        source_file=source_file[source],
        file_names=file_names,
        are_from_ratings=read.are_ratings,
        are_from_sets=read.are_sets,
        winner_is_second=read.picks_reason == answers.ONLY_CHOSEN,
        question=asked.number[source],
        question_names=asked.names,
        question_column=asked.column,
    )


def _each_time_given(read: Responses, file: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns each response's position as many times as its count, and for sets their numbers.

    The order is that of a file with its rows repeated, where a set's pairs stay together.
    """
    source = np.repeat(np.arange(len(read)), read.count)
    if not read.are_sets:
        return source, None
    repeat = np.arange(len(source)) - np.searchsorted(source, source)
    number = distinct_rows([file[source], read.source_row[source], repeat], len(source))[0]
    order = np.argsort(number, kind="stable")
    return source[order], np.c_[number, number][order]


def _check_spelling(items: Items, notices: list[str]) -> None:
    """Refuses ids that differ only in case, spacing or a final full stop, unless features do."""
    if items.ids is None:
        return
    spaced = pc.replace_substring_regex(pc.utf8_lower(items.ids.values), r"[\s\p{Z}]+", " ")
    loose = items.ids.with_values(pc.utf8_rtrim(spaced, " ."))
    if not (count := len(items.ids.values.unique()) - len(loose.values.unique())):
        return
    alike, first = distinct_rows([loose, *(items.features[n] for n in items.features)], len(loose))
    is_respelt = first[alike] != np.arange(len(alike))
    other = quote(items.ids.values[first[alike[is_respelt.argmax()]]].as_py())
    advice = "If they are one item, spell them alike. If not, list every id in a table for --items."
    refuse(items.ids, is_respelt, f"{{}} is nearly the id {other}. {advice}")
    notices.append(f"Ids that nearly match another, but have other texts or features: {count:,}.")


def holds_pairs(path: Path, options: Options = DEFAULTS) -> bool:
    """Returns whether a file holds pairs or ratings, as opposed to labelled items."""
    top = read_top(path, options)
    if (layout := layout_of(top, options)) is None:
        raise top.missing("label", "Name the labels with --col-label, or for pairs use --col-diff.")
    return layout != "labels"


def layout_of(top: Table, options: Options) -> Layout | None:
    """Returns the layout of a file from its first rows, or None if it has no answers or labels."""
    if options.shown or tools.tool_of(top).lists or best_worst.holds_sets(top, options):
        return "winners"
    flags = [options.col_diff, options.col_a, options.col_chosen, options.col_rating]
    is_flagged = any(top.match(name) for name in flags if name)
    if not is_flagged:
        if options.col_label and top.match(options.col_label):
            return "labels"
        options = dataclasses.replace(DEFAULTS, col_id=options.col_id, scale=options.scale)
    found = next(iter(answer_columns.readings(top, options, tools.tool_of(top))), None)
    sides = found.sides if found else Sides.find(top, options)
    if not is_flagged and (label := top.find(None, "", *roles.LABEL)):
        # Labelled items can have features such as vitamin_a and vitamin_b, or a rating.
        is_plain = found and (found.form == "order" or key(found.names[0]) in roles.DIFF)
        is_plain = is_plain or (found and found.is_tools_own)
        names_winners = sides and sides.ids and not cells.holds_booleans(top[label])
        if not (sides and is_plain) and not names_winners:
            return "labels"
    if found is None or (sides is None and found.form != "ratings" and not is_flagged):
        return "differences" if is_flagged else None
    if found.form != "column":
        return "ratings" if found.form == "ratings" else "winners"
    column = answers.unwrapped(top[found.names[0]])
    is_amount = numbers.if_numeric(column) is not None and key(column.name) not in roles.WINNER
    return "differences" if is_amount or "," in str(options.scale) else "winners"
