"""`Responses`: one file's answered rows, with every column sorted by its role."""

import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.analysis.tables import cells, files, frames, layouts, origins, roles, tools
from confdiff_jax.analysis.tables.columns import key, listed, named, quote
from confdiff_jax.analysis.tables.distinct import distinct_rows, distinct_sides
from confdiff_jax.analysis.tables.layouts import Layout, finding, reshapes, sets
from confdiff_jax.analysis.tables.layouts.sides import Sides
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.records import questions, weights
from confdiff_jax.analysis.tables.records.items import Items

_WORDS_OF_IDS = {*roles.WINNER, "id", "uid", "item", "entry", "best", "worst", "not"}
_WORDS_OF_IDS |= {"a", "b", "left", "right", "chosen", "rejected", "loser"}


class Responses(NamedTuple):
    """A row for each answer, which is about two items, or for a rating about one.

    Attributes:
        names: all of the file's columns, which flags may name.
        ids: a column for each side, or none.
        features: for each feature, a column for each side.
        others: the columns that belong to neither side, and could be context.
        answers: each one's `answer`, `count`, `weight`, `at_random` and `row` in the file.
        judge: the judge's name, or null.
        set_number: equal for the pairs of one set, in a file of sets. Otherwise it is the row.
        form, picks_reason, example: as in `Layout`.
    """

    source: str
    names: list[str]
    ids: list[pd.Series]
    features: dict[str, list[pd.Series]]
    others: pd.DataFrame
    answers: pd.DataFrame
    judge: pa.Array
    question: pd.Series | None
    set_number: np.ndarray
    form: str
    picks_reason: str | None
    example: str | None


def read(
    path: Path, items: Items | None, options: Options, notices: list[str], features_required: bool
) -> Responses | None:
    """Returns one file's responses, or `None` if it has none. The last notice then says why."""
    flagged = roles.keys([options.col_a, options.col_b, options.col_chosen, options.col_rejected])
    id_words = _WORDS_OF_IDS | set(roles.words(options.col_id or ""))

    def may_hold_ids(name: str) -> bool:
        words = {word for word in roles.words(name.rpartition(".")[2]) if not word.isdigit()}
        return key(name) in flagged or words <= id_words

    def settle(sides: Sides, frame: pd.DataFrame) -> Sides:
        if items is None:
            return sides.without_items(frame, features_required=features_required)
        return sides.with_ids_among(items.ids, roles.keys(items.features), frame)

    frame = files.read_table(path, options.preferring("pairs"), notices, stays_text=may_hold_ids)
    if not (layout := layouts.find(files.without_totals(frame, notices), options, notices, settle)):
        return None
    if not (judged := ~np.isnan(layout.answer)).any():
        notices.append(f"{path}: no pair is judged yet; {listed(layout.answer_columns)} is blank.")
        return None
    if not judged.all():
        what = "pairs" if layout.sides else "items"
        notices.append(f"{path}: {np.sum(~judged):,} of {len(judged):,} {what} are not judged yet.")
        layout = layout.take(judged)
    return _sorted_by_role(layout, items, options, notices)


