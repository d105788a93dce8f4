"""The coordinates of the organiser's chart: held-out agreement against the number of pairs."""

import math
from typing import NamedTuple

from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.metrics import Estimate

_LOWEST_SHARE = 0.4  # A little below guessing.
_MOST_TICKS = 5


class Point(NamedTuple):
    """One refit. Coordinates are percentages of the plot's size, from its top left corner."""

    pairs: int
    agreement: Estimate
    x: float
    y: float
    y_low: float
    y_high: float


class Chart(NamedTuple):
    """The ticks map values to coordinates. `judges` is the y of the agreement between judges."""

    points: list[Point]
    x_ticks: dict[int, float]
    y_ticks: dict[float, float]
    judges: float | None


def of_history(history: list[Assessment]) -> Chart | None:
    """Returns the chart of these refits, or None if none has measured the agreement yet."""
    measured = {e.found.answers: e.found.agreement for e in history if e.found.agreement}
    if not measured:
        return None
    step = _round_step(max(measured) / _MOST_TICKS)
    end = step * math.ceil(max(measured) / step)

    def x(pairs: int) -> float:
        return round(100 * pairs / end, 2)

    def y(share: float) -> float:
        return round(100 * (1 - max(share, _LOWEST_SHARE)) / (1 - _LOWEST_SHARE), 2)

    between_judges = history[-1].found.judge_agreement
    return Chart(
        points=[
            Point(pairs, share, x(pairs), y(share.value), y(share.low), y(share.high))
            for pairs, share in sorted(measured.items())
        ],
        x_ticks={pairs: x(pairs) for pairs in range(0, end + 1, step)},
        y_ticks={tenths / 10: y(tenths / 10) for tenths in range(5, 11)},
        judges=y(between_judges.value) if between_judges else None,
    )


def _round_step(least: float) -> int:
    """Returns the smallest of 1, 2, 5, 10, 20 and so on that is at least `least`.

    >>> _round_step(6), _round_step(130), _round_step(500)
    (10, 200, 500)
    """
    power = 10 ** max(0, math.floor(math.log10(least)))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
