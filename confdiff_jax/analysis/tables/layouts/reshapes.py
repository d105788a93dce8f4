"""Giving each answer a row of its own, and leaving out the rows that are no answers."""

import itertools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, frames, origins, roles
from confdiff_jax.analysis.tables.columns import key, listed, named, quote
from confdiff_jax.analysis.tables.files import typed
from confdiff_jax.analysis.tables.layouts.scales import code_key
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.origins import refuse
from confdiff_jax.analysis.tables.tools import Tool

CHOICE = "choice"
"""The column for the answers that several columns held."""


def of_nested(frame: pd.DataFrame, tool: Tool) -> pd.DataFrame:
    """Returns a row for each judge in a tool's lists. A row with none is not judged yet."""
    assert tool.unnest is not None
    lists, source = {n: _lists(frame[n]) for n in named(frame, tool.lists)}, origins.source(frame)
    taken, found = [], []
    for row in range(len(frame)):
        place = f"{source}, row {frame.index[row]},"
        try:
            judges = list(tool.unnest({name: each[row] for name, each in lists.items()})) or [{}]
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"{place} has answers unlike those of {tool.name}.") from error
        taken += [row] * len(judges)
        found += [dict(typed.flat(fields, place)) for fields in judges]
    rows, names = frame.iloc[taken], dict.fromkeys(name for each in found for name in each)
    arrays = {name: cells.arrow([cells.spell(each.get(name)) for each in found]) for name in names}
    fields = frames.of_arrays(arrays, rows.index, origins.of(frame))
    own = [name for name in frame if name.startswith(tool.prefix) and name not in lists]
    columns = {name.removeprefix(tool.prefix): rows[name] for name in own}
    return frames.assembled(columns | dict(fields.items()), len(rows), source)


def of_listed_ratings(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Returns a row for each rating, if a row lists several. A list of judges goes with them."""
    if not any(text.startswith("[") for text in cells.distinct_texts(frame[name].head(100))):
        return frame
    judges = [
        n for n in roles.judge_columns(frame) if cells.text(frame[n])[0].as_py().startswith("[")
    ]
    lists = {each: _lists(frame[each]) for each in (name, *judges)}
    counts = np.array(list(map(len, lists[name])))
    rows = frame.iloc[np.repeat(np.arange(len(frame)), counts)]
    columns = dict(rows.items())
    for each, values in lists.items():
        differs = np.array(list(map(len, values))) != counts
        refuse(frame[each], differs, f"this list is not as long as that in {quote(name)}.")
        spelt = list(map(cells.spell, itertools.chain.from_iterable(values)))
        columns[each] = cells.with_values(rows[each], cells.arrow(spelt))
    return frames.assembled(columns, len(rows), origins.source(frame))


def _lists(column: pd.Series) -> list[list[Any]]:
    """Returns each cell as a list. Text may spell one as JSON or as Python does."""
    found = []
    for position, cell in enumerate(cells.arrow(column).to_pylist()):
        if isinstance(cell, str) and cell.startswith("["):
            try:
                cell = json.loads(cell if '"' in cell else cell.replace("'", '"'))
            except (ValueError, RecursionError):
                raise InputError(
                    f"{origins.where(column, position)}: not a list in JSON."
                ) from None
        found.append(cell if isinstance(cell, list) else [] if cell is None else [cell])
    return found


def of_columns(frame: pd.DataFrame, names: Sequence[str], about: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each cell of these columns. `about` has a row that describes each."""
    which, row = np.divmod(np.arange(len(names) * len(frame)), len(frame))
    own = {CHOICE: [frame[name] for name in names]} | dict(about.iloc[which].items())
    rest = frames.without(frame, [*names, *(frames.match(frame, name) for name in own)])
    return frames.assembled(own | dict(rest.iloc[row].items()), len(row), origins.source(frame))


def with_shown(frame: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """Adds the items that were shown: in each column of a survey, or in the rows with each key."""
    source = origins.source(frame)
    if which := frames.match(shown, "column"):
        names = [frames.match(frame, name or "") for name in cells.text(shown[which]).to_pylist()]
        repeats = named(frame, r".+_\(\d+\)")  # Titles that repeat were numbered, from (1).
        if not any(names) and len(repeats) == len(names):
            numbers = cells.text(shown[which]).to_pandas().str.extract(r"(\d+)")[0].astype(float)
            names = [repeats[int(n) - 1] for n in numbers.fillna(0).rank(method="first")]
        refuse(
            shown[which], pd.isna(names), f"{source} has no column {{}}. It has {listed(frame)}."
        )
        refuse(shown[which], pd.Index(names).duplicated(), "{} is listed twice.")
        return of_columns(frame, list(map(str, names)), frames.without(shown, [which]))
    shared = {name: theirs for name in shown if (theirs := frames.match(frame, name))}
    if len(shared) != 1:
        raise frames.missing(
            shown, "column", f"It needs that, or one column that {source} has too."
        )
    ((ours, theirs),) = shared.items()
    keys = cells.arrow(cells.ids(shown[ours]))
    refuse(shown[ours], cells.lookup(keys, keys) != np.arange(len(keys)), "{} is listed twice.")
    found = cells.lookup(cells.text(frame[theirs]), keys)
    refuse(frame[theirs], found < 0, f"{origins.source(shown)} has no {{}}.")
    columns = dict(frame.items()) | dict(frames.without(shown, [ours]).iloc[found].items())
    return frames.assembled(columns, len(frame), source)


def wanted_rows(
    frame: pd.DataFrame, tool: Tool, options: Options, notices: list[str]
) -> pd.DataFrame:
    """Returns the rows that `--where` selects, without rejected work, previews and their like."""
    wanted, source = options.wanted_values(), origins.source(frame)
    for columns, pattern in tool.not_answers:
        for name in (name for name in named(frame, columns) if key(name) not in wanted):
            if values := named(cells.distinct_texts(frame[name]), pattern):
                is_out = cells.lookup(cells.text(frame[name]), values) >= 0
                said = f"rows whose {quote(name)} is {listed(values, 3)}"
                notices.append(f"{source}: left out {said}: {is_out.sum():,} of {len(frame):,}.")
                if not len(frame := frame.iloc[~is_out]):
                    return frame
    for name, values in wanted.items():
        if named([name], roles.QUESTION) and not frames.match(frame, name):  # It is blank.
            kept, seen = np.full(len(frame), "" in values), "no such column"
        else:
            column, codes = frame[frames.find(frame, name, "--where")], set(map(code_key, values))
            found = cells.mapped(column, lambda text: code_key(text) in codes)  # noqa: B023
            kept = np.nan_to_num(found, nan="" in values) == 1
            seen = listed(cells.distinct_texts(column))
        if not len(frame := frame.iloc[kept]):
            notices.append(f"{source}: no {quote(name)} is {listed(values)}; it has {seen}.")
            break
        notices.append(f"{source}: --where kept {kept.sum():,} of {len(kept):,} rows.")
    return frame
