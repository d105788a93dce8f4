"""Numbers as the advice and the reports write them. None is ever a negative zero."""

import math

from confdiff_jax.metrics import Estimate


def percent(share: float) -> str:
    """Returns a whole percentage, or one with a decimal if it is close to 0% or 100%."""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.015 else f"{share:z.0%}"


def interval(share: Estimate) -> str:
    return f"{percent(share.low)} to {percent(share.high)}"


def with_interval(share: Estimate, of: str = "") -> str:
    return f"{percent(share.value)}{of} ({interval(share)})"


def score(estimate: Estimate) -> str:
    return f"{estimate.value:z.2f} ({estimate.low:z.2f} to {estimate.high:z.2f})"


def points(gain: float) -> str:
    """Returns a gain of at least half a percentage point, rounded down to a half.

    >>> points(0.007), points(0.012), points(0.038)
    ('about half a point', 'about 1 point', 'about 3.5 points')
    """
    halves = math.floor(200 * gain + 1e-9)
    return f"about {halves / 2:g} point{'s' * (halves > 2)}" if halves > 1 else "about half a point"


def roughly(count: float, noun: str) -> str:
    """Returns a count to two significant figures, with its noun.

    >>> roughly(1, "more pair"), roughly(1234, "item")
    ('1 more pair', '1,200 items')
    """
    return counted(int(float(f"{max(count, 1):.2g}")), noun)


def counted(count: int, noun: str) -> str:
    """Returns a count with its noun, such as "1 judge" or "1,200 answers"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
