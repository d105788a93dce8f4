"""The posterior of the coefficients, as a normal distribution around the best ones.

Gauss-Newton steps find those. Each step is solved by conjugate gradients, so a part may be sparse
and very wide. The solver knows no likelihood by name.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import threadpoolctl
from scipy import linalg, sparse

from confdiff_jax._support.errors import TrainingError
from confdiff_jax.analysis.latent.basis import Basis
from confdiff_jax.analysis.latent.observations import Observations

Operator = Callable[[np.ndarray], np.ndarray]

_MOST_STEPS, _MOST_ITERATIONS, _MOST_HALVINGS = 60, 200, 30
_STEP_ACCURACY, _ACCURACY, _TIGHT_ACCURACY = 0.1, 0.05, 0.01
# Steps stop when the log-posterior rises by less than this much, or this share, whichever is more.
_NEGLIGIBLE_GAIN, _NEGLIGIBLE_SHARE = 0.02, 2e-3
_LARGE_LOSS = 5_000.0
_ITERATIONS_BEFORE_REFACTORING = 15
_ITEMS_WORTH_THREADS = 10_000


def threads_for(items: int) -> contextlib.AbstractContextManager[Any]:
    """Returns a context that limits BLAS to one thread for small fits, where more only wait."""
    return threadpoolctl.threadpool_limits(1 if items < _ITEMS_WORTH_THREADS else None, "blas")


@dataclasses.dataclass(frozen=True, eq=False)
class Posterior:
    """The coefficients, given the observations and each part's prior variance.

    Attributes:
        observations: the answers first, and then any labels or level.
        inverse: the inverse of a recent Hessian's dense block, reused as a preconditioner.
        prior_mean: of the coefficients.
    """

    basis: Basis
    observations: tuple[Observations, ...]
    variances: np.ndarray
    coefficients: np.ndarray
    inverse: np.ndarray | None = None
    prior_mean: np.ndarray | float = 0.0

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The latent values: each item's score, and then the judges' effects."""
        return self.basis.times(self.coefficients).astype(float)

    @property
    def scores(self) -> np.ndarray:
        return self.values[: self.basis.items]

    @property
    def answers(self) -> Observations:
        return self.observations[0]

    def variance_of(self, part: str) -> float:
        return float(self.variances[list(self.basis.spans).index(part)])

    def maximised(self, most_steps: int = _MOST_STEPS) -> Self:
        """Returns the posterior at its mode, by steps with a backtracking line search."""
        posterior, precision = self, (1 / self.variances)[self.basis.part_of_column]
        coefficients, values = self.coefficients, self.values

        def loss_at(coefficients: np.ndarray, values: np.ndarray) -> float:
            of_data = sum(each.likelihood.loss(each.gaps(values)) for each in self.observations)
            return of_data + float(precision @ (coefficients - self.prior_mean) ** 2) / 2

        loss = loss_at(coefficients, values)
        for _ in range(most_steps):
            hessian, before = Hessian(posterior), loss
            from_prior = precision * (coefficients - self.prior_mean)
            gradient = hessian.to_coefficients(hessian.slope) + from_prior
            step = hessian.solve(-gradient[:, None], _STEP_ACCURACY)[:, 0]
            by_value = self.basis.times(step)
            for size in 0.5 ** np.arange(_MOST_HALVINGS):
                moved = coefficients + size * step, values + size * by_value
                if (tried := loss_at(*moved)) < loss:
                    (coefficients, values), loss = moved, tried
                    break
            is_stale = hessian.iterations >= _ITERATIONS_BEFORE_REFACTORING
            inverse = None if is_stale else hessian.inverse
            posterior = dataclasses.replace(self, coefficients=coefficients, inverse=inverse)
            if before - loss < max(_NEGLIGIBLE_GAIN, _NEGLIGIBLE_SHARE * min(loss, _LARGE_LOSS)):
                break
        return posterior

    def scores_without(self, group: np.ndarray) -> np.ndarray:
        """Returns `(items, groups)` scores, each column as if one group of answers were missing.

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
        coefficients = hessian.solve(targets, _TIGHT_ACCURACY, is_kept, is_from_zero=True)
        return self.basis.times(coefficients)[: self.basis.items]


class Hessian:
    """The Gauss-Newton Hessian of the coefficients, applied without ever being formed.

    Attributes:
        jacobian: of all the observations' gaps, in the latent values.
        slope, curvature: of the loss, in each gap.
        value_curvature: the likelihood's curvature in each latent value by itself.
        iterations: how many the last solve took.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.basis, values, self.iterations = posterior.basis, posterior.values, 0
        precision = (1 / posterior.variances).astype(np.float32)
        self.precision = precision[self.basis.part_of_column, None]
        jacobians = [each.jacobian(values) for each in posterior.observations]
        self.jacobian = sparse.vstack(jacobians, "csr") if len(jacobians) > 1 else jacobians[0]
        self._transposed = self.jacobian.T
        derivatives = (o.likelihood.derivatives(o.gaps(values)) for o in posterior.observations)
        self.slope, self.curvature = np.hstack(list(derivatives), dtype=np.float32)
        layout = self.jacobian.indices, self.jacobian.indptr
        self.squares = sparse.csr_array((self.jacobian.data**2, *layout), self.jacobian.shape)
        self.value_curvature = self.squares.T @ self.curvature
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
        accuracy: float = _ACCURACY,
        weight: np.ndarray | float = 1.0,
        *,
        is_from_zero: bool = False,
    ) -> np.ndarray:
        """Returns H⁻¹·targets. `weight` multiplies the observations' curvature, for each column.

        A whole fit that `is_from_zero` is solved to a share of the noise, and not of its own size.
        """
        split, curvature = len(self.inverse), self.curvature[:, None] * weight
        diagonal = self.basis.sparse_curvature(self.value_curvature)[:, None]
        diagonal += self.precision[split:]

        def times(x: np.ndarray) -> np.ndarray:
            return self.to_coefficients(curvature * self.to_gaps(x)) + self.precision * x

        def precondition(x: np.ndarray) -> np.ndarray:
            return np.concatenate([self.inverse @ x[:split], x[split:] / diagonal])

        # One well-measured direction, such as the level, must not hide the error in all others.
        largest = len(self.curvature) if is_from_zero else np.inf
        solution, self.iterations = _conjugate_gradients(
            times, precondition, targets, accuracy, largest
        )
        return solution

    def simulated_fits(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns `(width, count)` coefficients, fitted to answers simulated from the prior."""
        by_prior, by_noise = self._random(count, rng)
        gaps = self.to_gaps(by_prior / self.precision)
        return self.solve(
            self.to_coefficients(self.curvature[:, None] * gaps + by_noise), is_from_zero=True
        )

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns `(width, count)` draws from the posterior, less its mean."""
        by_prior, by_noise = self._random(count, rng)
        # This has the Hessian as its covariance, so the solution has the Hessian's inverse.
        return self.solve(self.to_coefficients(by_noise) + by_prior, _TIGHT_ACCURACY)

    def _random(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Returns noise whose variances are the prior's precisions, and the gaps' curvatures."""
        by_prior, by_noise = (
            np.sqrt(variance) * rng.standard_normal((len(variance), count), np.float32)
            for variance in (self.precision, self.curvature[:, None])
        )
        return by_prior, by_noise

    def _dense_inverse(self) -> np.ndarray:
        """Returns the inverse of the Hessian's block for the dense parts, as a preconditioner."""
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
        _check_finite(block)
        # Jitter, so that rounding cannot make it indefinite.
        block[np.diag_indices_from(block)] *= 1.001
        factor, failed = linalg.lapack.spotrf(block, lower=True)
        if failed:
            return np.diag(1 / np.diag(block))
        root = linalg.lapack.strtri(factor, lower=True)[0]
        return root.T @ root


def _conjugate_gradients(
    times: Operator, precondition: Operator, targets: np.ndarray, accuracy: float, largest: float
) -> tuple[np.ndarray, int]:
    """Returns the solution for each column of `targets`, and the number of iterations.

    SciPy's solver takes one right-hand side. Solving several at once shares each pass over the
    basis.
    """

    def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", first, second) + np.float32(1e-30)

    solution, residual = np.zeros(targets.shape, np.float32), targets.astype(np.float32)
    direction = precondition(residual)
    size = dots(residual, direction)
    goal, iterations = accuracy**2 * np.minimum(size, largest) + np.float32(1e-12), 0
    while iterations < _MOST_ITERATIONS and (size > goal).any():
        curved = times(direction)
        distance = size / dots(direction, curved)
        solution += distance * direction
        residual -= distance * curved
        preconditioned = precondition(residual)
        size, previous = dots(residual, preconditioned), size
        direction = preconditioned + size / previous * direction
        iterations += 1
    _check_finite(size, solution)
    return solution, iterations


def _check_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise TrainingError(
            "The model could not be solved: a value became NaN or infinite. "
            "Check the weights for extreme values, or use the model 'mlp'."
        )
