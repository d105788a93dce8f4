"""Ranking what was read from files, for `confdiff rank` and `collect` alike."""

import dataclasses
import functools
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders import TableEncoder
from confdiff_jax.analysis.encoders.pretrained.choosing import names_a_model
from confdiff_jax.analysis.fitting.assessment.judges import flagged
from confdiff_jax.analysis.fitting.board.board import Board
from confdiff_jax.analysis.fitting.calibration import boundary
from confdiff_jax.analysis.fitting.group_means import group_means
from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.analysis.fitting.ranking_figures import RankingFigures
from confdiff_jax.analysis.tables import Items, cells, frames, roles
from confdiff_jax.analysis.tables.columns import key, listed
from confdiff_jax.analysis.tables.distinct import distinct_rows, is_constant_within
from confdiff_jax.analysis.tables.records import questions
from confdiff_jax.classifier.battle_columns import MOST_GROUPS, BattleColumns, too_many_values
from confdiff_jax.classifier.judged import Judged
from confdiff_jax.judgments import Judgments, Labels

Tell = Callable[[Iterable[str]], None]


class Request(NamedTuple):
    """What `confdiff rank` was asked for. Each field is a flag."""

    features: Sequence[str] = ()
    context: Sequence[str] = ()
    by: str | None = None
    within: str | None = None
    controls: Sequence[str] = ()
    split: str | None = None
    elo: bool = False

    def context_in(self, judged: Judged) -> list[str]:
        """Returns the columns in each value of which an item is another one. A prompt is none."""
        named = roles.keys([*self.context, *self.features, *judged.kinds, self.by])
        return [name for name in judged.items.context if key(name) in named]


_PLAIN = Request()


def rankings(
    judged: Judged, asked: Request = _PLAIN, tell: Tell = lambda _: None
) -> list[RankingFigures]:
    """Returns a ranking for each question. `tell` is given any notices.

    It learns only from the columns that `features` names and, with an `encoder`, from texts and
    pictures. Any other might be an earlier ranking, or a verdict that the judges did not give.
    """
    if asked.elo and judged.labelled:
        raise InputError("--labels finds where yes begins among scores. Leave out --elo for that.")
    if len(parts := judged.judgments.by_question()) > 1:
        _announce_questions(judged, tell)
    ranker = _Ranker(judged, asked, tell)
    if ranker.by is not None:
        _refuse_many_groups(ranker.by, parts)
    return [ranker.rank(answers) for answers in parts]


