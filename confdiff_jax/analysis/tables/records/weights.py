"""The columns that say how many times an answer was given, and how much it matters."""

import shlex

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import frames, limits, numbers, origins, roles
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.analysis.tables.distinct import distinct_rows, distinct_sides, is_constant_within
from confdiff_jax.analysis.tables.layouts import Layout, finding
from confdiff_jax.analysis.tables.layouts.ambiguity import asking
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.origins import refuse
from confdiff_jax.analysis.tables.records.items import Items
from confdiff_jax.judgments import pair_keys


def columns_of(layout: Layout, items: Items | None, options: Options) -> list[str | None]:
    """Returns the columns of counts and of weights. Beside ratings, either could be a feature."""
    frame, sides, found = layout.frame, layout.sides, []
    flags = {"count": options.col_count, "weight": options.col_weight}
    elsewhere = roles.keys(items.features if items else sides.features if sides else ())
    taken = roles.keys([*options.ignore, *(options.context or ()), *flags.values()])
    taken |= roles.keys(options.features) - elsewhere
    for what, flag in flags.items():
        found.append(name := frames.find(frame, flag, f"--col-{what}", *({what} - taken)))
        if name is None or flag or sides:
            continue
        ids = finding.rated_ids(frame, options)
        is_constant = ids is None or is_constant_within(frame[ids], frame[name])
        if is_constant if what == "count" else items is None:
            readings = {
                f"it is each rating's {what}": {f"col_{what}": name},
                "it is a feature of the item": {"kind": f"{name}=number"},
                "it is not to be used": {"ignore": name},
            }
            raise asking(f"{origins.source(frame)}: what is {quote(name)}?", readings.items())
    return found


def checked(column: pd.Series, what: str) -> np.ndarray:
    """Returns the weights, or the counts as integers."""
    values = numbers.parse(column)
    refuse(column, np.isnan(values), f"the {what} is blank.")
    refuse(column, values < 0, f"the {what} {{}} is negative.")
    refuse(column, values > np.finfo(np.float32).max, f"the {what} {{}} is too large.")
    if not values.astype(np.float32).any():
        raise InputError(f"{origins.source(column)}: every {what} in {column.name!r} is zero.")
    if what == "weight":
        return values.astype(np.float32)
    advice = f"If it says how much an answer matters, pass --col-weight {shlex.quote(column.name)}"
    refuse(column, values % 1 != 0, f"the count {{}} is not whole. {advice}")
    if values.sum() > limits.COUNTED.most:
        error = limits.COUNTED.error(f"{origins.source(column)}: the sum of {quote(column.name)}")
        raise InputError(f"{error} {advice}")
    return values.astype(np.int32)


def meaning(column: pd.Series, pairs: tuple | None, notices: list[str]) -> str:
    """Returns "count" for weights that are a tally of these `pairs`, and otherwise "weight"."""
    source, name, flag = origins.source(column), quote(column.name), shlex.quote(column.name)
    if pairs and _is_tally(checked(column, "weight"), *pairs):
        notices.append(
            f"{source} lists each outcome of a pair once, so {name} is taken as how many times it "
            f"was given. If it is only a weight, pass --col-weight {flag}"
        )
        return "count"
    hint = f" If it says how many times each was given, pass --col-count {flag}" if pairs else ""
    notices.append(f"{source}: weighted each answer by {name}.{hint}")
    return "weight"


def _is_tally(weight: np.ndarray, answer: np.ndarray, sides: list, shared: list) -> bool:
    """Returns whether the weights of these pairs can only be counts of each outcome.

    They must be whole, no pair may have one outcome twice, and most pairs must have several.
    `sides` are the columns that tell the items apart, and `shared` the judges and the questions.
    """
    if (weight % 1).any() or weight.max() == 1:
        return False
    rows = distinct_sides(sides)
    pair = distinct_rows([pair_keys(rows), *shared], len(rows))[0]
    # Only who won is an outcome, since two judges' amounts nearly always differ.
    outcome = (np.sign(answer) * np.sign(rows[:, 1] - rows[:, 0])).astype(np.int64)
    is_listed_once = len(distinct_rows([pair, outcome], len(pair))[1]) == len(pair)
    return is_listed_once and bool(np.mean(np.bincount(pair) > 1) > 0.5)
