"""How likely an answer is, given the gap that its judge sees between the two items.

A new kind of answer is a subclass of `Likelihood`, which `observations.likelihood_for` returns.
"""

import abc
import dataclasses
import functools
from typing import ClassVar, Self

import numpy as np
from scipy import optimize
from scipy.special import expit, logit

GAP_PER_ANSWER = 4.0
"""The gap that an amount of 1 stands for. The sigmoid's slope at 0 is one over this."""

_FIRST_NOISE = (0.3 * GAP_PER_ANSWER) ** 2
_LEAST_NOISE = (0.04 * GAP_PER_ANSWER) ** 2  # Exact answers would make the problem singular.
_LEAST_CURVATURE = 1e-4
_FIRST_GAP_VARIANCE = 6.0  # Places the first cut points.
_ANSWERS_FOR_CUTS = 2_000


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Likelihood(abc.ABC):
    """Answers, with the parameters that say how they arise from gaps.

    Attributes:
        answer: `(n,)` from -1 to 1.
        weight: how many answers each counts for. The loss and its derivatives must be multiplied
            by it, since a fold holds an answer out by giving it a weight of 0.
        blur: the variance of the judge's own view, where that has no coefficient. It is added to
            the noise.
        uncertainty: the posterior variance of each gap.
    """

    answer: np.ndarray
    weight: np.ndarray
    blur: np.ndarray | float = 0.0
    uncertainty: np.ndarray | float = 0.0

    weighs_by_noise: ClassVar[bool] = True
    """Whether a judge whose answers stray further from the others' counts for less."""

    @property
    @abc.abstractmethod
    def description(self) -> str:
        """What a report's methods paragraph calls this model."""

    @abc.abstractmethod
    def loss(self, gaps: np.ndarray) -> float:
        """Returns the negative log-likelihood, up to a constant."""

    @abc.abstractmethod
    def derivatives(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the loss's slope and curvature in each gap."""

    @abc.abstractmethod
    def tuned(self, gaps: np.ndarray, parameters: float) -> Self:
        """Returns a copy that suits these gaps, whose fit used this many effective parameters."""

    @abc.abstractmethod
    def expected(self, gaps: np.ndarray, blur: float = 0.0) -> np.ndarray:
        """Returns the mean answer at each gap."""

    @abc.abstractmethod
    def information(self, gaps: np.ndarray) -> np.ndarray:
        """Returns the curvature to expect from a new answer at each gap."""


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Gaussian(Likelihood):
    """An answer is in proportion to the gap, plus normal noise: sliders, ratings, differences."""

    noise: float = _FIRST_NOISE

    @property
    def description(self) -> str:
        return "a linear model of paired comparisons with normal errors"

    def loss(self, gaps: np.ndarray) -> float:
        return float(self._precision @ (gaps - GAP_PER_ANSWER * self.answer) ** 2) / 2

    def derivatives(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._precision * (gaps - GAP_PER_ANSWER * self.answer), self._precision

    def tuned(self, gaps: np.ndarray, parameters: float) -> Self:
        squares = 2 * self.noise * self.loss(gaps) + _FIRST_NOISE
        noise = squares / (max(float(self.weight.sum()) - parameters, 0) + 1)
        return dataclasses.replace(self, noise=max(noise, _LEAST_NOISE))

    def expected(self, gaps: np.ndarray, blur: float = 0.0) -> np.ndarray:
        return gaps / GAP_PER_ANSWER

    def information(self, gaps: np.ndarray) -> np.ndarray:
        return np.full(len(gaps), 1 / (self.noise + np.mean(self.blur)))

    @functools.cached_property
    def _precision(self) -> np.ndarray:
        return self.weight / (self.noise + self.blur)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Ordered(Likelihood):
    """Buttons, picks and ties: the gap plus logistic noise falls between two cut points.

    This is the cumulative logit model (McCullagh, 1980), with symmetric cut points. For picks
    without ties it is Bradley and Terry's model. The loss is averaged over the gap's `uncertainty`,
    as in variational Bayes, or else scores with few answers would lie too close together.

    Attributes:
        sizes: the answers above 0, in order.
        cuts: the gap from which each is given. The first is 0 if there are no ties.
    """

    sizes: np.ndarray
    cuts: np.ndarray

    weighs_by_noise = False  # On real judges' buttons, it made the ranking worse.

    @classmethod
    def of(cls, answer: np.ndarray, weight: np.ndarray) -> Self:
        """Returns the likelihood with first cut points that give each answer its frequency."""
        sizes = np.unique(np.abs(answer[answer != 0])) if answer.any() else np.ones(1)
        counts = np.bincount(np.searchsorted(sizes, np.abs(answer), "right"), None, len(sizes) + 1)
        below = np.cumsum(counts)[:-1] / (len(answer) + 1)
        cuts = logit((1 + below) / 2) / moderation_factor(_FIRST_GAP_VARIANCE)
        return cls(answer=answer, weight=weight, sizes=sizes, cuts=cuts)

    @property
    def description(self) -> str:
        if np.all(np.abs(self.answer) == 1):
            return "a Bradley-Terry model (Bradley and Terry, 1952)"
        return "a cumulative logit model of paired comparisons (McCullagh, 1980)"

    def loss(self, gaps: np.ndarray) -> float:
        (below, above), inner = self._overshoots(gaps), self._bounds[2]
        weight = self.weight / self._averaging
        return float(weight @ np.logaddexp(0, below) + weight[inner] @ np.logaddexp(0, above))

    def derivatives(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (below, above), inner = map(expit, self._overshoots(gaps)), self._bounds[2]
        slope, curvature = -below, below * (1 - below)
        slope[inner] += above
        curvature[inner] += above * (1 - above)
        weight = self.weight * self._sharpness
        curvature = np.maximum(curvature, _LEAST_CURVATURE) * self._sharpness * self._averaging
        return weight * self._side * slope, weight * curvature

    def tuned(self, gaps: np.ndarray, parameters: float) -> Self:
        widths = np.diff(self.cuts, prepend=0)
        if not (is_free := widths > 0).any():
            return self
        some = slice(None, None, 1 + len(gaps) // _ANSWERS_FOR_CUTS)
        fields = ("answer", "weight", "blur", "uncertainty")
        sample = {name: np.broadcast_to(getattr(self, name), len(gaps))[some] for name in fields}

        def cuts(log_widths: np.ndarray) -> np.ndarray:
            widths[is_free] = np.exp(log_widths)
            return np.cumsum(widths)

        def loss(log_widths: np.ndarray) -> float:
            tried = dataclasses.replace(self, cuts=cuts(log_widths), **sample)
            lower, upper, inner = tried._bounds
            room = tried._sharpness[inner] * (upper - lower[inner])
            return tried.loss(gaps[some]) - tried.weight[inner] @ np.log(-np.expm1(-room))

        start = np.log(widths[is_free])
        best = optimize.minimize(loss, start, bounds=[(-5, 4)] * len(start), tol=1e-4)
        return dataclasses.replace(self, cuts=cuts(best.x))

    def expected(self, gaps: np.ndarray, blur: float = 0.0) -> np.ndarray:
        sharpness, mean = moderation_factor(blur), np.zeros(len(gaps))
        for step, cut in zip(np.diff(self.sizes, prepend=0), self.cuts, strict=True):
            mean += step * (expit(sharpness * (gaps - cut)) - expit(sharpness * (-gaps - cut)))
        return mean

    def information(self, gaps: np.ndarray) -> np.ndarray:
        below = expit(np.r_[-np.inf, -self.cuts[::-1], self.cuts, np.inf] - gaps[:, None])
        slopes = 1 - below[:, 1:] - below[:, :-1]
        return np.maximum(np.sum(np.diff(below) * slopes**2, axis=1), _LEAST_CURVATURE)

    def _overshoots(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns how far each gap lies below its answer's lower cut, and above any upper one."""
        lower, upper, inner = self._bounds
        ahead, factor = self._side * gaps, self._sharpness * self._averaging
        return factor * (lower - ahead), factor[inner] * (ahead[inner] - upper)

    @functools.cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each answer's lower cut, the upper cuts, and the positions of the answers with one."""
        level = np.searchsorted(self.sizes, np.abs(self.answer), "right")
        inner = np.flatnonzero(level < len(self.cuts))
        return np.append(-self.cuts[0], self.cuts)[level], self.cuts[level[inner]], inner

    @functools.cached_property
    def _side(self) -> np.ndarray:
        return np.where(self.answer < 0, np.float32(-1), np.float32(1))

    @functools.cached_property
    def _sharpness(self) -> np.ndarray:
        return np.broadcast_to(moderation_factor(self.blur), len(self.answer))

    @functools.cached_property
    def _averaging(self) -> np.ndarray:
        return moderation_factor(self._sharpness**2 * self.uncertainty)


def moderation_factor(variance: np.ndarray | float) -> np.ndarray:
    """Returns κ such that E[sigmoid(g + e)] ≈ sigmoid(κg), for normal e of this variance.

    The approximation is MacKay's (1992).
    """
    return 1 / np.sqrt(1 + np.pi / 8 * variance)
