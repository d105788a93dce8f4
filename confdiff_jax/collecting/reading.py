"""Reading a collection's answers for `fit` and `rank`. It is safe while the server runs."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError, NoRowsError
from confdiff_jax.analysis import contents
from confdiff_jax.analysis.encoders.pretrained.choosing import names_a_model
from confdiff_jax.analysis.tables import Items, LabelledItems, Options, cells, frames, roles
from confdiff_jax.analysis.tables.columns import listed, quote
from confdiff_jax.analysis.tables.options import DEFAULTS
from confdiff_jax.classifier.judged import Judged
from confdiff_jax.collecting import backups, database
from confdiff_jax.collecting.asking import joining
from confdiff_jax.collecting.collection import Collection, model_answers_in
from confdiff_jax.collecting.items import Source, read_again
from confdiff_jax.collecting.matching import CHANGED, Matching, label_of
from confdiff_jax.collecting.showing.visible import only
from confdiff_jax.judgments import Judgments
from confdiff_jax.migrations import collections as migrations

ANSWERS_CSV = "answers.csv"
_FIRST_ROW = 2  # The first row of data in that file, as a spreadsheet counts.
_FLAGS_FOR_ITEMS = {"col_id", "sheet", "items_sheet", "decimal", "encoding", "no_header"}
_OTHERS_THAT_APPLY = {"ignore", "features", "col_label", "answers", "reverse", "each_question"}
_FLAGS_FOR_OUTPUTS = {"systems", "more_systems"}
_ANSWERS = (
    "SELECT item_a, ifnull(item_b, -1) AS item_b, answer, name AS judge, at_random, seconds, "
    "finished_at FROM tasks JOIN judges ON judges.id = tasks.judge WHERE answer IS NOT NULL "
    "ORDER BY finished_at, tasks.id"
)
_TYPES = {"item_a": int, "item_b": int, "answer": int, "seconds": float, "finished_at": float}


class Snapshot(NamedTuple):
    """A collection at one moment: its items, and the answers about pairs and about single items.

    The oldest answers come first. `trouble` says why the items' file cannot be read, if it cannot.
    `more_model_answers` are files of `confdiff ask` to use beside the folder's own.
    """

    folder: Path
    collection: Collection
    matching: Matching
    pairs: pd.DataFrame
    singles: pd.DataFrame
    trouble: InputError | None = None
    more_model_answers: Sequence[Path] = ()

    @classmethod
    def of(
        cls, folder: Path, collection: Collection, read_items: Callable[[], Source | None]
    ) -> Self:
        with database.reading(folder) as db:
            stored, answers = database.stored_items(db), database.table(db, _ANSWERS).astype(_TYPES)
        pairs, singles = answers[answers.item_b >= 0], answers[answers.item_b < 0]
        try:
            return cls(folder, collection, Matching.of(stored, read_items()), pairs, singles)
        except InputError as error:
            return cls(folder, collection, Matching.of(stored, None), pairs, singles, error)

    def for_ranking(self) -> Judged:
        """Returns every answer. Items that have gone are ranked too, from the answers alone."""
        items = self._with_hidden_facts().matching.all_items(self.collection.columns)
        collected = self.with_roles(self._about(items, np.arange(len(items.features))))
        notices = [f"Warning: {self.trouble}"] if self.trouble else []
        judged = np.unique(self.pairs[["item_a", "item_b"]])
        if len(left := judged[~self.matching.is_shown[judged]]) and not self.trouble:
            names = listed(map(label_of, self.matching.stored.loc[left].itertuples()), 5)
            notices.append(f"Ranked too, though retired, gone or changed: {names}.")
        if names_a_model(collected.encoder) and not self.matching.is_present.all():
            collected = collected._replace(encoder=None)
            notices.append("Some items have gone or changed, so the stored --encoder is not used.")
        return collected._replace(notices=(*notices, *collected.notices))

    def for_fit(self, is_wanted: np.ndarray | None = None) -> Judged:
        """Returns the answers about the items that are present, or else about those wanted."""
        if (source := self.matching.source) is None:
            raise InputError(f"{self.trouble} confdiff rank needs no items.")
        is_wanted = self.matching.is_present if is_wanted is None else is_wanted
        rows = np.where(is_wanted, np.cumsum(is_wanted) - 1, -1)
        return self._about(source.items.take(self.matching.rows[is_wanted]), rows)

    def for_choosing(self) -> Judged:
        """Returns the answers about the items that are shown. Only a ranking knows the systems."""
        if not self.collection.ranks:
            return self.for_fit(self.matching.is_shown)
        return self.with_roles(self._with_hidden_facts().for_fit(self.matching.is_shown))

    def for_other(self, items: Items) -> Judged:
        """Returns the answers as being about the rows of another table of the same items."""
        stored, shown = self.matching.stored, self.collection.columns
        judged = np.unique(np.r_[self.pairs.item_a, self.pairs.item_b])
        needed = judged[self.matching.is_present[judged]] if self.matching.source else judged
        rows, has_ids = np.full(len(stored), -1), self.matching.has_ids
        hashes = contents.of_items(items, shown)
        if any(hashes) and (items.ids is None or not has_ids):
            by_content = Source(dataclasses.replace(items, ids=None), hashes, [""] * len(hashes))
            rows = Matching.of(stored, by_content).rows
        if (rows[needed] < 0).any() and items.ids is not None:
            could_be_rows = not has_ids or stored.content.isna().all()
            if could_be_rows and migrations.are_shifted_row_numbers(stored.id, items.ids.tolist()):
                raise InputError(
                    f"The items of {self.folder} had no ids, so those of {items.source} "
                    f"cannot be matched with them. Keep {listed(shown)} in it as the judges saw "
                    f"them, or use the ids that {ANSWERS_CSV} gives."
                )
            rows = cells.lookup(pa.array(stored.id, cells.TEXT), cells.arrow(items.ids))
        if len(missing := needed[rows[needed] < 0]):
            raise InputError(
                f"{items.source} lacks {len(missing):,} of the items that were judged in "
                f"{self.folder}, such as {quote(label_of(stored.loc[missing[0]]))}."
            )
        if any(hashes):  # Naming the edited file does not make its changed items the ones judged.
            differs = np.array(hashes, object)[rows] != stored.content
            rows = np.where(differs & (stored.state == CHANGED), -1, rows)
        return self._about(items, rows)

    def _with_hidden_facts(self) -> Self:
        if not ((source := self.matching.source) and source.outputs):
            return self
        whole = dataclasses.replace(source, items=source.outputs.items)
        return self._replace(matching=dataclasses.replace(self.matching, source=whole))

    def with_roles(self, judged: Judged) -> Judged:
        """Names the columns of prompts and of systems, if the items have both."""
        if not ((source := self.matching.source) and source.outputs):
            return judged
        table = judged.items.features
        within, by = (frames.match(table, n) for n in (source.outputs.within, source.outputs.by))
        return judged._replace(within=within if by else None, by=by if within else None)

    def _about(self, items: Items, row_of: np.ndarray) -> Judged:
        """`row_of` has each item's row in `items`, or -1."""
        pairs, singles, stored = self.pairs, self.singles, self.matching.stored
        own = model_answers_in(self.folder)
        asked = [*own, *self.more_model_answers]
        if pairs.empty and not asked:
            raise InputError(f"{self.folder} has no judged pairs yet.")
        numbers, (judge, names) = pairs[["item_a", "item_b"]].to_numpy(), pd.factorize(pairs.judge)
        judgments = Judgments.of(
            row_of[numbers],
            pairs.answer / self.collection.steps,
            kind=self.collection.answers,
            kind_reason="the judges were asked for those",
            judge=judge,
            judge_names=tuple(names),
            at_random=pairs.at_random,
            source_row=_FIRST_ROW + np.arange(len(pairs)),
            file_names=(ANSWERS_CSV,),
        ).asking(self.collection.question)
        counts = f"{len(pairs):,} pairs, {len(singles):,} yes/no answers"
        notices = [*items.notices, f"{self.folder}: {counts}."]
        if not (is_kept := judgments.rows.min(axis=1) >= 0).all():
            lost = stored.loc[np.unique(numbers[judgments.rows < 0])].itertuples()
            notices.append(
                f"Left out {np.sum(~is_kept):,} pairs, whose items have gone or changed: "
                f"{listed(map(label_of, lost), 5)}. confdiff rank still uses them."
            )
        singles, labelled = singles[row_of[singles.item_a] >= 0], None
        if len(singles):
            rows, labels = row_of[singles.item_a], singles.answer.to_numpy(np.int32)
            features = Items(items.features.take(rows), None)
            labelled = LabelledItems(features, labels, (), rows, singles.judge.to_numpy(object))
        judgments = judgments.take(is_kept)
        if asked:
            _, judgments = joining.with_answers_of(
                asked, items, judgments if len(judgments) else None, notices, optional=own
            )
        kinds, encoder = self.collection.kinds, self.collection.encoder
        return Judged(items, judgments, tuple(notices), labelled, kinds, encoder)


