"""Sets of items that were judged at once: ranked, or with the best and the worst named."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax.analysis.tables import cells, frames, limits, numbers, origins, roles
from confdiff_jax.analysis.tables.columns import key, named, quote
from confdiff_jax.analysis.tables.layouts.sides import Sides
from confdiff_jax.analysis.tables.origins import refuse
from confdiff_jax.judgments import pair_keys

SIDES = Sides(("item_rejected", "item_chosen"), {}, ("rejected", "chosen"), winner_is_second=True)
PICKS_REASON = "sets give only an order"

_ITEMS = (r"item_?\d+", r"(item|entry)_?\d+_?id", r"entry_?\d+")  # In order of preference.
_RANKS = (r"rank_?\d+", r"(item|entry)_?\d+_?rank")
_MOST_RANKS_OF_TWO = 3  # 1 and 2, and 1.5 for a tie.


class Columns(NamedTuple):
    """The columns of a set's items, and either of their ranks or of the best and the worst."""

    items: list[str]
    ranks: list[str]
    ends: list[str]


def columns_of(frame: pd.DataFrame) -> Columns | None:
    """Returns the columns of sets, or None if the rows are not sets."""
    items, ranks = (max((named(frame, p) for p in each), key=len) for each in (_ITEMS, _RANKS))
    best, worst = (named(frame, f"{end}(_?item)?") for end in ("best", "worst"))
    if len(items) > 2 and len(best) == len(worst) == 1:
        return Columns(items, [], best + worst)
    if len(items) == 2:  # A pair's ranks may be features, such as players' places in a league.
        places = [text for name in ranks for text in cells.distinct_texts(frame[name])]
        if roles.keys(frame) & set(roles.ANSWERS) or len(set(places)) > _MOST_RANKS_OF_TWO:
            return None
    return Columns(items, ranks, []) if len(items) > 1 and ranks else None


def as_pairs(
    frame: pd.DataFrame, columns: Columns, notices: list[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Returns the pairs that the sets imply, and 1 where the chosen item is ahead, 0 for a tie."""
    items, names = columns.items, [*columns.items, *columns.ends]
    ids, source = frames.stack("id", [frame[name] for name in names]), origins.source(frame)
    codes = cells.text(ids).dictionary_encode().indices.fill_null(-1).to_numpy()
    codes = codes.reshape(-1, len(frame))
    ranks = (_given_ranks if columns.ranks else _implied_ranks)(frame, columns, codes)
    sizes, kind = np.sum(~np.isnan(ranks), axis=0), "ranked" if columns.ranks else "best-worst"
    limits.PAIRS_IN_SETS.check(sizes @ (sizes - 1) // 2, source)
    judged = f"{np.count_nonzero(sizes):,} of {len(frame):,}"
    notices.append(f"{source}: {judged} {kind} sets are judged.")

    found = []
    for behind, rank in enumerate(ranks):
        is_known = (ranks < rank) & (codes[: len(items)] != codes[behind])
        if columns.ranks:  # Between the best and the worst, items do not tie: no order was asked.
            is_known[behind + 1 :] |= ranks[behind + 1 :] == rank
        ahead, row = np.nonzero(is_known)
        found.append(np.c_[row, np.full(len(row), behind), ahead])
    pairs = np.concatenate(found)
    row, behind, ahead = pairs[pairs[:, 0].argsort(stable=True)].T
    both = (ids.iloc[place * len(frame) + row] for place in (behind, ahead))
    sides = dict(zip(SIDES.shown, both, strict=True))
    rest = frames.without(frame, [*names, *columns.ranks]).iloc[row]
    answer = np.sign(ranks[behind, row] - ranks[ahead, row])
    return frames.assembled(dict(rest.items()) | sides, len(row), source), answer


def _given_ranks(frame: pd.DataFrame, columns: Columns, codes: np.ndarray) -> np.ndarray:
    """Returns `(items, rows)` ranks, or NaN. `codes` number the items, with -1 for a blank."""
    item_at, rank_at = ({_number(name): name for name in each} for each in columns[:2])
    for number in sorted(item_at.keys() ^ rank_at.keys()):
        lone, lacking = (item_at, "rank") if number in item_at else (rank_at, "item")
        raise frames.missing(frame, f"{lacking}{number}", f"It goes with {quote(lone[number])}.")
    rank_columns = [frame[rank_at[_number(name)]] for name in columns.items]
    ranks = np.array([numbers.parse(each, "A rank is 1 for the best.") for each in rank_columns])
    is_ranked = ~np.isnan(ranks)
    is_judged = is_ranked.any(axis=0)
    for n, (name, column) in enumerate(zip(columns.items, rank_columns, strict=True)):
        is_shown = is_judged & (codes[n] >= 0)
        refuse(column, ranks[n] < 1, "the rank {} is below 1, which is the best.")
        refuse(column, is_ranked[n] & ~is_shown, f"there is a rank, but {quote(name)} is blank.")
        advice = "Give it the last rank if it was behind them, or else leave the item out."
        refuse(frame[name], is_shown & ~is_ranked[n], f"{{}} has no rank, but others do. {advice}")
        refuse(frame[name], is_shown & (codes[:n] == codes[n]).any(0), "{} is in the set twice.")
        refuse(frame[name], is_shown & ((codes >= 0).sum(0) == 1), "{} is alone in its set.")
    return ranks


def _implied_ranks(frame: pd.DataFrame, columns: Columns, codes: np.ndarray) -> np.ndarray:
    """As `_given_ranks`: 1 for the best, 3 for the worst and 2 for the rest."""
    shown, (top, bottom), (best, worst) = codes[:-2], codes[-2:], columns.ends
    is_judged = (top >= 0) | (bottom >= 0)
    for name, chosen in ((best, top), (worst, bottom)):
        refuse(frame[name], is_judged & (chosen < 0), "this is blank, and the other choice is not.")
        refuse(frame[name], is_judged & (chosen != shown).all(axis=0), "{} is not in the set.")
    refuse(frame[worst], is_judged & (top == bottom), "{} is both the best and the worst.")
    return np.where(is_judged & (shown >= 0), 2 - (shown == top) + (shown == bottom), np.nan)


def _number(name: str) -> int:
    return int(re.sub(r"\D", "", key(name)))


def are_whole_orders(group: np.ndarray, rows: np.ndarray, answer: np.ndarray) -> bool:
    """Returns whether each group has every pair of its items once, as one order would give them.

    `rows` are `(n, 2)` numbers of items. Groups that are all single pairs do not count.
    """
    members, place = np.unique(group[:, None].astype(np.int64) << 32 | rows, return_inverse=True)
    place, sizes = place.reshape(-1, 2), np.bincount(members >> 32)
    net_wins = np.bincount(place.ravel(), np.outer(answer, [-1, 1]).ravel())
    distinct = len(np.unique(pair_keys(place[place[:, 0] != place[:, 1]])))
    is_complete = len(rows) == distinct == sizes @ (sizes - 1) // 2 and sizes.max() > 2
    return is_complete and np.array_equal(np.sign(np.diff(net_wins[place])[:, 0]), answer)
