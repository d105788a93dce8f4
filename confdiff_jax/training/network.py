"""Calling a model: precision, padding, and a batch that is split over devices."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn

from confdiff_jax._support.errors import InputError
from confdiff_jax.models.batch_norm import BATCH_AXIS

Variables = dict[str, Any]


def initial_variables(model: nn.Module, key: jax.Array, item_shape: tuple[int, ...]) -> Variables:
    """Returns a model's first weights and running statistics."""
    x, mask = jnp.zeros((2, *item_shape)), jnp.ones(2, bool)
    return dict(model.init(key, x, train=False, mask=mask))


def check_weights(model: nn.Module, variables: Variables, item_shape: tuple[int, ...]) -> None:
    """Refuses stored variables whose names or shapes are not the model's."""
    if _shapes(variables) != _expected_shapes(model, item_shape):
        raise InputError(f"The saved weights do not fit the module {type(model).__name__}.")


@functools.lru_cache(maxsize=32)  # Tracing the model would take longer than a small prediction.
def _expected_shapes(model: nn.Module, item_shape: tuple[int, ...]) -> dict[Any, Any]:
    return _shapes(jax.eval_shape(lambda: initial_variables(model, jax.random.key(0), item_shape)))


def _shapes(variables: Variables) -> dict[Any, Any]:
    return {path: leaf.shape for path, leaf in jax.tree.leaves_with_path(variables)}


def apply(
    model: nn.Module,
    variables: Variables,
    x: jax.Array,
    *,
    precision: str = "float32",
    mask: jax.Array | None = None,
    key: jax.Array | None = None,
) -> tuple[jax.Array, Variables]:
    """Returns `(n,)` float32 scores and the updated variables. A `key` means training mode.

    `precision` is the type of the model's weights and inputs. How exactly an accelerator multiplies
    float32 is left to JAX's `default_matmul_precision`, which then holds for the gradient too.
    """
    statistics = [name for name in variables if name != "params"]
    params = jax.tree.map(lambda weights: weights.astype(precision), variables["params"])
    scores, updated = model.apply(
        {**variables, "params": params},
        x.astype(precision),
        train=key is not None,
        mask=jnp.ones(len(x), bool) if mask is None else mask,
        rngs=None if key is None else {"dropout": key},
        mutable=[] if key is None else statistics,
    )
    if scores.shape not in ((len(x),), (len(x), 1)):
        raise InputError(
            f"{type(model).__name__} must give one score for each item, but gave shape "
            f"{scores.shape} for {len(x)} items."
        )
    return scores.reshape(-1).astype(jnp.float32), {**variables, **updated}


def own_share(array: jax.Array, shards: int) -> jax.Array:
    """Returns this device's part of the first axis, which is padded with zeros to divide evenly."""
    if shards == 1:
        return array
    padded = jnp.pad(array, [(0, -len(array) % shards)] + [(0, 0)] * (array.ndim - 1))
    return padded.reshape(shards, -1, *array.shape[1:])[jax.lax.axis_index(BATCH_AXIS)]


def all_shares(share: jax.Array, shards: int, size: int) -> jax.Array:
    """Undoes `own_share`: every device gets all `size` entries."""
    return share if shards == 1 else jax.lax.all_gather(share, BATCH_AXIS, tiled=True)[:size]
