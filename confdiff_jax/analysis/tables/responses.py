"""`Responses`: the answered rows of a file in a common form, so that files can be joined."""

import dataclasses
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import (
    answer_columns,
    answers,
    best_worst,
    cells,
    numbers,
    questions,
    ratings,
    reshapes,
    roles,
    scales,
    tools,
    weights,
)
from confdiff_jax.analysis.tables.columns import Column, key, listed, quote
from confdiff_jax.analysis.tables.items import Items, id_names
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.reading import read_table
from confdiff_jax.analysis.tables.sides import Sides, no_sides_error, side_id_names
from confdiff_jax.analysis.tables.table import Table, stack
from confdiff_jax.analysis.tables.tools import Tool


@dataclasses.dataclass(eq=False)
class Responses:
    """A row for each answer, which is about two items, or for a rating about one.

    Attributes:
        names: all of the file's columns, which flags may name.
        ids: a column for each side, or none.
        side_features: for each feature, a column for each side.
        other_columns: the columns that belong to neither side, and could be context.
        answer: from -1 to 1, or a rating's point on its scale.
        are_sets: the rows are the pairs that best-worst sets imply.
        picks_reason: the reason, if the layout says that the answers are picks.
        judge: the judge's name, or null.
        question: the column that may name each row's question.
        count: how many times the answer was given.
    """

    source: str
    names: list[str]
    ids: list[Column]
    side_features: dict[str, list[Column]]
    other_columns: dict[str, Column]
    answer: np.ndarray
    are_ratings: bool
    are_sets: bool
    picks_reason: str | None
    judge: pa.Array
    question: Column | None
    count: np.ndarray
    weight: np.ndarray
    at_random: np.ndarray
    source_row: np.ndarray

    def __len__(self) -> int:
        return len(self.answer)


def read(
    path: Path,
    items: Items | None,
    options: Options,
    notices: list[str],
    *,
    features_required: bool,
) -> Responses | None:
    """Returns one file's responses, or `None` if it has none. The last notice then says why."""
    text = [*side_id_names(options), *id_names(options), *roles.WINNER, *best_worst.ID_COLUMNS]
    table = read_table(path, options.preferring("pairs"), text=text).without_totals()
    notices += table.notices
    table, tool = one_answer_a_row(table, options, notices)
    all_names = table.columns
    if not len(table := _rows_where(table, options, notices)):
        return None
    if are_sets := best_worst.holds_sets(table, options):
        table = best_worst.as_pairs(table, notices)
    found = answer_columns.decide(table, options, tool)
    sides = found.sides if found else Sides.find(table, options)
    if found and found.form == "ratings":
        sides, picks_reason = None, None
        answer = ratings.points(table, answers.unwrapped(table[found.names[0]]), options)
    elif sides is None:
        raise no_sides_error(table)
    elif found is None:
        raise table.missing("diff", "Name the column of differences or winners with --col-diff.")
    else:
        if tool.has_other_rows:
            table = _rows_with_a_pair(table, sides, notices)
        if items:
            sides = sides.with_ids_from(table, items, notices)
        else:
            sides = sides.without_items(table, notices, features_required=features_required)
        answer, picks_reason = found._replace(sides=sides).values(table, options, notices)

    judged = ~np.isnan(answer)
    if not judged.any():
        blank = f"; {listed(found.names)} is blank" if found.names else ""
        notices.append(f"{path}: no pair is judged yet{blank}.")
        return None
    if not judged.all():
        what = "pairs" if sides else "items"
        notices.append(f"{path}: {np.sum(~judged):,} of {len(judged):,} {what} are not judged yet.")
        table, answer = table.take(judged), answer[judged]
    table = table.without(
        [*found.names, scales.parse(options.scale, table).column if found.names else None]
    )
    item_columns = items.features if items else sides.inline if sides else ()
    table, count = weights.pop_counts(
        table, options, notices, item_columns=item_columns, are_ratings=sides is None
    )
    if count is not None:
        table, answer, count = table.take(count > 0), answer[count > 0], count[count > 0]
    table, weight, weight_name = weights.pop_weights(
        table, options, has_features=not (sides or items)
    )
    table, at_random = _pop_at_random(table)
    ids, side_features, table = _pop_sides(table, sides, options, notices)
    table, judge = _pop_judges(table, tool, options, notices, are_ratings=sides is None)
    table, question = questions.pop_column(table, options)
    rest = roles.feature_columns(table, table.source, options, notices)
    if sides:
        sides.check_alone(
            table, (name for name in rest if key(name) not in roles.asked_for(options))
        )
    responses = Responses(
        source=table.source,
        names=[*all_names, *(sides.inline if sides else ())],
        ids=ids,
        side_features=side_features,
        other_columns={name: table[name] for name in rest},
        answer=0.0 - answer if options.reverse else answer,
        are_ratings=sides is None,
        are_sets=are_sets,
        picks_reason=picks_reason,
        judge=judge,
        question=question,
        count=np.ones(len(table), np.int32) if count is None else count,
        weight=weight,
        at_random=at_random,
        source_row=table.frame.index.to_numpy(),
    )
    if weight_name:
        may_be_counts = count is None and options.col_weight is None
        _settle_weights(responses, weight_name, notices, may_be_counts=may_be_counts)
    return responses


