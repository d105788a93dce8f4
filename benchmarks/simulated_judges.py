"""Simulated questions and judges, most of whom do not answer as the model assumes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

FEATURES, JUDGES = 6, 5


class Question(NamedTuple):
    """The log-odds of a yes are `slope` · (a mix of features, and `hidden` noise) + `bias`."""

    slope: float
    bias: float = 0.0
    hidden: float = 0.2
    cluster_gap: float = 0.0

    def items(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the features and the true log-odds."""
        X = rng.normal(size=(count, FEATURES))
        X[:, 0] += self.cluster_gap * rng.choice([-0.5, 0.5], count)
        return X, self._log_odds(X, rng.normal(size=count))

    def best_probabilities(self, X: np.ndarray) -> np.ndarray:
        """Returns the probabilities of a model that knows all that the features can tell."""
        points, weights = np.polynomial.hermite_e.hermegauss(15)
        return weights @ expit(self._log_odds(X, points[:, None])) / weights.sum()

    def _log_odds(self, X: np.ndarray, noise: np.ndarray) -> np.ndarray:
        signal = 0.8 * X[:, 0] + 0.5 * X[:, 1] + 0.4 * np.abs(X[:, 2]) - 0.32
        return self.slope * (signal + self.hidden * noise) + self.bias


class Study(NamedTuple):
    """What the judges are shown: `(n, 2)` log-odds, `(n, 2, features)` items, and who judges."""

    log_odds: np.ndarray
    items: np.ndarray
    judge: np.ndarray
    rng: np.random.Generator

    def gaps(self, noise: float = 0.6, taste: np.ndarray | float = 0.0) -> np.ndarray:
        """Returns the gaps in standard deviations, as judges with noise and tastes see them."""
        own = (
            self.rng.normal(size=(JUDGES, FEATURES))
            * np.c_[taste + np.zeros(JUDGES)]
            / FEATURES**0.5
        )
        seen = self.log_odds / self.log_odds.std() + np.einsum(
            "nsf,nf->ns", self.items, own[self.judge]
        )
        return np.diff(seen)[:, 0] + self.rng.normal(0, noise, len(seen))

    def differences(self, noise: float = 0.0, sureness: float = 1.0) -> np.ndarray:
        exact = np.diff(expit(sureness * self.log_odds))[:, 0]
        return np.clip(exact + self.rng.normal(0, noise, len(exact)), -1, 1)


def buttons(values: np.ndarray) -> np.ndarray:
    return np.clip(np.round(3 * values), -3, 3) / 3


def unequal(study: Study) -> np.ndarray:
    """One judge with a taste, one who guesses, one bold and two timid ones."""
    gaps = study.gaps(taste=np.array([1.0, 0, 0, 0, 0]))
    gaps = np.where(study.judge == 1, study.rng.permutation(gaps), gaps)
    return buttons(gaps * np.array([0.5, 0.5, 1, 0.25, 0.25])[study.judge])


class Kind(NamedTuple):
    question: Question
    answers: Callable[[Study], np.ndarray]
    follows_the_gap: bool = True
    efforts: tuple[float, ...] = (1,) * JUDGES


HARD, HARD_RARE, CLEAR_RARE, CLEAR = Question(1), Question(1.1, -1.5), Question(4, -4), Question(7)
KINDS = {
    "bold buttons, hard question": Kind(HARD, lambda s: buttons(0.8 * s.gaps())),
    "bold buttons, 22% positive": Kind(HARD_RARE, lambda s: buttons(0.8 * s.gaps())),
    "buttons, clear classes, 18% positive": Kind(CLEAR_RARE, lambda s: buttons(0.5 * s.gaps())),
    "careful buttons, hard question": Kind(HARD, lambda s: buttons(0.45 * s.gaps(0.2))),
    "timid buttons": Kind(HARD_RARE, lambda s: buttons(0.2 * s.gaps())),
    "buttons, two clusters": Kind(
        Question(0.8, cluster_gap=4), lambda s: buttons(0.5 * s.gaps(0.3))
    ),
    "a slider": Kind(HARD_RARE, lambda s: np.clip(0.3 * s.gaps(0.3), -1, 1)),
    "picks": Kind(CLEAR_RARE, lambda s: np.sign(s.gaps())),
    "picks and ties, with tastes": Kind(HARD, lambda s: np.sign(np.round(s.gaps(taste=0.7)))),
    "buttons, very unequal judges": Kind(CLEAR, unequal, efforts=(12, 3, 2, 2, 1)),
    "exact differences": Kind(CLEAR, Study.differences, False),
    "exact differences, hard question": Kind(HARD_RARE, Study.differences, False),
    "noisy seven-point differences": Kind(CLEAR, lambda s: buttons(s.differences(0.15)), False),
    "noisy differences, 5% positive": Kind(Question(5, -8.6), lambda s: s.differences(0.15), False),
    "timid differences": Kind(CLEAR_RARE, lambda s: s.differences(0.1) / 2, False),
}
OVERCONFIDENT = Kind(Question(2), lambda s: s.differences(0.05, sureness=4), False)
"""These answers are exactly those of honest judges about another question. Only labels can tell."""


def study_of(kind: Kind, rng: np.random.Generator, items: int = 300, answers: int = 400) -> tuple:
    """Returns the features, their log-odds, the pairs, the answers and their judges."""
    X, log_odds = kind.question.items(rng, items)
    first = rng.integers(items, size=answers)
    rows = np.c_[first, (first + rng.integers(1, items, size=answers)) % items]
    judge = rng.choice(JUDGES, answers, p=np.divide(kind.efforts, sum(kind.efforts)))
    return X, log_odds, rows, kind.answers(Study(log_odds[rows], X[rows], judge, rng)), judge
