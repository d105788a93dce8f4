"""What the user is able to do about a result."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Circumstances:
    """What a collection knows and a fit does not. The defaults are for answers in files.

    Attributes:
        items: those that a fit would use, and those that are yet to be judged.
        unmeasured: the pairs that were judged since the figures were worked out.
        pairs_left, labels_left: how many more its judges can be asked, or None for any number.
        ranks, pairs_within: its purpose is a ranking; it pairs items only within groups.
        pace: the seconds that an answer takes.
    """

    is_collection: bool = False
    unmeasured: int = 0
    items: int = 0
    pairs_left: int | None = None
    labels_left: int | None = None
    ranks: bool = False
    pairs_within: bool = False
    pace: float | None = None
