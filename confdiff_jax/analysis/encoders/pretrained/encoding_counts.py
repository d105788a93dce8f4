"""Counting what was encoded across many calls, so that the user is told once."""

import collections
import contextlib
import contextvars
import dataclasses
import warnings
from collections.abc import Iterator
from pathlib import Path

from confdiff_jax._support.errors import ConfDiffWarning
from confdiff_jax._support.progress import notice


@dataclasses.dataclass
class EncodingCounts:
    """Counts of distinct inputs, keyed by a phrase such as "texts of 'title'".

    With `show_bars` None, only long work gets a progress bar.
    """

    show_bars: bool | None
    unwritable_cache: Path | None = None
    seen: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    encoded: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    cut: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)

    def truncation_notices(self) -> list[str]:
        """Returns a notice for each column in which some texts were cut short."""
        return [
            f"{count:,} of {self.seen[what]:,} {what} were cut short, since the encoder reads only "
            "their start. The built-in features read all of each."
            for what, count in (+self.cut).items()
        ]


_current: contextvars.ContextVar[EncodingCounts | None] = contextvars.ContextVar(
    "counts", default=None
)


@contextlib.contextmanager
def reporting(*, show_bars: bool = True) -> Iterator[None]:
    """Shows the progress of any encoding within the block, and afterwards says what was done."""
    token = _current.set(counts := EncodingCounts(show_bars))
    try:
        yield
    finally:
        _current.reset(token)
    for what, count in counts.seen.items():
        new = counts.encoded[what]
        notice(f"Encoded {new:,} {what}, and found {count - new:,} in the cache.")
    for text in counts.truncation_notices():
        notice(text)
    if counts.unwritable_cache:
        notice(
            f"The cache {counts.unwritable_cache} cannot be written, so the next run will encode "
            "again. It is safe to delete, and CONFDIFF_CACHE_DIR chooses another folder."
        )


def is_reporting() -> bool:
    return _current.get() is not None


@contextlib.contextmanager
def counting() -> Iterator[EncodingCounts]:
    """Yields the counts of the enclosing `reporting` block.

    Outside such a block, it yields new counts, and afterwards only warns of texts that were cut
    short.
    """
    if counts := _current.get():
        yield counts
        return
    yield (counts := EncodingCounts(show_bars=None))
    for text in counts.truncation_notices():
        warnings.warn(text, ConfDiffWarning, stacklevel=3)
