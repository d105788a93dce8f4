"""Solving large linear systems, given only a way to multiply by their matrix."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import threadpoolctl

from confdiff_jax._support.errors import TrainingError

Operator = Callable[[np.ndarray], np.ndarray]

TIGHT, LOOSE = 0.01, 0.1
"""Accuracies: the residual that may be left, as a share of the first."""

_MOST_ITERATIONS = 1_000
_ITEMS_WORTH_THREADS = 10_000


def threads_for(items: int) -> contextlib.AbstractContextManager[Any]:
    """Returns a context that limits BLAS to one thread for small fits, where more only wait."""
    return threadpoolctl.threadpool_limits(1 if items < _ITEMS_WORTH_THREADS else None, "blas")


def conjugate_gradients(
    times: Operator,
    precondition: Operator,
    targets: np.ndarray,
    accuracy: float = TIGHT,
    largest: float = np.inf,
) -> tuple[np.ndarray, int]:
    """Returns the solution for each column of `targets`, and the number of iterations.

    The first residual counts as at most `largest`. SciPy's solver takes one right-hand side, and
    solving several at once shares each pass over the matrix.
    """

    def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", first, second) + np.float32(1e-30)

    solution, residual = np.zeros(targets.shape, np.float32), targets.astype(np.float32)
    direction = precondition(residual)
    size = dots(residual, direction)
    goal = accuracy**2 * np.minimum(size, largest) + np.float32(1e-12)
    for iterations in range(_MOST_ITERATIONS):
        check_finite(size)
        if (size <= goal).all():
            return solution, iterations
        curved = times(direction)
        distance = size / dots(direction, curved) * (size > goal / 100)
        solution += distance * direction
        residual -= distance * curved
        preconditioned = precondition(residual)
        size, previous = dots(residual, preconditioned), size
        direction = preconditioned + size / previous * direction
    raise _failure(f"it had not converged after {_MOST_ITERATIONS:,} iterations")


def check_finite(array: np.ndarray) -> None:
    if not np.isfinite(array).all():
        raise _failure("a value became NaN or infinite")


def _failure(cause: str) -> TrainingError:
    return TrainingError(
        f"The model could not be solved: {cause}. Check the weights and the features for extreme "
        "values. For a classifier, the model 'mlp' is another way."
    )
