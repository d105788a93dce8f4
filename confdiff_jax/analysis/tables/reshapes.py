"""Two reshapes that give each answer a row: of lists in a row, and of a column for each pair."""

import collections
import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, roles
from confdiff_jax.analysis.tables.columns import Column, InFile, refuse
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.reading import read_table
from confdiff_jax.analysis.tables.table import Table, stack
from confdiff_jax.analysis.tables.tools import Tool, matches, named


def of_lists(table: Table, tool: Tool) -> Table:
    """Returns a row for each judge in each row's lists. A row with none is not judged yet."""
    names = named(table, tool.lists)
    lists = pd.DataFrame({name: list(map(_as_list, table[name].tolist())) for name in names})
    answers = pd.Series([list(_records(row, tool)) for row in lists.to_dict("records")]).explode()
    fields = pd.json_normalize([each if isinstance(each, dict) else {} for each in answers])
    # A task's own fields are in `data`, if it has that, and the rest is bookkeeping.
    own = {
        name.removeprefix("data."): name
        for name in named(table, r"data\..+") or table.without(names)
    }
    rows = table.take(answers.index.to_numpy())
    columns = [rows[name].renamed(short) for short, name in own.items() if short not in fields]
    for name in fields:
        origin = InFile(table.source, name, rows.frame.index)
        columns.append(Column(name, cells.arrow(list(map(cells.spell, fields[name]))), origin))
    return rows.with_columns(columns)


def of_pair_columns(table: Table, tool: Tool, options: Options, text: list[str]) -> Table:
    """Returns a row for each respondent and each pair in the table that `--shown` names."""
    assert options.shown is not None
    shown = read_table(options.shown, text=["column", *text])
    which = shown[str(shown.find("column", "--shown, which needs column, item_a and item_b"))]
    names = [table.match(name or "") for name in cells.text(which).to_pylist()]
    refuse(which, pd.isna(names), f"{table.source} has no column {{}}.")
    refuse(which, pd.Index(names).duplicated(), "{} is listed twice.")
    cell = pd.DataFrame(index=range(len(table)), columns=range(len(names))).melt(ignore_index=False)
    rows, pairs = table.take(cell.index.to_numpy()), shown.take(cell.variable.to_numpy(int))
    columns = [stack("choice", [table[str(name)] for name in names])]
    columns += [pairs[name] for name in pairs.without([which.name])]
    rest = [name for name in table.without(names) if not pairs.match(name) and name != "choice"]
    if not (
        options.col_judge
        or any(named(table, p) for p in (tool.judge, *(j.pattern for j in roles.JUDGES)))
    ):
        numbers = cells.arrow([f"row {number}" for number in rows.frame.index])
        columns.append(Column("judge", numbers, InFile(table.source, "judge", rows.frame.index)))
    return rows.with_columns([*columns, *(rows[name] for name in rest)])


def _as_list(cell: Any) -> list[Any]:
    is_json = isinstance(cell, str) and cell.startswith("[")
    try:
        value = json.loads(cell) if is_json else cell
    except ValueError:
        raise InputError(
            f"{cell[:60]!r} is not a list in JSON. Export the answers as JSON."
        ) from None
    return value if isinstance(value, list) else [] if value is None else [value]


def _records(row: dict[Any, list[Any]], tool: Tool) -> Iterator[dict[str, Any]]:
    """Yields each judge's fields, from a list of records, or from lists beside a list of users."""
    by_judge: dict[Any, dict[str, Any]] = collections.defaultdict(dict)
    wanted = "|".join([tool.judge, tool.answers, *(column for column, _ in tool.not_answers)])
    for name, values in row.items():
        users = row.get(f"{name.removesuffix('.status')}.users")
        for user, value in zip(users, values, strict=False) if users else ():
            by_judge[user] |= {"judge": user, name: value}
        for record in (each for each in values if users is None and isinstance(each, dict)):
            results = {  # Label Studio lists each control's answer once more.
                f"result.{result.get('from_name')}": json.dumps(result.get("value"))
                for result in _as_list(record.get("result"))
                if isinstance(result, dict)
            }
            yield {k: v for k, v in record.items() if matches(wanted, k)} | results
    yield from by_judge.values()
