"""Reading a collection's answers for `fit` and `rank`. It is safe while the server runs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax.collecting import assessments, database
from confdiff_jax.collecting.collection import Collection
from confdiff_jax.collecting.items import read_again
from confdiff_jax.errors import InputError
from confdiff_jax.judgments import Judgments
from confdiff_jax.tables import Column, Items, LabelledItems, Options, cells
from confdiff_jax.tables.columns import InFile, listed
from confdiff_jax.tables.options import DEFAULTS

ANSWERS_CSV = "answers.csv"
_FIRST_ROW = 2  # The first row of data in that file, as a spreadsheet counts.
_FLAGS_FOR_ITEMS = {"col_id", "sheet", "items_sheet", "decimal", "encoding", "ignore", "features"}
_FLAGS_THAT_APPLY = {*_FLAGS_FOR_ITEMS, "col_label", "answers", "each_question"}
_COLUMNS = ["item_a", "item_b", "answer", "judge", "at_random", "seconds", "finished_at"]


class Collected(NamedTuple):
    """What was read from a collection. `labelled` has the yes/no answers, if there are any."""

    collection: Collection
    items: Items
    judgments: Judgments
    labelled: LabelledItems | None
    notices: tuple[str, ...]


def read_folder(folder: Path, items: Items | None = None, options: Options = DEFAULTS) -> Collected:
    """Returns a collection's items and its answers so far.

    If `items` is given, it replaces the collection's own, and answers are matched to it by id.
    """
    for name, value in vars(options).items():
        if value and name not in _FLAGS_THAT_APPLY:
            raise InputError(
                f"--{name.replace('_', '-')} is for files of pairs, and {folder} is a collection. "
                f"Leave it out, or download {ANSWERS_CSV} from the organiser's page."
            )
    collection = Collection.read(folder)
    if items is None:
        own = read_again(folder, collection, also=options.features, ignore=options.ignore)
        collected = read_answers(folder, collection, own)
    else:
        collected = read_answers(folder, collection, items, by_id=True)
    if not options.answers:
        return collected
    judgments = collected.judgments.taken_as(options.answers, "--answers says so")
    return collected._replace(judgments=judgments)


def read_answers(
    folder: Path, collection: Collection, items: Items, *, by_id: bool = False
) -> Collected:
    """Returns a collection's answers as `Judgments` about items that are already read.

    Answers refer to items by position, or with `by_id` by the ids that the collection stored.
    """
    pairs, singles = stored_answers(folder)
    if pairs.empty:
        raise InputError(f"{folder} has no judged pairs yet.")
    stored = np.concatenate([pairs.item_a, pairs.item_b, singles.item_a])
    rows = items.positions(_stored_ids(folder).take(stored)) if by_id else stored
    judge, names = pd.factorize(pairs.judge)
    judgments = Judgments.of(
        rows[: 2 * len(pairs)].reshape(2, -1).T,
        pairs.answer / collection.steps,
        kind=collection.answers,
        kind_reason="the judges were asked for those",
        judge=judge,
        judge_names=tuple(names),
        at_random=pairs.at_random,
        source_row=_FIRST_ROW + np.arange(len(pairs)),
        file_names=(ANSWERS_CSV,),
    ).asking(collection.question)
    notices = [*items.notices, f"{folder}: {len(pairs):,} pairs, {len(singles):,} yes/no answers."]

    # A fit corrects a flagged judge's pairs but trusts every label, so their labels are dropped.
    latest = assessments.latest(assessments.read(folder))
    is_flagged = singles.judge.isin(latest.flags if latest else []).to_numpy()
    if is_flagged.any():
        flagged = listed(singles.judge[is_flagged].unique())
        notices.append(f"Left out the yes/no answers of {flagged}, whom the last refit flagged.")
    labelled = None
    if not is_flagged.all():
        labelled_rows = rows[2 * len(pairs) :][~is_flagged]
        features = items.features.take(labelled_rows)
        labels = singles.answer.to_numpy(np.int32)[~is_flagged]
        labelled = LabelledItems(Items(features, None), labels, (), labelled_rows)
    return Collected(collection, items, judgments, labelled, tuple(notices))


def stored_answers(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the answers about pairs, and those about single items, the oldest first."""
    rows = database.read(
        folder,
        "SELECT item_a, ifnull(item_b, -1), answer, name, at_random, seconds, finished_at "
        "FROM tasks JOIN judges ON judges.id = judge WHERE answer IS NOT NULL "
        "ORDER BY finished_at, tasks.id",
    )
    answers = pd.DataFrame(map(tuple, rows), columns=_COLUMNS)
    answers = answers.astype(dict.fromkeys(_COLUMNS[:3], int) | dict.fromkeys(_COLUMNS[5:], float))
    return answers[answers.item_b >= 0], answers[answers.item_b < 0]


def _stored_ids(folder: Path) -> Column:
    ids = [row[0] for row in database.read(folder, "SELECT id FROM items ORDER BY position")]
    origin = InFile(f"The items of {folder}", "id", pd.RangeIndex(1, len(ids) + 1))
    return Column("id", pa.array(ids, cells.TEXT), origin)
