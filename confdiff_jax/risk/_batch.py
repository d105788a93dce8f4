"""What all risks share: compilation, shape checks, and the one reduction."""

import inspect
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar, cast

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from confdiff_jax._support.errors import InputError

AxisName = Hashable | None
Function = TypeVar("Function", bound=Callable)
Tree = TypeVar("Tree")


def jit(risk: Function) -> Function:
    """Returns the risk jit-compiled, with its signature kept for type checkers."""
    static = {"axis_name", "loss"} & inspect.signature(risk).parameters.keys()
    return cast(Function, jax.jit(risk, static_argnames=static))


class Batch(NamedTuple):
    """A batch's mask and weights, and the mapped axis over which its means are taken."""

    where: jax.Array
    weights: jax.Array  # zero where masked
    axis_name: AxisName

    def mean(self, values: Tree) -> Tree:
        """Returns each leaf's weighted mean over all devices, or 0 if nothing has weight."""
        sums = jax.tree.map(lambda v: jnp.sum(self.weights * v, where=self.where), values)
        total = jnp.sum(self.weights)
        if self.axis_name is not None:
            # Not pmean: devices hold unequal weight, and some may hold only padding.
            # Leaf by leaf, because JAX 0.7 cannot transpose a joint psum under shard_map.
            sums, total = jax.tree.map(lambda s: jax.lax.psum(s, self.axis_name), (sums, total))
        return jax.tree.map(lambda s: s / jnp.where(total == 0, 1, total), sums)


def prepare(
    columns: tuple[ArrayLike, ...],
    where: ArrayLike | None,
    weights: ArrayLike | None,
    axis_name: AxisName,
) -> tuple[Batch, list[jax.Array]]:
    """Checks that all arguments are `(n,)`, and returns the batch and its columns.

    The columns are float32 or wider, and 0 where they are masked.
    """
    arrays = [widen(column) for column in columns]
    mask = jnp.ones(arrays[0].shape, bool) if where is None else jnp.asarray(where, bool)
    weight = jnp.ones_like(arrays[0]) if weights is None else widen(weights)
    shapes = list(dict.fromkeys(array.shape for array in (*arrays, mask, weight)))
    if len(shapes) > 1 or len(shapes[0]) != 1:
        has_column = any(shape[1:] == (1,) for shape in shapes)
        raise InputError(
            "A risk's scores, answers, mask and weights must all have the same shape, (n,), not "
            f"{' and '.join(map(str, shapes))}."
            + " Squeeze the last axis, as in scores.squeeze(-1)."
            * has_column
        )
    # Masking only the results would still let a hidden NaN into the gradient, as 0·NaN.
    weight, *arrays = (jnp.where(mask, array, 0) for array in (weight, *arrays))
    return Batch(mask, weight, axis_name), arrays


def scalar(value: ArrayLike) -> jax.Array:
    """Returns a parameter as float32 or wider, and checks that it is a scalar."""
    array = widen(value)
    if array.ndim:
        raise InputError(f"A prior or an option must be a scalar, not of shape {array.shape}.")
    return array


def widen(value: ArrayLike) -> jax.Array:
    """Returns an array of float32 or wider."""
    array = jnp.asarray(value)
    return array.astype(jnp.result_type(array, jnp.float32))
