"""What was read from files or a collection. The server uses it, so it loads nothing that fits."""

from collections.abc import Mapping
from typing import NamedTuple

from confdiff_jax.analysis.tables import Items, LabelledItems
from confdiff_jax.judgments import Judgments


class Judged(NamedTuple):
    """Items and the answers about them. `kinds` and `encoder` say how to encode the items.

    If the items are outputs, `within` and `by` may name the columns of their prompts and systems.
    """

    items: Items
    judgments: Judgments
    notices: tuple[str, ...] = ()
    labelled: LabelledItems | None = None
    kinds: Mapping[str, str] = {}
    encoder: str | None = None
    within: str | None = None
    by: str | None = None