def _settle_weights(read: Responses, name: str, notices: list[str], *, may_be_counts: bool) -> None:
    """Takes the weights as counts if the table can only be a tally, and says what they are."""
    flag = shlex.quote(name)
    if may_be_counts and not (read.are_ratings or read.are_sets):
        sides = [read.ids] if read.ids else read.side_features.values()
        judge = cells.numbered(read.judge)[0]
        shared = (judge, read.question) if read.question else (judge,)
        if weights.is_tally(read.weight, read.answer, sides, shared):
            read.count = weights.as_counts(read.weight, read.source, name)
            read.weight = np.ones_like(read.weight)
            notices.append(
                f"{read.source} lists each outcome of a pair once, so {name!r} is taken as how "
                f"many times it was given. If it is only a weight, pass --col-weight {flag}."
            )
            return
    hint = f" If it says how many times each was given, pass --col-count {flag}."
    notices.append(f"{read.source}: weighted each answer by {name!r}.{hint * may_be_counts}")


def one_answer_a_row(table: Table, options: Options, notices: list[str]) -> tuple[Table, Tool]:
    """Returns a row for each answer and no other rows, and the tool that wrote the table."""
    tool = tools.tool_of(table)
    if tool.lists:
        table = reshapes.of_lists(table, tool)
    spared = roles.keys(condition.partition("=")[0] for condition in options.where)
    table = tools.only_answers(table, tool, spared, notices)
    if options.shown:
        table = reshapes.of_pair_columns(table, tool, options, side_id_names(options))
    return table, tool


def _rows_with_a_pair(table: Table, sides: Sides, notices: list[str]) -> Table:
    a, b = (
        cells.mask(table[n].values.is_valid())
        for n in sides.ids or next(iter(sides.inline.values()))
    )
    if not (a | b).all():
        notices.append(f"{table.source}: left out rows that show no pair: {np.sum(~(a | b)):,}.")
    return table.take(a | b)


def _rows_where(table: Table, options: Options, notices: list[str]) -> Table:
    """Returns the rows that `--where` selects. Of several files, some may have none."""
    wanted: dict[str, list[str]] = {}
    for name, _, value in (condition.partition("=") for condition in options.where):
        wanted.setdefault(key(name), []).append(value.strip())
    for name, values in wanted.items():
        if questions.is_named(name) and not table.match(name):  # Its question is blank.
            kept, seen = np.full(len(table), "" in values), "no such column"
        else:
            column = table[str(table.find(name, "--where"))]
            kept, seen = _is_among(column, values), listed(cells.text(column).drop_null().unique())
        if not len(table := table.take(kept)):
            notices.append(f"{table.source}: no {quote(name)} is {listed(values)}; it has {seen}.")
            break
        notices.append(f"{table.source}: --where kept {kept.sum():,} of {len(kept):,} rows.")
    is_settled = wanted.keys() - roles.asked_for(options)
    return table.without(n for n in table if key(n) in is_settled and not questions.is_named(n))


def _is_among(column: Column, values: list[str]) -> np.ndarray:
    """Returns which cells have one of these values. The value "" stands for a blank."""
    wanted = {key(numbers.respelt(value, None)) for value in values}
    found = cells.mapped(column, lambda text: key(numbers.respelt(text, None)) in wanted)
    return np.nan_to_num(found, nan="" in values) == 1


def _pop_at_random(table: Table) -> tuple[Table, np.ndarray]:
    """Returns the table without `at_random`, and that column as a mask. The default is true."""
    if name := table.match(roles.AT_RANDOM):
        return table.without([name]), cells.booleans(table[name]) != 0
    return table, np.ones(len(table), bool)