def read_folder(
    folder: Path,
    items: Items | None = None,
    options: Options = DEFAULTS,
    *,
    for_ranking: bool = False,
    model_answers: Sequence[Path] = (),
) -> Judged:
    """Returns a collection's items and its answers so far. Any `items` replace its own."""
    for name, value in vars(options).items():
        if value and name not in _FLAGS_FOR_ITEMS | _FLAGS_FOR_OUTPUTS | _OTHERS_THAT_APPLY:
            raise InputError(
                f"--{name.replace('_', '-')} is for files of pairs, and {folder} is a collection. "
                f"Leave it out, or download {ANSWERS_CSV} from the organiser's page."
            )
    collection = Collection.read(folder)
    backups.guard(folder)
    snapshot = Snapshot.of(
        folder, collection, lambda: read_again(folder, collection, options.features)
    )._replace(more_model_answers=model_answers)
    _check_nothing_is_in_doubt(snapshot)
    if items is not None:
        collected = snapshot.for_other(items)
    else:
        collected = snapshot.for_ranking() if for_ranking else snapshot.for_fit()
        if source := snapshot.matching.source:
            known = [*source.items.features, *source.items.ignored]
            roles.check_named("--ignore", options.ignore, known)
        kept = roles.keys(collected.items.features) - roles.keys(options.ignore)
        collected = collected._replace(items=only(collected.items, kept))
    collected = snapshot.with_roles(collected) if for_ranking else collected
    judgments = collected.judgments
    if options.reverse:
        judgments = dataclasses.replace(judgments, answer=-judgments.answer)
    if options.answers:
        judgments = judgments.taken_as(options.answers, "--answers says so")
    return collected._replace(judgments=judgments)


def _check_nothing_is_in_doubt(snapshot: Snapshot) -> None:
    """Refuses to apply the answers of version 1 to items that may have been edited since."""
    matching, pairs, trouble = snapshot.matching, snapshot.pairs, snapshot.trouble
    if trouble and matching.stored.content.isna().all() and not isinstance(trouble, NoRowsError):
        raise trouble
    if matching.source and matching.is_in_doubt[np.r_[pairs.item_a, pairs.item_b]].any():
        file = matching.source.items.source
        raise InputError(f"{file} {migrations.DIFFERS}: confdiff collect {snapshot.folder}")