class _Ranker:
    """Settles what is ranked, and then ranks it for any one question.

    Attributes:
        item: for each row of the items, the first row of the same item or system.
        by: the column of groups to compare, if there is one.
    """

    def __init__(self, judged: Judged, asked: Request, tell: Tell) -> None:
        items, self._judged, self._asked = judged.items, judged, asked
        within = asked.within or judged.within
        self._columns = columns = BattleColumns(
            items, judged.judgments.rows, within, asked.controls, asked.split
        )
        usual = next(iter(roles.system_columns(items.features)), None)
        self.item, self._names = self._what_is_ranked(usual, tell)
        by = asked.by or judged.by
        if not by and usual and not columns.meets_several_prompts(self.item):
            by = (
                usual if columns.meets_several_prompts(_first_rows(items.features[usual])) else None
            )
        self.by = _column_to_group_by(items, by)
        system = self.item if self.by is None else _first_rows(self.by)
        if columns.prompt_column is not None and columns.meets_several_prompts(system):
            name = columns.prompt_column.name
            otherwise = f"If it is no prompt, pass --ignore {shlex.quote(name)}." * (not within)
            tell([f"The intervals are for new prompts like those in {name!r}. {otherwise}".strip()])
        self._features = _features(judged, asked)
        if list(self._features):
            tell([f"The ranking also learns from {listed(self._features.columns)}."])
        elif set(items.features) - {*items.context, self._names.name}:
            tell(["The ranking comes from the answers alone. To use columns too, name --features."])

    def _what_is_ranked(self, systems: str | None, tell: Tell) -> tuple[np.ndarray, pd.Series]:
        """Returns `item`, and each row's name."""
        items, asked = self._judged.items, self._asked
        context = [items.features[name] for name in asked.context_in(self._judged)]
        if items.ids is None and systems and not (asked.by or asked.features):
            tell([f"The pairs have no ids, so it is the values of {systems!r} that are ranked."])
            names = cells.ids(items.features[systems])
            return _first_rows(names, *context), names
        identity = np.arange(len(items.features)) if items.identity is None else items.identity
        return _first_rows(identity, *context), _names(items, tell)

    def rank(self, answers: Judgments) -> RankingFigures:
        asked, columns, items = self._asked, self._columns, self._judged.items
        is_for_a_board = bool(asked.controls or asked.split)
        if self.by is None:
            return self._of_items(answers, columns, is_for_a_board)
        plain = dataclasses.replace(columns, controls=(), split=None)
        ranking, group = self._of_items(answers, plain, False), _first_rows(self.by)
        names = cells.with_values(self.by, cells.text(self.by).fill_null(questions.UNNAMED))
        is_for_a_board |= asked.elo or columns.meets_several_prompts(group)
        if not (is_for_a_board and np.diff(group[ranking.fit.rows][ranking.answers.rows]).any()):
            by = group_means(ranking.fit, self.by.name, names.iloc[ranking.fit.rows].tolist())
            return dataclasses.replace(ranking, by=by)
        fit = functools.partial(RankingFit, items=None, elo=asked.elo)
        board = Board.of(columns.battles(answers, group, of_groups=True), names, fit)
        sizes = np.bincount(group[ranking.fit.rows], minlength=len(items.features))[board.fit.rows]
        by = board.group_means(self.by.name, sizes)
        return RankingFigures(board.fit, None, names, by=by, board=board, outputs=ranking)

    def _of_items(
        self, answers: Judgments, columns: BattleColumns, is_for_a_board: bool
    ) -> RankingFigures:
        items, labelled, item = self._judged.items, self._judged.labelled, self.item
        kinds = {n: k for n, k in self._judged.kinds.items() if frames.match(self._features, n)}
        fit = functools.partial(
            RankingFit,
            items=self._features,
            kinds=kinds,
            encoder=self._judged.encoder,
            elo=self._asked.elo,
        )
        has_outputs = columns.meets_several_prompts(item) or np.any(columns.outputs(item) != item)
        if is_for_a_board or has_outputs:
            board = Board.of(columns.battles(answers, item, of_groups=False), self._names, fit)
            ranking = RankingFigures(board.fit, items.features, self._names, board=board)
            if board.fit.model.models and has_outputs:
                of_outputs = RankingFit(answers.renumbered(columns.outputs(item)), None)
                outputs = RankingFigures(of_outputs, items.features, self._names)
                ranking = dataclasses.replace(ranking, outputs=outputs)
        else:
            ranking = RankingFigures(fit(answers.renumbered(item)), items.features, self._names)
        if not labelled or labelled.rows is None:
            return ranking
        labels = Labels(item[labelled.rows], labelled.labels)
        if labelled.judges is not None:
            labels = labels.take(
                ~pd.Series(labelled.judges).isin(flagged(ranking.judges)).to_numpy()
            )
        return dataclasses.replace(ranking, boundary=boundary(ranking.fit, labels))


def _first_rows(*columns: pd.Series | np.ndarray) -> np.ndarray:
    """Returns, for each row, the first that is equal to it in these columns."""
    number, first_row = distinct_rows(columns, len(columns[0]))
    return first_row[number]


def _features(judged: Judged, asked: Request) -> pd.DataFrame:
    table, named = judged.items.features, asked.features
    roles.check_named("--features", named, table)
    # Only the columns' kinds are needed here, and `for_network` spares counting every n-gram.
    has_encoder = names_a_model(judged.encoder)
    media = TableEncoder.fit(table, judged.kinds, for_network=True).media if has_encoder else {}
    wanted = roles.keys([*named, *media])
    wanted |= roles.keys(asked.context_in(judged) if wanted else ())
    return table[[name for name in table if key(name) in wanted]]


def _announce_questions(judged: Judged, tell: Tell) -> None:
    column, names = judged.judgments.question_column, judged.judgments.question_names
    if judged.labelled:
        raise InputError(
            f"Labels are for one question, and the answers are to {listed(names)}. Choose it, as "
            f"in --where {shlex.quote(f'{column}={names[0]}')}."
        )
    pooled = f"To pool them, pass --ignore {shlex.quote(column)}."
    pooled += f" If they are prompts, pass --within {shlex.quote(column)}."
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
    if count > MOST_GROUPS:
        raise too_many_values("--by", column.name, count)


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