def _pop_judges(
    table: Table, tool: Tool, options: Options, notices: list[str], *, are_ratings: bool
) -> tuple[Table, pa.Array]:
    """Returns the table without its column of judges, and their names.

    The column stays in the table if a flag asks for it as a feature or a context.
    """
    ignored = roles.keys(options.ignore)
    patterns = (*roles.JUDGES, *([roles.USER] if are_ratings else []))
    usual = [n for p in patterns for n in table if p.fullmatch(key(n))]
    own = tools.named(table, tool.judge)
    # A tool's own column outranks a likely name, unless it only numbers the responses.
    in_order = (*usual, *own) if tool.judge_is_a_response else (table.match("judge"), *own, *usual)
    usual = [n for n in in_order if n and key(n) not in ignored]
    name = table.find(options.col_judge, "--col-judge", *usual)
    if name is None:
        return table, pa.nulls(len(table), cells.TEXT)
    names = cells.text(table[name])
    if options.col_judge is None and key(name) != "judge":
        notices.append(f"{table.source}: {quote(name)} is the judge. If not, pass --col-judge.")
    return table if key(name) in roles.asked_for(options) else table.without([name]), names


def _pop_sides(
    table: Table, sides: Sides | None, options: Options, notices: list[str]
) -> tuple[list[Column], dict[str, list[Column]], Table]:
    """Returns the sides' ids, the sides' columns for each feature, and the remaining table."""
    if sides is None:
        name = table.find(options.col_id, "--col-id", *roles.RATED_ID)
        ids, side_features, taken = [table[name]] if name else [], {}, [name]
    else:
        ignored = roles.keys([*options.ignore, roles.EXACT_ID])
        stems = [s for s, names in sides.inline.items() if not roles.keys([s, *names]) & ignored]
        stems = roles.feature_columns(stems, table.source, options, notices)
        side_features = {stem: [table[name] for name in sides.inline[stem]] for stem in stems}
        ids = sides.id_columns(table) if sides.ids else []
        taken = [name for names in (sides.ids or (), *sides.inline.values()) for name in names]
    return [cells.ids(column) for column in ids], side_features, table.without(taken)


def example(responses: Responses) -> str | None:
    """Returns one answer as a sentence, so that the user can check its direction."""
    if responses.are_ratings or not responses.answer.any():
        return None
    row = int(np.argmax(responses.answer != 0))
    shown = ["side a", "side b"]
    for columns in filter(None, [responses.ids, *responses.side_features.values()]):
        a, b = (str(cells.spell(column.values[row].as_py())) for column in columns)
        if a != b:
            shown = [
                text if re.fullmatch(r"[\w.+-]{1,60}", text) else quote(text) for text in (a, b)
            ]
            if columns is not responses.ids:
                shown = [
                    f"{quote(c.name)} = {text}" for c, text in zip(columns, shown, strict=True)
                ]
            break
    below, above = shown if responses.answer[row] > 0 else shown[::-1]
    return f"{responses.source}, row {responses.source_row[row]}: {above} is above {below}."


def joined(parts: Sequence[Responses], options: Options) -> Responses:
    """Returns several files' responses as one. Their columns may be in any order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts:
        if part.are_ratings != first.are_ratings:
            raise InputError(f"{first.source} and {part.source} mix ratings with pairs.")
        if differing := _required_columns(first, options) ^ _required_columns(part, options):
            raise InputError(
                f"Only one of {first.source} and {part.source} has {listed(sorted(differing))}. "
                "Give each file the same features, or leave those out with --ignore."
            )

    def each_side(sides_of_parts: list[list[Column]]) -> list[Column]:
        return [stack(columns[0].name, columns) for columns in zip(*sides_of_parts, strict=True)]

    def keyed(columns: dict[str, Any]) -> dict[str, Any]:
        return {key(name): value for name, value in columns.items()}

    features = [keyed(part.side_features) for part in parts]
    others = [keyed(part.other_columns) for part in parts]
    common = [name for name in first.other_columns if all(key(name) in each for each in others)]
    return Responses(
        source=f"{first.source} and {len(parts) - 1} more",
        names=[name for part in parts for name in part.names],
        ids=each_side([part.ids for part in parts]),
        side_features={
            name: each_side([each[key(name)] for each in features]) for name in first.side_features
        },
        other_columns={name: stack(name, [each[key(name)] for each in others]) for name in common},
        are_ratings=first.are_ratings,
        are_sets=any(part.are_sets for part in parts),
        picks_reason=first.picks_reason if all(part.picks_reason for part in parts) else None,
        judge=pa.concat_arrays([part.judge for part in parts]),
        question=questions.joined([part.question for part in parts], list(map(len, parts))),
        answer=np.concatenate([part.answer for part in parts]),
        count=np.concatenate([part.count for part in parts]),
        weight=np.concatenate([part.weight for part in parts]),
        at_random=np.concatenate([part.at_random for part in parts]),
        source_row=np.concatenate([part.source_row for part in parts]),
    )


def _required_columns(part: Responses, options: Options) -> set[str]:
    """Returns the keys of the columns that all the files must have if this one does."""
    asked = roles.keys(part.other_columns) & roles.asked_for(options)
    return roles.keys(part.side_features) | asked | ({"id"} if part.ids else set())
