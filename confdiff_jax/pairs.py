"""`Examples`: a network's training data, as row numbers into an array of items, with targets."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from numpy.typing import ArrayLike

__all__ = ["Examples", "concatenate", "ordered", "swapped"]


class Examples(NamedTuple):
    """Pairs, or single items, as a pytree of NumPy or JAX arrays.

    Attributes:
        rows: `(n, 2)` row numbers for pairs, `(n, 1)` for single items.
        target: `(n,)` confidence differences, confidences, or 0/1 labels.
        weight: `(n,)` sample weights.
        mask: `(n,)`, false for padding.
        anchor: `(n,)`, true for a labelled item among pairs. Both of its columns name that
            item, and its target is its label.
        annotations: `(n, ...)` arrays by name, if the method asked the labeller for more.
    """

    rows: Any
    target: Any
    weight: Any
    mask: Any
    anchor: Any
    annotations: Any = None

    @classmethod
    def of(
        cls,
        rows: ArrayLike,
        target: ArrayLike,
        weight: ArrayLike | None = None,
        *,
        anchor: bool = False,
    ) -> Self:
        """Builds unpadded examples. One-dimensional `rows` are single items."""
        numbers = np.asarray(rows, np.int32)
        count = len(numbers)
        return cls(
            rows=numbers[:, None] if numbers.ndim == 1 else numbers,
            target=np.asarray(target, np.float32),
            weight=np.ones(count, np.float32) if weight is None else np.asarray(weight, np.float32),
            mask=np.ones(count, bool),
            anchor=np.full(count, anchor),
        )

    @property
    def size(self) -> int:
        """The number of examples, padding included."""
        return self.mask.shape[-1]

    def take(self, index: Any) -> Self:
        """Returns the examples that a slice, a mask or an array of positions selects."""
        return jax.tree.map(lambda field: field[index], self)

    def padded(self, size: int) -> Self:
        """Appends masked examples, up to `size` in all."""
        extra = size - self.size
        return jax.tree.map(
            lambda field: np.pad(field, [(0, extra)] + [(0, 0)] * (field.ndim - 1)), self
        )


def concatenate(parts: Sequence[Examples]) -> Examples:
    """Joins examples end to end."""
    return jax.tree.map(lambda *fields: np.concatenate(fields), *parts)


def swapped(pairs: Examples, where: np.ndarray) -> Examples:
    """Exchanges the sides of the chosen ConfDiff pairs, and so the sign of their c."""
    rows = np.where(where[:, None], pairs.rows[:, ::-1], pairs.rows)
    return pairs._replace(rows=rows, target=np.where(where, -pairs.target, pairs.target))


def ordered(pairs: Examples) -> Examples:
    """Turns ConfDiff pairs into ordered pairs, the more positive item first. Ties are dropped.

    Sorted pairs do not follow the distribution that the Pcomp risks assume, so those risks are
    biased on them.

    >>> ordered(Examples.of([[0, 1], [2, 3], [4, 5]], [0.4, -0.1, 0.0])).rows.tolist()
    [[1, 0], [2, 3]]
    """
    pairs = pairs.take(pairs.target != 0)
    return swapped(pairs, pairs.target > 0)
