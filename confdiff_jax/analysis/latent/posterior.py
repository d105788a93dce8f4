"""The posterior of the coefficients, as a normal distribution around the best ones.

Gauss-Newton steps find those. Each step is solved by conjugate gradients, so an effect may be
sparse and very wide. The solver knows no likelihood by name.
"""

import dataclasses
import functools
from typing import Self

import numpy as np
from scipy import linalg, sparse

from confdiff_jax.analysis.latent.basis import Basis
from confdiff_jax.analysis.latent.effects import AnswerEffect, Effect
from confdiff_jax.analysis.latent.observations import Observations
from confdiff_jax.analysis.latent.solving import LOOSE, TIGHT, check_finite, conjugate_gradients

_MOST_STEPS, _COLUMNS_WORTH_A_SUM = 60, 8
_ITERATIONS_BEFORE_REFACTORING = 15


@dataclasses.dataclass(frozen=True, eq=False)
class Posterior:
    """The coefficients, given the observations and each effect's prior variance.

    Attributes:
        observations: the answers first, and then any labels or level.
        inverse: the inverse of a recent Hessian's dense block, reused as a preconditioner.
        prior_mean: of the coefficients.
        widened: a factor on each coefficient's prior variance. Only errors are taken with it.
    """

    basis: Basis
    observations: tuple[Observations, ...]
    variances: np.ndarray
    coefficients: np.ndarray
    inverse: np.ndarray | None = None
    prior_mean: np.ndarray | float = 0.0
    widened: np.ndarray | float = 1.0

    @classmethod
    def start(cls, basis: Basis, observations: tuple[Observations, ...]) -> Self:
        """Gives the answers' effects room, since tuning lowers a variance sooner than it raises."""
        room = np.where(basis.has(AnswerEffect) & basis.each("is_tuned"), 6, 1)
        variances = room * basis.each("expected_variance")
        return cls(basis, observations, variances, np.zeros(basis.width))

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The latent values: each item's score, and then the answers' effects."""
        return self.basis.times(self.coefficients).astype(float)

    @property
    def scores(self) -> np.ndarray:
        return self.values[: self.basis.items]

    @property
    def answers(self) -> Observations:
        return self.observations[0]

    def variance_of(self, kind: type[Effect]) -> float:
        """Returns the prior variance that the effects of this class give, or 0 if none do."""
        return float(self.variances @ (self.basis.has(kind) * self.basis.each("size")))

    def split(self, coefficients: np.ndarray) -> dict[Effect, np.ndarray]:
        return {effect: coefficients[span] for effect, span in self.basis.spans.items()}

    def variance_of_answer_effects(self, *, known: type[Effect] | None = None) -> np.ndarray:
        """Returns the prior variance that the answers' own effects add to each gap.

        Of the effects whose coefficients are `known`, only the part that has none counts.
        """
        own = zip(self.basis.of_answers, self.variances[-len(self.basis.of_answers) :], strict=True)
        parts = [
            np.float32(v) * (e.lone if known and isinstance(e, known) else e.squares)
            for e, v in own
        ]
        return np.sum(parts, axis=0)

    def gaps_from(self, kind: type[AnswerEffect], coefficients: np.ndarray) -> np.ndarray:
        """Returns what the effects of this class add to each answer's gap, or 0 if none does."""
        own = (each for each in self.basis.of_answers if isinstance(each, kind))
        return np.sum([each.values @ coefficients[self.basis.spans[each]] for each in own], axis=0)

    def loss_at(self, coefficients: np.ndarray, values: np.ndarray) -> float:
        """Returns the negative log posterior of these coefficients, which have these values."""
        squares = self.basis.by_effect((coefficients - self.prior_mean) ** 2)
        of_data = sum(each.likelihood.loss(each.gaps(values)) for each in self.observations)
        return of_data + float(np.sum(squares / self.variances)) / 2

    def maximised(self, most_steps: int = _MOST_STEPS) -> Self:
        """Returns the posterior at its mode, by steps with a backtracking line search."""
        posterior, precision = self, (1 / self.variances)[self.basis.effect_of_column]
        coefficients, values = self.coefficients, self.values

        loss = self.loss_at(coefficients, values)
        for _ in range(most_steps):
            hessian, before = Hessian(posterior), loss
            from_prior = precision * (coefficients - self.prior_mean)
            gradient = hessian.to_coefficients(hessian.slope) + from_prior
            step = hessian.solve(-gradient[:, None], LOOSE)[:, 0]
            by_value = self.basis.times(step)
            for size in 0.5 ** np.arange(30):
                moved = coefficients + size * step, values + size * by_value
                if (tried := self.loss_at(*moved)) < loss:
                    (coefficients, values), loss = moved, tried
                    break
            is_stale = hessian.iterations >= _ITERATIONS_BEFORE_REFACTORING
            inverse = None if is_stale else hessian.inverse
            posterior = dataclasses.replace(self, coefficients=coefficients, inverse=inverse)
            if before - loss < np.clip(loss / 500, 0.02, 10):
                break
        return posterior

    def scores_without(self, group: np.ndarray) -> np.ndarray:
        """Returns `(items, groups)` scores, each column as if one group of answers were missing."""
        return self.basis.times(self.coefficients_without(group))[: self.basis.items]

    def coefficients_without(self, group: np.ndarray) -> np.ndarray:
        """Returns `(width, groups)` coefficients, each as if one group of answers were missing.

        `group` has a number for each answer. All are solved at once, with the likelihood linearised
        where it is now (approximate cross-validation: Rad and Maleki, 2020).
        """
        hessian = Hessian(self)
        is_kept = np.ones((len(hessian.slope), group.max() + 1), np.float32)
        is_kept[np.arange(len(group)), group] = 0
        pull = hessian.curvature * (hessian.jacobian @ self.values) - hessian.slope
        targets = hessian.to_coefficients(is_kept * pull[:, None].astype(np.float32))
        targets += hessian.precision * np.reshape(self.prior_mean, (-1, 1))
        # Telling the shared weights from judges' views of them takes a tight solve.
        return hessian.solve(targets, TIGHT, is_kept, is_from_zero=True)


