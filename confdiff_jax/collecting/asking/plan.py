"""Which items, or which pairs, a model is asked about."""

import collections
import itertools
from collections.abc import Iterator, Sequence

from confdiff_jax.analysis.contents import short_hash

Rows = tuple[int, ...]


def single_items(keys: Sequence[str]) -> list[Rows]:
    """Returns every item, shuffled, so that a limit leaves a random sample."""
    return [(row,) for row in _shuffled(range(len(keys)), keys, 0)]


def pairs(keys: Sequence[str], groups: Sequence[str], rounds: int) -> list[Rows]:
    """Returns each pair in both orders. A round links each group's items in a ring.

    A group with no more pairs than that would give has them all. The order comes from the items'
    `keys`, so most pairs stay the same when a few items come or go.
    """
    members = collections.defaultdict(list)
    for row, group in enumerate(groups):
        members[group].append(row)

    def of_group(rows: list[int]) -> Iterator[tuple[int, int]]:
        for number in range(rounds):
            ring = _shuffled(rows, keys, number)
            yield from zip(ring, [*ring[1:], ring[0]], strict=True)
        if len(rows) - 1 <= 2 * rounds:
            yield from itertools.combinations(rows, 2)

    each = (of_group(rows) for rows in members.values() if len(rows) > 1)
    in_turn = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*each)))
    return list(dict.fromkeys(order for a, b in in_turn for order in ((a, b), (b, a))))


def _shuffled(rows: Sequence[int], keys: Sequence[str], number: int) -> list[int]:
    return sorted(rows, key=lambda row: short_hash(f"{number} {keys[row]}"))
