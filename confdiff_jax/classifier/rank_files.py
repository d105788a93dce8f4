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
    return [ranker.rank(answers) for answers in parts]


class _Ranker:
    """Settles what is ranked, and then ranks it for any one question.

    Attributes:
        item: for each row of the items, the first row of the same item or system.
        by: the column of groups to compare, if there is one.
    """

    def __init__(self, judged: Judged, asked: Request, tell: Tell) -> None:
        items, self._judged, self._asked, self._tell = judged.items, judged, asked, tell
        self._columns = BattleColumns(
            items, judged.judgments.rows, asked.within or judged.within, asked.controls, asked.split
        )
        systems = judged.by or next(iter(roles.system_columns(items.features)), None)
        self.item, self._names = self._what_is_ranked(systems)
        self.by = _column_to_group_by(judged, asked.by) if asked.by else self._of_systems(systems)
        self._announce_prompts()
        self._features = _features(judged, asked)
        if list(self._features):
            tell([f"The ranking also learns from {listed(self._features.columns)}."])
        elif set(items.features) - {*items.context, self._names.name}:
            tell(["The ranking comes from the answers alone. To use columns too, name --features."])

    def rank(self, answers: Judgments) -> RankingFigures:
        ranking = self._of_items(answers)
        return self._with_boundary(ranking) if self.by is None else self._by_group(answers, ranking)

    def _what_is_ranked(self, systems: str | None) -> tuple[np.ndarray, pd.Series]:
        """Returns `item`, and each row's name."""
        items, asked = self._judged.items, self._asked
        context = [items.features[name] for name in asked.context_in(self._judged)]
        if items.ids is None and systems and not (asked.by or asked.features):
            self._tell([f"The pairs have no ids, so the values of {systems!r} are ranked."])
            names = cells.ids(items.features[systems])
            return _first_rows(names, *context), names
        identity = np.arange(len(items.features)) if items.identity is None else items.identity
        return _first_rows(identity, *context), _names(items, self._tell)

    def _of_systems(self, name: str | None) -> pd.Series | None:
        """Returns this column if the items are outputs, and it has systems that met on prompts."""
        if name is None or self._columns.meets_several_prompts(self.item):
            return None
        column = self._judged.items.features[name]
        system = _first_rows(column)
        have_met = np.diff(system[self._judged.judgments.rows]).any()
        return column if have_met and self._columns.meets_several_prompts(system) else None

    def _announce_prompts(self) -> None:
        if (column := self._columns.prompt_column) is None:
            return
        if self._asked.within and column.nunique() < 2:
            raise InputError(
                f"{column.name!r} has only one prompt, which cannot show how the systems do on "
                "others. To rank them on this one, leave out --within."
            )
        system = self.item if self.by is None else _first_rows(self.by)
        if self._columns.meets_several_prompts(system):
            said = f"The intervals are for new prompts like those in {column.name!r}."
            otherwise = f" If those are no prompts, pass --ignore {shlex.quote(column.name)}."
            self._tell([said + otherwise * (not self._columns.within)])

    def _of_items(self, answers: Judgments) -> RankingFigures:
        """Returns a board if the items are systems, and otherwise a plain ranking."""
        table, item, columns = self._judged.items.features, self.item, self._columns
        if self.by is not None:  # The controls and the split are for the groups.
            columns = dataclasses.replace(columns, controls=(), split=None)
        fit = functools.partial(
            RankingFit,
            items=self._features,
            kinds={n: k for n, k in self._judged.kinds.items() if frames.match(self._features, n)},
            encoder=self._judged.encoder,
            elo=self._asked.elo,
        )
        if columns.controls or columns.split or np.any(columns.outputs(item) != item):
            board = Board.of(columns.battles(answers, item, of_groups=False), self._names, fit)
            return RankingFigures.of_board(board, table)
        return RankingFigures(fit(answers.renumbered(item)), table, self._names)

    def _by_group(self, answers: Judgments, of_items: RankingFigures) -> RankingFigures:
        """Returns the groups' board if they met on prompts or a flag needs one, or else means."""
        assert self.by is not None
        asked, name, group = self._asked, self.by.name, _first_rows(self.by)
        names, ranking = cells.text(self.by), self._with_boundary(of_items)
        is_known = cells.mask(names.is_valid())[answers.rows].all(axis=1)
        is_used = is_known & (np.diff(group[answers.rows])[:, 0] != 0)
        needs_a_board = asked.controls or asked.split or asked.elo
        if needs_a_board and not is_used.any():
            raise InputError(
                f"--control, --split and --elo apply to the groups of --by, and no pair compares "
                f"two values of {name!r}."
            )
        if not (needs_a_board or (is_used.any() and self._columns.meets_several_prompts(group))):
            values = names.fill_null(questions.UNNAMED).take(ranking.fit.rows).to_pylist()
            return dataclasses.replace(ranking, by=group_means(ranking.fit, name, values))
        if unknown := np.sum(~is_known):
            why = f"an item is gone or has no {name!r}"
            self._tell([f"Answers that the board leaves out, since {why}: {unknown:,}."])
        battles = self._columns.battles(answers.take(is_used), group, of_groups=True)
        fit = functools.partial(RankingFit, items=None, elo=asked.elo)
        board = Board.of(battles, cells.with_values(self.by, names), fit)
        sizes = np.bincount(group[ranking.fit.rows], minlength=len(group))[board.fit.rows]
        by = board.group_means(name, sizes)
        return RankingFigures(board.fit, None, board.names, by=by, board=board, outputs=ranking)

    def _with_boundary(self, ranking: RankingFigures) -> RankingFigures:
        if not (labelled := self._judged.labelled) or labelled.rows is None:
            return ranking
        labels = Labels(self.item[labelled.rows], labelled.labels)
        if labelled.judges is not None:
            is_flagged = pd.Series(labelled.judges).isin(flagged(ranking.judges))
            labels = labels.take(~is_flagged.to_numpy())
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


def _column_to_group_by(judged: Judged, by: str) -> pd.Series:
    column = _column_or_ids(judged.items, by)
    parts = judged.judgments.by_question()
    count = max(len(cells.text(column.iloc[np.unique(each.rows)]).unique()) for each in parts)
    if count > MOST_GROUPS:
        raise too_many_values("--by", column.name, count)
    return column


def _column_or_ids(items: Items, by: str) -> pd.Series:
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
