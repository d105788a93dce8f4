"""Reading the best and the worst of a set of items as the pairs that they imply."""

import itertools
import re

import numpy as np

from confdiff_jax.analysis.tables import cells
from confdiff_jax.analysis.tables.columns import key, refuse
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.table import Table, stack

ID_COLUMNS = ("best", "worst", "bestitem", "worstitem", *(f"item{n}" for n in range(1, 21)))
_SIDES = ("item_rejected", "item_chosen")

_ITEM, _BEST, _WORST = (re.compile(p) for p in (r"item_?\d+", r"best(_?item)?", r"worst(_?item)?"))


def holds_sets(table: Table, options: Options) -> bool:
    """Returns whether the table has sets, and no flag asks for another reading."""
    items, best, worst = _columns(table)
    flags = options.col_a, options.col_chosen, options.col_diff, options.col_rating
    return len(items) > 2 and len(best) == len(worst) == 1 and not any(flags)


def as_pairs(table: Table, notices: list[str]) -> Table:
    """Returns a row for each implied pair, which keeps its set's row number and other columns.

    The best is ahead of every other item, and every other item is ahead of the worst.
    """
    items, (best,), (worst,) = _columns(table)
    ids = stack("id", [table[name] for name in (*items, best, worst)])
    codes = cells.text(ids).dictionary_encode().indices.fill_null(-1).to_numpy()
    *shown, top, bottom = codes.reshape(-1, len(table))
    is_judged = (top >= 0) | (bottom >= 0)
    for name, chosen in ((best, top), (worst, bottom)):
        refuse(table[name], is_judged & (chosen < 0), "this is blank, and the other choice is not.")
        refuse(table[name], is_judged & (chosen != shown).all(axis=0), "{} is not in the set.")
    refuse(table[worst], is_judged & (top == bottom), "{} is both the best and the worst.")
    if not is_judged.all():
        notices.append(
            f"{table.source}: {np.sum(~is_judged):,} of {len(table):,} sets are not judged yet."
        )

    found = []
    for behind, ahead in itertools.permutations(range(len(items)), 2):
        is_known = (shown[ahead] == top) | (shown[behind] == bottom)
        is_pair = (shown[ahead] >= 0) & (shown[behind] >= 0) & (shown[ahead] != shown[behind])
        row = np.flatnonzero(is_judged & is_known & is_pair)
        found.append(np.c_[row, behind * len(table) + row, ahead * len(table) + row])
    row, *sides = np.concatenate(found)[np.argsort(np.concatenate(found)[:, 0], kind="stable")].T
    columns = [ids.take(side).renamed(name) for name, side in zip(_SIDES, sides, strict=True)]
    rest = table.without([*items, best, worst]).take(row)
    pairs = rest.with_columns([*columns, *(rest[name] for name in rest)])
    notices.append(f"{table.source}: read {is_judged.sum():,} best-worst sets, each as one answer.")
    return pairs


def _columns(table: Table) -> list[list[str]]:
    return [[name for name in table if p.fullmatch(key(name))] for p in (_ITEM, _BEST, _WORST)]
