"""A file of `confdiff ask` as one more judge's answers, beside people's.

Only differences between a model's confidences are used, never their level. A pair's two orders are
averaged, which cancels any lean toward a side.
"""

import dataclasses
import json
import shlex
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis import contents
from confdiff_jax.analysis.tables import Items, cells, frames, roles
from confdiff_jax.analysis.tables.columns import key, listed, quote
from confdiff_jax.analysis.tables.origins import Origin
from confdiff_jax.collecting.asking import answer_file
from confdiff_jax.judgments import Judgments

_ROUNDS = 3  # Each links all the items in a ring.
_TYPICAL_ANSWER = 0.3


def with_answers_of(
    paths: Sequence[Path],
    items: Items | None,
    judgments: Judgments | None,
    notices: list[str],
    optional: Collection[Path] = (),
) -> tuple[Items, Judgments]:
    """Adds each file's model as a judge. Items that are only ids grow by those that it names.

    An `optional` file that cannot be used is left out, if there are other answers.
    """
    for path, asked in _by_model(paths, notices):
        if items is None or (items.judged_only and items.features.columns.empty):
            items = _with_ids(items, asked, path)
        try:
            own, first_share = _answers(asked, items, path, notices)
        except InputError as error:
            if path not in optional or judgments is None:
                raise
            notices.append(f"Left out a model's answers: {error}")
            continue
        name = str(asked.model[0])
        if judgments and key(name) in roles.keys(map(str, judgments.judge_names)):
            name = f"{name} ({path.stem})"
        judgments = _joined(judgments, own, name, asked.question[0], first_share, path)
    assert items is not None and judgments is not None
    return items, judgments


def _by_model(paths: Sequence[Path], notices: list[str]) -> Iterable[tuple[Path, pd.DataFrame]]:
    """Returns the files' rows. Files of one model and prompt are joined, and the newest wins."""
    found: dict[tuple[str, ...], tuple[Path, pd.DataFrame]] = {}
    for path in paths:
        asked = pd.DataFrame(answer_file.read(path), dtype=object)
        if (name := (asked.model[0], asked.prompt[0], asked["columns"][0])) in found:
            notices.append(f"{path} is joined to {found[name][0]}, of the same model and prompt.")
            path, earlier = found[name]
            asked = pd.concat([earlier, asked])
        asked = asked.sort_values("asked_at", kind="stable")
        found[name] = path, asked.drop_duplicates(answer_file.ABOUT, keep="last", ignore_index=True)
    return found.values()


def _answers(
    asked: pd.DataFrame, items: Items, path: Path, notices: list[str]
) -> tuple[Judgments, float | None]:
    """Returns pairs of the items' rows, and how often the model chose the item shown first."""
    sides = "a" if asked.item_b.isna().all() else "ab"
    rows, log_odds = _rows_of(asked, sides, items, path), asked.log_odds.to_numpy(float)
    is_known, is_answered = rows.min(axis=1) >= 0, np.isfinite(log_odds)
    left_out = {"blank": ~is_answered, "about other or changed items": is_answered & ~is_known}
    told = "".join(
        f", {some.sum():,} of them {why}" for why, some in left_out.items() if some.any()
    )
    notices.append(
        f"{path}: {len(asked):,} model-labelled answers by {quote(asked.model[0])}{told}."
    )
    rows, log_odds = rows[is_known & is_answered], log_odds[is_known & is_answered]
    if sides == "a":
        order = np.argsort(rows[:, 0], kind="stable")
        rings = [np.random.default_rng(number).permutation(order) for number in range(_ROUNDS)]
        pairs = np.concatenate([np.c_[ring, np.roll(ring, 1)] for ring in rings])
        rows, gaps, first_share = rows[pairs, 0], np.diff(log_odds[pairs])[:, 0], None
    else:
        given = dict(zip(map(tuple, rows), log_odds, strict=True))
        both = [(a, b) for a, b in given if a < b and (b, a) in given]
        rows = np.array(both, int).reshape(-1, 2)
        gaps = np.array([given[a, b] - given[b, a] for a, b in both])
        first_share = float(np.mean(1 - np.sign(log_odds)) / 2) if both else None
    if not np.any(gaps):
        raise InputError(f"{path} has no two answers that tell items apart, so it cannot be used.")
    answer = np.clip(_TYPICAL_ANSWER * gaps / np.sqrt(np.mean(gaps**2)), -1, 1)
    reason = "they are differences of a model's confidences"
    return Judgments.of(rows, answer, kind="amounts", kind_reason=reason), first_share


