"""The columns that say how many times an answer was given, and how much it matters."""

import shlex
from collections.abc import Iterable, Sequence

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import limits, numbers, roles
from confdiff_jax.analysis.tables.columns import Column, key, quote, refuse
from confdiff_jax.analysis.tables.distinct import distinct_rows, is_constant_within
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.table import Table, stack
from confdiff_jax.judgments import pair_keys


def pop_counts(
    table: Table,
    options: Options,
    notices: list[str],
    *,
    item_columns: Iterable[str],
    are_ratings: bool,
) -> tuple[Table, np.ndarray | None]:
    """Returns the table without its column of counts, and the checked counts if it has one.

    `item_columns` are the features that the items have elsewhere, which a flag may mean instead.
    """
    taken = roles.keys([*options.ignore, *(options.context or ()), options.col_weight])
    taken |= roles.keys(options.features) - roles.keys(item_columns)
    name = table.find(options.col_count, "--col-count", *({"count"} - taken))
    if name is None:
        return table, None
    if are_ratings and options.col_count is None and _may_describe_items(table, name, options):
        if key(name) in roles.asked_for(options):
            return table, None
        raise InputError(
            f"{table.source}: if {name!r} says how many times each rating was given, pass "
            f"--col-count {name}. If it describes the item, pass --kind {name}=number to use it, "
            f"or --ignore {name}."
        )
    values = _checked(table, name, "count")
    refuse(table[name], values % 1 != 0, f"the count {{}} is not whole. {_as_weights(name)}")
    notices.append(f"{table.source}: {quote(name)} says how many times each answer was given.")
    return table.without([name]), as_counts(values, table.source, name)


def pop_weights(
    table: Table, options: Options, *, has_features: bool
) -> tuple[Table, np.ndarray, str | None]:
    """Returns the table without its column of weights, the checked weights or ones, and its name.

    If it `has_features` under their plain names, as ratings may, `weight` could be one of those.
    """
    taken = roles.asked_for(options) | roles.keys(options.ignore)
    name = table.find(options.col_weight, "--col-weight", *({"weight"} - taken))
    if name is None:
        return table, np.ones(len(table), np.float32), None
    if has_features and options.col_weight is None:
        raise InputError(
            f"{table.source}: if {name!r} says how much each rating matters, pass --col-weight "
            f"{name}. If it describes the item, pass --kind {name}=number."
        )
    return table.without([name]), _checked(table, name, "weight").astype(np.float32), name


def is_tally(
    weight: np.ndarray,
    answer: np.ndarray,
    sides: Iterable[list[Column]],
    shared: Sequence[Column | np.ndarray],
) -> bool:
    """Returns whether the weights of these pairs can only be counts of each outcome.

    They must be whole, no pair may have one outcome twice, and most pairs must have several.
    `sides` tell the items apart, and `shared` the judges and the questions.
    """
    if (weight % 1).any() or weight.max() == 1:
        return False
    item = distinct_rows((stack("side", both) for both in sides), 2 * len(answer))[0]
    rows = item.reshape(2, -1).T
    pair = distinct_rows([pair_keys(rows), *shared], len(rows))[0]
    # Only who won is an outcome, since two judges' amounts nearly always differ.
    outcome = (np.sign(answer) * np.sign(rows[:, 1] - rows[:, 0])).astype(np.int64)
    is_listed_once = len(distinct_rows([pair, outcome], len(pair))[1]) == len(pair)
    return is_listed_once and bool(np.mean(np.bincount(pair) > 1) > 0.5)


def as_counts(values: np.ndarray, source: str, name: str) -> np.ndarray:
    """Returns whole numbers as integers, and refuses more answers than memory is likely to hold."""
    if values.sum(dtype=float) > limits.COUNTED.most:
        error = limits.COUNTED.error(f"{source}: the sum of {quote(name)}")
        raise InputError(f"{error} {_as_weights(name)}")
    return values.astype(np.int32)


def _as_weights(name: str) -> str:
    return f"If it only says how much an answer matters, pass --col-weight {shlex.quote(name)}."


def _checked(table: Table, name: str, what: str) -> np.ndarray:
    column = table[name]
    values = numbers.parse(column)
    refuse(column, np.isnan(values), f"the {what} is blank.")
    refuse(column, values < 0, f"the {what} {{}} is negative.")
    refuse(column, values > np.finfo(np.float32).max, f"the {what} {{}} is too large.")
    if not values.astype(np.float32).any():
        raise InputError(f"{table.source}: every {what} in {name!r} is zero.")
    return values


def _may_describe_items(ratings: Table, name: str, options: Options) -> bool:
    """Returns whether a column has one value for each rated item, as a feature would."""
    ids = ratings.find(options.col_id, "--col-id", *roles.RATED_ID)
    return ids is None or is_constant_within(ratings[ids], ratings[name])
