"""The coordinates of the organiser's chart: held-out agreement against the number of pairs."""

import math
from typing import NamedTuple

from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.metrics import Estimate

_LOWEST_SHARE = 0.4  # A little below guessing.
_MOST_TICKS = 5


class Chart(NamedTuple):
    """`points` has each refit's pairs and agreement, and `judges` the agreement between judges.

    `x` and `y` give percentages of the plot's size, from its top left corner.
    """

    points: list[tuple[int, Estimate]]
    ticks: range
    judges: Estimate | None

    def x(self, pairs: int) -> float:
        return round(100 * pairs / self.ticks[-1], 2)

    def y(self, share: float) -> float:
        return round(100 * (1 - max(share, _LOWEST_SHARE)) / (1 - _LOWEST_SHARE), 2)


def of_history(history: list[Assessment]) -> Chart | None:
    """Returns the chart of these refits, or None if none has measured the agreement yet."""
    measured = {e.found.answers: e.found.agreement for e in history if e.found.agreement}
    if not measured:
        return None
    step = _round_step(max(measured) / _MOST_TICKS)
    ticks = range(0, max(measured) + step, step)
    return Chart(sorted(measured.items()), ticks, history[-1].found.judge_agreement)


def _round_step(least: float) -> int:
    """Returns the smallest of 1, 2, 5, 10, 20 and so on that is at least `least`.

    >>> _round_step(6), _round_step(130), _round_step(500)
    (10, 200, 500)
    """
    power = 10 ** max(0, math.floor(math.log10(least)))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
