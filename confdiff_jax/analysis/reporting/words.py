"""Numbers as the advice and the reports write them."""

import math

from confdiff_jax.metrics import Estimate


def percent(share: float) -> str:
    """Returns a whole percentage, or one with a decimal if it is close to 0% or 100%."""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.015 else f"{share:.0%}"


def interval(share: Estimate) -> str:
    return f"{percent(share.low)} to {percent(share.high)}"


def points(gain: float) -> str:
    """Returns a gain in percentage points, rounded down to a half.

    >>> points(0.003), points(0.007), points(0.012), points(0.038)
    ('under half a point', 'about half a point', 'about 1 point', 'about 3.5 points')
    """
    halves = math.floor(200 * gain + 1e-9)
    if halves < 2:
        return f"{'about' if halves > 0 else 'under'} half a point"
    return f"about {halves / 2:g} point{'s' * (halves > 2)}"


def roughly(count: float) -> str:
    """Returns a count to two significant figures.

    >>> roughly(7), roughly(1234)
    ('7', '1,200')
    """
    return f"{int(float(f'{max(count, 1):.2g}')):,}"


def counted(count: int, noun: str) -> str:
    """Returns a count with its noun, such as "1 judge" or "1,200 answers"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
