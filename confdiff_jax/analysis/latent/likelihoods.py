"""How likely an answer is, given the gap that its judge sees between the two items.

A new kind of answer is a subclass of `Likelihood`, which `likelihood_for` returns.
"""

import abc
import dataclasses
import functools
from typing import Self

import numpy as np
import scipy
from scipy.special import erf, expit, logit

from confdiff_jax.judgments import Judgments

GAP_PER_ANSWER = 4.0
"""The gap that an amount of 1 stands for. The sigmoid's slope at 0 is one over this."""

_LEAST_NOISE = (0.04 * GAP_PER_ANSWER) ** 2  # Exact answers would make the problem singular.
_LEAST_CURVATURE = 1e-4
_MOST_BUTTONS = 10  # On each side of a tie.
_ANSWERS_FOR_CUTS = 2_000
_PER_ANSWER = ("answer", "weight", "boldness", "extra_noise", "uncertainty")

Values = np.ndarray | float


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Likelihood(abc.ABC):
    """Answers, with the parameters that say how they arise from gaps.

    Attributes:
        answer: `(n,)` from -1 to 1.
        weight: how many answers each counts for. A subclass multiplies its derivatives by it,
            since a fold holds an answer out by giving it a weight of 0.
        boldness: the judge multiplies what they see by this, noise and all.
        extra_noise: the variance of the effects that have no coefficient.
        uncertainty: the posterior variance of each gap.
    """

    answer: np.ndarray
    weight: np.ndarray
    boldness: Values = 1.0
    extra_noise: Values = 0.0
    uncertainty: Values = 0.0

    @property
    @abc.abstractmethod
    def description(self) -> str:
        """What a report's methods paragraph calls this model."""

    @abc.abstractmethod
    def log_densities(self, gaps: np.ndarray) -> np.ndarray:
        """Returns each answer's log-likelihood."""

    @abc.abstractmethod
    def derivatives(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the loss's slope and curvature in each gap."""

    @abc.abstractmethod
    def tuned(self, gaps: np.ndarray, parameters: float) -> Self:
        """Returns a copy that suits these gaps, whose fit used this many effective parameters."""

    @abc.abstractmethod
    def expected(
        self, gaps: np.ndarray, extra_noise: Values = 0.0, boldness: Values = 1.0
    ) -> np.ndarray:
        """Returns the mean answer at each gap."""

    @abc.abstractmethod
    def expected_sign(self, gaps: np.ndarray, extra_noise: Values, boldness: Values) -> np.ndarray:
        """Returns the chance that b is put ahead, less the chance that a is."""

    @abc.abstractmethod
    def information(self, gaps: np.ndarray) -> np.ndarray:
        """Returns the curvature to expect from a new answer at each gap."""

    def loss(self, gaps: np.ndarray) -> float:
        return -float(self.weight @ self.log_densities(gaps))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Gaussian(Likelihood):
    """An answer is in proportion to the gap, plus normal noise: sliders, ratings, differences.

    The first `noise` goes on counting as one answer.
    """

    noise: float = (0.3 * GAP_PER_ANSWER) ** 2

    @property
    def description(self) -> str:
        return "a linear model of paired comparisons with normal errors"

    def log_densities(self, gaps: np.ndarray) -> np.ndarray:
        variance = self.noise + self.extra_noise
        return -(self._errors(gaps) ** 2 / variance + np.log(variance * self.boldness**2)) / 2

    def derivatives(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = self.weight / (self.noise + self.extra_noise)
        return precision * self._errors(gaps), precision

    def tuned(self, gaps: np.ndarray, parameters: float) -> Self:
        squares = self.noise * self.derivatives(gaps)[0] @ self._errors(gaps) + Gaussian.noise
        noise = float(squares) / (max(float(self.weight.sum()) - parameters, 0) + 1)
        return dataclasses.replace(self, noise=max(noise, _LEAST_NOISE))

    def expected(
        self, gaps: np.ndarray, extra_noise: Values = 0.0, boldness: Values = 1.0
    ) -> np.ndarray:
        return boldness * gaps / GAP_PER_ANSWER

    def expected_sign(self, gaps: np.ndarray, extra_noise: Values, boldness: Values) -> np.ndarray:
        return erf(gaps / np.sqrt(2 * (self.noise + extra_noise)))

    def information(self, gaps: np.ndarray) -> np.ndarray:
        return np.full(len(gaps), 1 / (self.noise + np.mean(self.extra_noise)))

    def _errors(self, gaps: np.ndarray) -> np.ndarray:
        return gaps - GAP_PER_ANSWER * self.answer / self.boldness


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

    @classmethod
    def of(cls, answer: np.ndarray, weight: np.ndarray) -> Self:
        """Returns the likelihood with first cut points, for gaps that are as large as the noise."""
        sizes = np.unique(np.abs(answer[answer != 0])) if answer.any() else np.ones(1)
        counts = np.bincount(np.searchsorted(sizes, np.abs(answer), "right"), None, len(sizes) + 1)
        below = np.cumsum(counts)[:-1] / (len(answer) + 1)
        return cls(answer=answer, weight=weight, sizes=sizes, cuts=2 * logit((1 + below) / 2))

    @property
    def description(self) -> str:
        if np.all(np.abs(self.answer) == 1):
            return "a Bradley-Terry model (Bradley and Terry, 1952)"
        return "a cumulative logit model of paired comparisons (McCullagh, 1980)"

    def log_densities(self, gaps: np.ndarray) -> np.ndarray:
        (below, above), (lower, upper, inner) = self._overshoots(gaps), self._bounds
        found = -_softplus(below) / self._averaging
        room = self._sharpness[inner] * (upper - lower[inner])
        found[inner] += np.log(-np.expm1(-room)) - _softplus(above) / self._averaging[inner]
        return found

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
        few = {name: np.broadcast_to(getattr(self, name), len(gaps))[some] for name in _PER_ANSWER}

        def cuts(log_widths: np.ndarray) -> np.ndarray:
            widths[is_free] = np.exp(log_widths)
            return np.cumsum(widths)

        def loss(log_widths: np.ndarray) -> float:
            return dataclasses.replace(self, cuts=cuts(log_widths), **few).loss(gaps[some])

        start = np.log(widths[is_free])
        best = scipy.optimize.minimize(loss, start, bounds=[(-5, 4)] * len(start), tol=1e-4)
        return dataclasses.replace(self, cuts=cuts(best.x))

    def expected(
        self, gaps: np.ndarray, extra_noise: Values = 0.0, boldness: Values = 1.0
    ) -> np.ndarray:
        sharpness, mean = moderation_factor(extra_noise), np.zeros(len(gaps))
        for step, cut in zip(np.diff(self.sizes, prepend=0), self.cuts, strict=True):
            ahead, behind = (expit(sharpness * (each - cut / boldness)) for each in (gaps, -gaps))
            mean += step * (ahead - behind)
        return mean

    def expected_sign(self, gaps: np.ndarray, extra_noise: Values, boldness: Values) -> np.ndarray:
        signs = dataclasses.replace(self, sizes=np.ones(1), cuts=self.cuts[:1])
        return signs.expected(gaps, extra_noise, boldness)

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
        boldness = np.broadcast_to(self.boldness, len(level))
        lower = np.append(-self.cuts[0], self.cuts)[level] / boldness
        return lower, self.cuts[level[inner]] / boldness[inner], inner

    @functools.cached_property
    def _side(self) -> np.ndarray:
        return np.where(self.answer < 0, np.float32(-1), np.float32(1))

    @functools.cached_property
    def _sharpness(self) -> np.ndarray:
        return np.broadcast_to(moderation_factor(self.extra_noise), len(self.answer))

    @functools.cached_property
    def _averaging(self) -> np.ndarray:
        return moderation_factor(self._sharpness**2 * self.uncertainty)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class OrderedSets(Ordered):
    """The pairs of sets, as a composite likelihood that is scaled to the noise that they share.

    The scaling makes its curvature equal the variance of its slope, as a true likelihood's does.
    Unlike Plackett and Luce's model, it keeps a gap the log-odds of its pair whatever the noise,
    and needs no set to be complete.

    Attributes:
        design_effect: as in `Judgments.design_effects`. The weights are already divided by it.
        regained: what the weights get back, since an item that is far from the rest of its set has
            few pairs that its noise could turn.
    """

    design_effect: Values = 1.0
    regained: Values = 1.0

    def loss(self, gaps: np.ndarray) -> float:
        return -float((self.regained * self.weight) @ self.log_densities(gaps))

    def derivatives(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slope, curvature = super().derivatives(gaps)
        return self.regained * slope, self.regained * curvature

    def tuned(self, gaps: np.ndarray, parameters: float) -> Self:
        found = Ordered.tuned(dataclasses.replace(self, regained=1.0), gaps, parameters)
        in_doubt = min(found.information(gaps).mean() / found.information(np.zeros(1))[0], 1)
        # The root is empirical: it matches simulated sets of 3 to 10 items to within a fifth.
        left = 1 + (self.design_effect - 1) * np.sqrt(in_doubt)
        return dataclasses.replace(found, regained=self.design_effect / left)


def likelihood_for(answers: Judgments, *, as_probabilities: bool) -> Likelihood:
    """Returns the likelihood that suits these answers, before it is tuned.

    Amounts are from buttons if they take few values, each of them several times.
    """
    buttons = len(np.unique(np.abs(answers.answer[answers.answer != 0])))
    are_buttons = buttons <= min(_MOST_BUTTONS, len(answers) / 5)
    are_graded = are_buttons and not (as_probabilities or answers.are_from_ratings)
    if answers.kind == "picks" and answers.are_from_sets:
        pairs = OrderedSets.of(answers.answer, answers.weight)
        return dataclasses.replace(pairs, design_effect=answers.design_effects())
    if answers.kind == "picks" or are_graded:
        return Ordered.of(answers.answer, answers.weight)
    return Gaussian(answer=answers.answer, weight=answers.weight)


def moderation_factor(variance: Values) -> np.ndarray:
    """Returns κ such that E[sigmoid(g + e)] ≈ sigmoid(κg), for normal e of this variance.

    The approximation is MacKay's (1992).
    """
    return 1 / np.sqrt(1 + np.pi / 8 * variance)


def _softplus(x: np.ndarray) -> np.ndarray:
    """Equals `np.logaddexp(0, x)`, and is several times as fast."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