def _rows_of(asked: pd.DataFrame, sides: str, items: Items, path: Path) -> np.ndarray:
    """Returns the items' rows by id or, if no id is known, by content.

    The row is -1 for an unknown item, and for one that has changed since the model saw it.
    """

    def rows_by(way: str, known: pa.Array) -> np.ndarray:
        wanted = (pa.array(asked[f"{way}_{side}"].fillna(""), cells.TEXT) for side in sides)
        return np.transpose([cells.lookup(each, known) for each in wanted])

    seen = json.loads(asked["columns"][0])
    now = np.array(contents.of_items(items, seen), object)
    rows = np.full((len(asked), len(sides)), -1)
    if items.ids is not None:
        rows = rows_by("item", cells.arrow(items.ids))
    if rows.max() >= 0:
        then = asked[[f"content_{side}" for side in sides]].to_numpy()
        # Where an item's content is not at hand, it is taken to be the last that the model saw.
        last = pd.Series(then.ravel()).groupby(rows.ravel()).transform("last").to_numpy()
        current = np.where(pd.isna(now[rows]), last.reshape(rows.shape), now[rows])
        rows = np.where(current == then, rows, -1)
    if seen and rows.max() < 0:
        rows = rows_by("content", pa.array(now, cells.TEXT))
    if rows.max() < 0:
        raise InputError(
            f"{path} is about none of the items of {items.source} as they are now. Give "
            f"the items that the model saw, with the columns {listed(seen)}, or ask it again."
        )
    return rows


def _with_ids(items: Items | None, asked: pd.DataFrame, path: Path) -> Items:
    if asked.item_a.equals(asked.content_a):
        raise InputError(f"The items of {path} had no ids. Pass --items with the table of them.")
    ids = pd.concat([asked.item_a, asked.item_b]).dropna()
    earlier = [] if items is None or items.ids is None else [items.ids]
    new = pa.array(ids[~ids.isin(earlier[0].tolist() if earlier else [])].unique(), cells.TEXT)
    more = frames.of_arrays({"item_a": new}, range(len(new)), Origin(str(path)))
    column = frames.stack("id", [*earlier, more["item_a"]])
    table = frames.assembled({}, len(column), items.source if items else str(path))
    return Items(table, column, judged_only=True)


def _joined(
    people: Judgments | None,
    own: Judgments,
    name: str,
    question: str,
    first_share: float | None,
    path: Path,
) -> Judgments:
    start = own.take(slice(0)).asking(question) if people is None else people
    asked = start.question_names
    if len(asked) > 1 and question not in asked:
        where = shlex.quote(f"{start.question_column}={asked[0]}")
        raise InputError(
            f"People answered {len(asked)} questions, and {path} answers one. Say which it goes "
            f"with, as in --where {where}."
        )
    judge, count = len(start.judge_names), len(own)
    own = dataclasses.replace(
        own,
        judge=np.full(count, judge, np.int32),
        question=np.full(
            count, asked.index(question) if len(asked) > 1 else len(asked) - 1, np.int32
        ),
        source_file=np.full(count, len(start.file_names), np.int32),
    )
    return dataclasses.replace(
        start.followed_by(own),
        judge_names=(*start.judge_names, name),
        file_names=(*start.file_names, path.name),
        model_judges=(*start.model_judges, judge),
        asked_judges=start.asked_judges | {judge: first_share},
    )
