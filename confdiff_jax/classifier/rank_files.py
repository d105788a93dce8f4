"""Ranking what was read from files, for `confdiff rank` and `collect` alike."""

import shlex
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders import TableEncoder
from confdiff_jax.analysis.encoders.pretrained.choosing import names_a_model
from confdiff_jax.analysis.fitting.assessment.judges import flagged, judge_table
from confdiff_jax.analysis.fitting.calibration import boundary
from confdiff_jax.analysis.fitting.group_means import group_means
from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.analysis.fitting.ranking_figures import RankingFigures
from confdiff_jax.analysis.tables import Items, cells, frames, roles
from confdiff_jax.analysis.tables.columns import key, listed
from confdiff_jax.analysis.tables.distinct import distinct_rows, is_constant_within
from confdiff_jax.analysis.tables.records import questions
from confdiff_jax.classifier.judged import Judged
from confdiff_jax.judgments import Judgments, Labels

Tell = Callable[[Iterable[str]], None]

_MOST_GROUPS = 200


def rankings(
    judged: Judged,
    *,
    features: Sequence[str] = (),
    by: str | None = None,
    tell: Tell = lambda _: None,
) -> list[RankingFigures]:
    """Returns a ranking for each question. `tell` is given any notices.

    It learns only from the columns that `features` names and, with an `encoder`, from texts and
    pictures. Any other might be an earlier ranking, or a verdict that the judges did not give.
    """
    items, judgments, _, labelled, kinds, encoder, *_ = judged
    same_item = _first_row_of_each_item(items)
    parts = judgments.renumbered(same_item).by_question()
    if len(parts) > 1:
        _announce_questions(judged, tell)
    if (column := _column_to_group_by(items, by)) is not None:
        _refuse_many_groups(column, parts)
    used = _features(judged, features)
    kinds = {name: kind for name, kind in kinds.items() if frames.match(used, name)}
    if list(used):
        tell([f"The ranking also learns from {listed(used.columns)}."])
    elif list(items.features):
        tell(["The ranking comes from the answers alone. To use columns too, name --features."])
    names, found = _names(items, tell), []
    for answers in parts:
        fit = RankingFit(answers, used, kinds, encoder)
        means, cut = None, None
        if column is not None:
            values = cells.text(column.iloc[fit.rows]).fill_null(questions.UNNAMED).to_pylist()
            means = group_means(fit, column.name, values)
        if labelled and labelled.rows is not None:
            labels = Labels(same_item[labelled.rows], labelled.labels)
            if labelled.judges is not None:
                is_flagged = pd.Series(labelled.judges).isin(flagged(judge_table(fit.model)))
                labels = labels.take(~is_flagged.to_numpy())
            cut = boundary(fit, labels)
        found.append(RankingFigures(fit, items.features, names, by=means, boundary=cut))
    return found


def _first_row_of_each_item(items: Items) -> np.ndarray:
    """An item whose features differ between rows is still one, unless its context differs."""
    if items.identity is None:
        return np.arange(len(items.features))
    context = [items.features[name] for name in items.context]
    item, first_row = distinct_rows([items.identity, *context], len(items.identity))
    return first_row[item]


def _features(judged: Judged, named: Sequence[str]) -> pd.DataFrame:
    table = judged.items.features
    roles.check_named("--features", named, table)
    # Only the columns' kinds are needed here, and `for_network` spares counting every n-gram.
    has_encoder = names_a_model(judged.encoder)
    media = TableEncoder.fit(table, judged.kinds, for_network=True).media if has_encoder else {}
    wanted = roles.keys([*named, *media])
    wanted |= roles.keys(judged.items.context if wanted else ())
    return table[[name for name in table if key(name) in wanted]]


def _announce_questions(judged: Judged, tell: Tell) -> None:
    column, names = judged.judgments.question_column, judged.judgments.question_names
    if judged.labelled:
        raise InputError(
            f"Labels are for one question, and the answers are to {listed(names)}. Choose it, as "
            f"in --where {shlex.quote(f'{column}={names[0]}')}."
        )
    pooled = f"To pool them, pass --ignore {shlex.quote(column)}."
    tell([f"Each of the {len(names)} questions in {column!r} is ranked by itself. {pooled}"])


def _column_to_group_by(items: Items, by: str | None) -> pd.Series | None:
    if by is None:
        return None
    if name := frames.match(items.features, by):
        column, identity = items.features[name], items.identity
        if identity is not None and not is_constant_within(identity, column):
            raise InputError(
                f"--by needs one value for each item, and an item has several in {name!r}. To "
                f"rank the answers of one value, use --where."
            )
        return column
    if items.ids is not None and key(by) in roles.keys([items.ids.name, *roles.ID]):
        return items.ids
    if items.features.columns.empty:
        raise InputError(f"--by needs the items' column {by!r}. Pass --items with a table of them.")
    raise frames.missing(items.features, by, "Check --by.")


def _refuse_many_groups(column: pd.Series, parts: list[Judgments]) -> None:
    count = max(len(cells.text(column.iloc[np.unique(each.rows)]).unique()) for each in parts)
    if count > _MOST_GROUPS:
        raise InputError(
            f"--by takes a column with at most {_MOST_GROUPS} values, and {column.name!r} has "
            f"{count:,}."
        )


def _names(items: Items, tell: Tell) -> pd.Series:
    """Returns the items' ids, or else the column with the most distinct values."""
    if items.ids is not None:
        return items.ids
    table = items.features
    counts = {name: len(distinct_rows([table[name]], len(table))[1]) for name in table}
    best, first = max(counts, key=counts.__getitem__), table.columns[0]
    tell([f"The pairs have no ids, so each item goes by its {best!r}."])
    if first != best:
        tell([f"To rank the values of {first!r} instead, pass its columns as --col-a, --col-b."])
    return table[best]