class Hessian:
    """The Gauss-Newton Hessian of the coefficients, applied without ever being formed.

    Attributes:
        jacobian: of all the observations' gaps, in the latent values.
        slope, curvature: of the loss, in each gap.
        value_curvature: the likelihood's curvature in each latent value by itself.
        iterations: how many the last solve took.
        is_tall: the observations are so many that their sum of squares is the smaller matrix.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.basis, values, self.iterations = posterior.basis, posterior.values, 0
        precision = (1 / posterior.variances).astype(np.float32)
        self.precision = (precision[self.basis.effect_of_column] / posterior.widened)[:, None]
        jacobians = [each.jacobian(values) for each in posterior.observations]
        self.jacobian = sparse.vstack(jacobians, "csr") if len(jacobians) > 1 else jacobians[0]
        self._transposed = self.jacobian.T
        derivatives = (o.likelihood.derivatives(o.gaps(values)) for o in posterior.observations)
        self.slope, self.curvature = np.hstack(list(derivatives), dtype=np.float32)
        layout = self.jacobian.indices, self.jacobian.indptr
        self.squares = sparse.csr_array((self.jacobian.data**2, *layout), self.jacobian.shape)
        self.value_curvature = self.squares.T @ self.curvature
        self.is_tall = len(values) ** 2 < self.jacobian.nnz
        self.inverse = self._dense_inverse() if posterior.inverse is None else posterior.inverse

    def to_coefficients(self, by_gap: np.ndarray) -> np.ndarray:
        """Turns a gradient in the gaps into one in the coefficients."""
        return self.basis.transposed_times(self._transposed @ by_gap)

    def to_gaps(self, coefficients: np.ndarray) -> np.ndarray:
        """Returns how far a change of the coefficients moves the gaps."""
        return self.jacobian @ self.basis.times(coefficients)

    def solve(
        self,
        targets: np.ndarray,
        accuracy: float = LOOSE / 2,
        weight: np.ndarray | float = 1.0,
        *,
        is_from_zero: bool = False,
    ) -> np.ndarray:
        """Returns H⁻¹·targets. `weight` multiplies the observations' curvature, for each column.

        `is_from_zero` says that the solution is a whole fit and not a step. Its accuracy is then a
        share of the answers' noise, and not of its own size.
        """
        split, curvature = len(self.inverse), self.curvature[:, None] * weight
        diagonal = self.basis.sparse_curvature(self.value_curvature)[:, None]
        diagonal += self.precision[split:]

        summed = None
        if self.is_tall and targets.shape[1] > _COLUMNS_WORTH_A_SUM and np.ndim(weight) == 0:
            # In single precision, the rounding of so long a sum would outweigh the prior.
            summed = self._transposed @ (
                sparse.diags_array(curvature[:, 0], dtype=float) @ self.jacobian
            )

        def times(x: np.ndarray) -> np.ndarray:
            if summed is not None:
                return (
                    self.basis.transposed_times(summed @ self.basis.times(x)) + self.precision * x
                )
            return self.to_coefficients(curvature * self.to_gaps(x)) + self.precision * x

        def precondition(x: np.ndarray) -> np.ndarray:
            return np.concatenate([self.inverse @ x[:split], x[split:] / diagonal])

        # One well-measured direction, such as the level, must not hide the error in all others.
        largest = len(self.curvature) if is_from_zero else np.inf
        solution, self.iterations = conjugate_gradients(
            times, precondition, targets, accuracy, largest
        )
        return solution

    def effective_parameters(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns how many of each effect's coefficients the observations determine.

        That is the trace of I − H⁻¹·precision, estimated from `count` probes (Hutchinson, 1989).
        """
        signs = 2 * rng.integers(2, size=(self.basis.width, count), dtype=np.int8) - 1
        probes = signs / np.sqrt(self.precision)
        pull = self.to_coefficients(self.curvature[:, None] * self.to_gaps(probes))
        recovered = self.solve(pull, is_from_zero=True) / probes
        return np.maximum(self.basis.by_effect(recovered.mean(axis=1)), 0)

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns `(width, count)` draws from the posterior, less its mean."""
        by_prior, by_noise = (
            np.sqrt(variance) * rng.standard_normal((len(variance), count), np.float32)
            for variance in (self.precision, self.curvature[:, None])
        )
        # This has the Hessian as its covariance, so the solution has the Hessian's inverse.
        return self.solve(self.to_coefficients(by_noise) + by_prior, TIGHT)

    def _dense_inverse(self) -> np.ndarray:
        """Returns the inverse of the Hessian's block for the dense effects, as a preconditioner."""
        dense, step = self.basis.dense, 128
        block = np.diag(self.precision[: dense.shape[1], 0])
        root = sparse.diags_array(np.sqrt(self.curvature)) @ self.jacobian[:, : len(dense)]
        if root.shape[0] <= 2 * len(dense):
            by_gap = root @ dense
            block += by_gap.T @ by_gap
        else:  # A few columns at a time, so that memory does not grow with pairs times columns.
            for start in range(0, len(block), step):
                columns = slice(start, start + step)
                block[:, columns] += dense.T @ (root.T @ (root @ dense[:, columns]))
        check_finite(block)
        # Jitter, so that rounding cannot make it indefinite.
        block[np.diag_indices_from(block)] *= 1.001
        factor, failed = linalg.lapack.spotrf(block, lower=True)
        if failed:
            return np.diag(1 / np.diag(block))
        root = linalg.lapack.strtri(factor, lower=True)[0]
        return root.T @ root
