"""Numbers as the advice and the reports write them. None is ever a negative zero."""

import math

from confdiff_jax.metrics import Estimate

_ELO_SIZED = 20


def percent(share: float) -> str:
    """Returns a whole percentage, or one with a decimal if it is close to 0% or 100%."""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.015 else f"{share:z.0%}"


def interval(share: Estimate) -> str:
    return f"{percent(share.low)} to {percent(share.high)}"


def with_interval(share: Estimate, of: str = "") -> str:
    return f"{percent(share.value)}{of} ({interval(share)})"


def score(estimate: Estimate) -> str:
    """Returns a score and its interval, in whole points if they are as large as Elo's.

    >>> score(Estimate(0.5, -0.001, 1)), score(Estimate(1010.4, 990, 1030.8))
    ('0.50 (0.00 to 1.00)', '1010 (990 to 1031)')
    """
    style = "z.2f" if max(map(abs, estimate)) < _ELO_SIZED else "z.0f"
    return f"{estimate.value:{style}} ({estimate.low:{style}} to {estimate.high:{style}})"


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