def _sorted_by_role(
    layout: Layout, items: Items | None, options: Options, notices: list[str]
) -> Responses:
    sides, source = layout.sides, origins.source(layout.frame)
    counted, weighted = weights.columns_of(layout, items, options)
    if counted:
        notices.append(f"{source}: {quote(counted)} says how many times each answer was given.")
        layout = layout.take(weights.checked(layout.frame[counted], "count") > 0)
    frame, at_random = layout.frame, frames.match(layout.frame, roles.AT_RANDOM)
    ids, features, taken = _of_the_items(layout, options, notices)
    rest = frames.without(frame, [*taken, *layout.answer_columns, counted, weighted, at_random])
    judge, judges = _judges(rest, layout, options, notices)
    question = questions.column_of(rest, options)

    answers = pd.DataFrame({"answer": layout.answer}, copy=False)
    answers["row"] = origins.row_numbers(layout.answer_cells)
    answers["count"] = weights.checked(frame[counted], "count") if counted else np.int32(1)
    answers["weight"] = np.float32(1)
    answers["at_random"] = cells.booleans(frame[at_random]) != 0 if at_random else True
    set_number, both = answers["row"].to_numpy(), [ids] if ids else list(features.values())

    def shared() -> list[pd.Series | np.ndarray]:
        return [cells.numbered(judges)[0], *([] if question is None else [question])]

    if not counted and (name := _column_of_sets(rest, layout, options)):
        group = distinct_rows([rest[name], *shared()], len(frame))[0]
        if sets.are_whole_orders(group, distinct_sides(both), layout.answer):
            said = f"the pairs of each {quote(name)} are one ranked set. If they were judged apart"
            notices.append(f"{source}: {said}, pass --ignore {shlex.quote(name)}")
            layout = layout._replace(are_sets=True, picks_reason=sets.PICKS_REASON)
            set_number, rest = group, frames.without(rest, [name])
    if weighted:
        may_count = bool(sides and not (counted or options.col_weight or layout.are_sets))
        tallied = (layout.answer, both, shared()) if may_count else None
        what = weights.meaning(frame[weighted], tallied, notices)
        answers[what] = weights.checked(frame[weighted], what)

    asked = roles.asked_for(options)
    settled = [judge, *named(rest, layout.tool.not_used), *tools.answer_columns(rest, layout.tool)]
    settled += [n for n in named(rest, roles.QUESTION) if len(cells.distinct_texts(rest[n])) < 2]
    settled += [name for name in rest if key(name) in options.wanted_values()]
    rest = frames.without(rest, (name for name in settled if key(name) not in asked))
    kept = roles.feature_columns(rest, source, options, notices)
    if sides:
        sides.check_alone(frame, [name for name in kept if key(name) not in asked])
    return Responses(
        source=source,
        names=[*frame, *(sides.features if sides else ())],
        ids=list(map(cells.ids, ids)),
        features=features,
        others=frames.without(rest, set(rest) - set(kept)),
        answers=answers,
        judge=judges,
        question=question,
        set_number=set_number,
        form=layout.form,
        picks_reason=layout.picks_reason,
        example=layout.example,
    )


def _column_of_sets(frame: pd.DataFrame, layout: Layout, options: Options) -> str | None:
    """Returns the column that may say which of a file's pairs came from one ranked set."""
    taken = roles.asked_for(options) | roles.keys(options.ignore)
    names = (name for name in named(frame, "(ranking|set)(_?id)?") if key(name) not in taken)
    return next(names, None) if layout.form in ("pairs", "order") else None


def _of_the_items(
    layout: Layout, options: Options, notices: list[str]
) -> tuple[list[pd.Series], dict[str, list[pd.Series]], list[str]]:
    """Returns the ids, the features that may be used, and the names of all such columns."""
    frame, sides = layout.frame, layout.sides
    if sides is None:
        rated = finding.rated_ids(frame, options)
        return ([frame[rated]], {}, [rated]) if rated else ([], {}, [])
    ignored = roles.keys([*options.ignore, roles.EXACT_ID])
    stems = [stem for stem, two in sides.features.items() if not roles.keys([stem, *two]) & ignored]
    stems = roles.feature_columns(stems, origins.source(frame), options, notices)
    features = {stem: [frame[name] for name in sides.features[stem]] for stem in stems}
    return sides.id_columns(frame), features, sides.names


def _judges(
    frame: pd.DataFrame, layout: Layout, options: Options, notices: list[str]
) -> tuple[str | None, pa.Array]:
    """Returns the column of judges, if there is one, and each answer's judge."""
    usual = roles.judge_columns(frame, tools.PARTICIPANTS, *([] if layout.sides else [roles.USER]))
    in_order = [frames.match(frame, "judge"), *named(frame, layout.tool.judge), *usual]
    usual = [name for name in in_order if name and key(name) not in roles.keys(options.ignore)]
    if name := frames.find(frame, options.col_judge, "--col-judge", *usual):
        if options.col_judge is None and key(name) != "judge":
            said = f"{quote(name)} is the judge. If not, pass --col-judge."
            notices.append(f"{origins.source(frame)}: {said}")
        return name, cells.text(frame[name])
    if options.shown and layout.answer_columns == [reshapes.CHOICE]:  # Each row is a respondent.
        rows = origins.row_numbers(layout.answer_cells)
        return None, pa.array([f"row {row}" for row in rows], cells.TEXT)
    return None, pa.nulls(len(frame), cells.TEXT)
