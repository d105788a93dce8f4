"""Deciding what amounts mean: differences of probabilities, or grades of a gap in scores.

Two items that are both clearly positive have the same probability, so a difference of probabilities
is 0 for them. A judge who grades the gap still prefers one, and runs out of scale on large gaps.
"""

from typing import Literal, NamedTuple

import numpy as np
import scipy
from scipy.special import expit

from confdiff_jax.judgments import Judgments

AmountsAre = Literal["probabilities", "grades", "undecided"]

_MOST_PAIRS = 4_000
_LIKELY = 1.5  # Standard errors.
_LEAST_EXPLAINED = 0.03
_NEARLY_SURE, _LEAST_SURE_SHARE = 0.15, 0.5


class Meaning(NamedTuple):
    """What the amounts are, and why, as a clause to print after "because".

    Undecided amounts are fitted as differences of probabilities, but nothing is claimed from that.
    """

    amounts_are: AmountsAre
    reason: str

    @property
    def as_probabilities(self) -> bool:
        """Whether the amounts are fitted as differences of probabilities."""
        return self.amounts_are != "grades"

    def describe(self) -> str:
        """Returns a notice of the decision, and of how to overrule it."""
        said = {
            "probabilities": "The amounts are taken as differences of probabilities",
            "grades": "The amounts are taken as grades of how far one item is ahead",
            "undecided": "The amounts may or may not be differences of probabilities",
        }[self.amounts_are]
        others = " or ".join(
            name for name in ("probabilities", "grades") if name != self.amounts_are
        )
        return f"{said}, because {self.reason}. If you know better, pass --amounts {others}."


def decide(answers: Judgments, scores: np.ndarray) -> Meaning:
    """Returns the meaning that better predicts these answers.

    `scores` are `(n, 2)` log-odds, from a fit of differences of probabilities without that answer.
    Where neither meaning is ahead, only items that pile up at 0 or 1 speak for probabilities, since
    any small grade can be written as such a difference.
    """
    some = np.flatnonzero(answers.weight)[:: 1 + len(answers) // _MOST_PAIRS]
    c, root = answers.answer[some].astype(float), np.sqrt(answers.weight[some])
    g = (scores[some] - scores.mean()) / (scores.std() or 1)

    def as_probabilities(p: np.ndarray) -> np.ndarray:
        return root * (p[0] * np.diff(expit(p[1] + p[2] * g))[:, 0] - c)

    def as_grades(p: np.ndarray) -> np.ndarray:
        gap = p[1] * np.diff(g)[:, 0]
        return root * (p[0] * (p[2] * np.tanh(gap) + (1 - p[2]) * np.clip(gap, -1, 1)) - c)

    start = np.clip([1, scores.mean(), scores.std()], [0, -9, 0], [1, 9, 30])
    by_probabilities = scipy.optimize.least_squares(
        as_probabilities, start, bounds=([0, -9, 0], [1, 9, 30]), ftol=1e-4
    )
    by_grades = scipy.optimize.least_squares(
        as_grades, [0.9, 0.5, 0.5], bounds=(0, [1, 30, 1]), ftol=1e-4
    )
    gains = by_probabilities.fun**2 - by_grades.fun**2
    lead = gains.sum() / (np.linalg.norm(gains - gains.mean()) + 1e-12)
    probabilities = expit(by_probabilities.x[1] + by_probabilities.x[2] * g)
    sure = np.mean(np.minimum(probabilities, 1 - probabilities) < _NEARLY_SURE)
    best = min(by_probabilities.cost, by_grades.cost)
    if 2 * best > (1 - _LEAST_EXPLAINED) * np.sum((root * c) ** 2):
        return Meaning("undecided", "neither that nor a gap in scores predicts the answers")
    if lead > _LIKELY:
        return Meaning("grades", "they follow the gap between two scores more closely")
    if lead < -_LIKELY and sure >= _LEAST_SURE_SHARE:
        return Meaning("probabilities", "most items are clear cases, and two of a kind get a tie")
    return Meaning("undecided", "the answers fit grades of a gap in scores about as well")
