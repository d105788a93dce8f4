"""Forecasting a model's agreement with the judges, if its scores had less noise in them.

A score is a signal plus noise, and `noise` below is the ratio of their variances. If scores and
answers are jointly normal with correlation ρ, they agree on the order of a pair with probability
½ + asin(ρ)/π, and noise lowers ρ by the factor 1/√(1 + noise). So one measured agreement at a
known noise gives the agreement at any other. `benchmarks/advice.py` checks this by following it.
"""

import math
from typing import NamedTuple


class Forecast(NamedTuple):
    """What more work should add to the agreement, as shares of the pairs.

    Attributes:
        more_pairs: from as many answers again, drawn as these were.
        new_items: from as many answers again about as many new items. It is None for a ranking.
        in_order: what as many answers again add to a ranking's share of pairs in the true order.
        new_judges: the same, if they come from as many new judges. It is None unless the judges'
            tastes are most of the noise.
    """

    more_pairs: float
    new_items: float | None = None
    in_order: float | None = None
    new_judges: float | None = None


def agreement_at(noise: float, *, measured: float, at_noise: float) -> float:
    """Returns the agreement at this noise, given the one `measured` at another.

    >>> round(agreement_at(1.0, measured=0.7, at_noise=1.0), 3)
    0.7
    >>> round(agreement_at(0.0, measured=0.7, at_noise=1.0), 3)
    0.812
    """
    correlation = math.sin(math.pi * max(measured - 0.5, 0))
    without_noise = min(correlation * math.sqrt(1 + at_noise), 1)
    return 0.5 + math.asin(without_noise / math.sqrt(1 + noise)) / math.pi


def answers_to_reach(goal: float, reliability: float, answers: int) -> int | None:
    """Returns how many more answers would reach the goal, by Spearman and Brown's formula.

    Returns None if the reliability is too low to extrapolate from.

    >>> answers_to_reach(0.8, 0.5, 100), answers_to_reach(0.8, 0.9, 100)
    (300, 0)
    """
    if reliability < 0.2:
        return None
    factor = goal * (1 - reliability) / (reliability * (1 - goal))
    return max(round(answers * (factor - 1)), 0)
