"""The transformer block that BERT and DINOv2 share, and the stack of such blocks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

Weights = Mapping[str, np.ndarray]
"""A published model's arrays, under PyTorch's names."""


class Sizes(NamedTuple):
    """A stack's sizes. `epsilon` is that of its layer normalisations."""

    layers: int
    width: int
    heads: int
    inner_width: int
    epsilon: float


class Block(nn.Module):
    """Self-attention and then two dense layers, each a branch that is added to its input.

    BERT normalises after each addition. DINOv2 `normalises_first`, and scales each branch.
    """

    sizes: Sizes
    normalises_first: bool

    @nn.compact
    def __call__(self, x: jax.Array, sees: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """Returns the new `(rows, tokens, width)` states twice, as `scan` carries and keeps them.

        `sees` is `(rows, tokens, tokens)`, true where one token may attend to another.
        """

        def attention(x: jax.Array) -> jax.Array:
            inputs = nn.Dense(3 * self.sizes.width, name="attention_in")(x)
            return nn.Dense(self.sizes.width, name="attention_out")(self._attend(inputs, sees))

        def dense(x: jax.Array) -> jax.Array:
            inner = nn.Dense(self.sizes.inner_width, name="dense_in")(x)
            # The exact GELU. On a CPU, `jax.nn.gelu` takes over twice as long.
            inner *= (1 + jax.lax.erf(inner * 2**-0.5)) / 2
            return nn.Dense(self.sizes.width, name="dense_out")(inner)

        for name, branch in (("attention", attention), ("dense", dense)):
            normalise = layer_norm(self.sizes, f"{name}_norm")
            if self.normalises_first:
                scale = self.param(f"{name}_scale", nn.initializers.ones, (self.sizes.width,))
                x += scale * branch(normalise(x))
            else:
                x = normalise(x + branch(x))
        return x, x

    def _attend(self, inputs: jax.Array, sees: jax.Array | None) -> jax.Array:
        def one_head(query_key_value: jax.Array) -> jax.Array:
            query, key, value = query_key_value
            logits = jnp.einsum("rqd,rkd->rqk", query * query.shape[-1] ** -0.5, key)
            logits = logits if sees is None else jnp.where(sees, logits, -1e30)
            weights = jnp.exp(logits - logits.max(axis=-1, keepdims=True))
            return weights @ value / weights.sum(axis=-1, keepdims=True)

        rows, tokens, _ = inputs.shape
        by_head = inputs.reshape(rows, tokens, 3, self.sizes.heads, -1).transpose(3, 2, 0, 1, 4)
        # One head's weights fit in a CPU's cache, which makes long texts' attention three times
        # as fast as with all heads at once.
        return jax.lax.map(one_head, by_head).transpose(1, 2, 0, 3).reshape(rows, tokens, -1)


def layer_norm(sizes: Sizes, name: str) -> nn.LayerNorm:
    return nn.LayerNorm(sizes.epsilon, use_fast_variance=False, name=name)


def through_blocks(
    x: jax.Array, sees: jax.Array | None, sizes: Sizes, *, normalises_first: bool
) -> jax.Array:
    """Returns `(layers + 1, rows, tokens, width)` hidden states, of which the first is `x`."""
    blocks = nn.scan(
        Block,
        variable_axes={"params": 0},
        split_rngs={"params": True},
        in_axes=nn.broadcast,
        length=sizes.layers,
    )
    # A model that is fitted on a CPU must predict the same on a TPU, which would use bfloat16.
    with jax.default_matmul_precision("highest"):
        _, states = blocks(sizes, normalises_first, name="blocks")(x, sees)
    return jnp.concatenate([x[None], states])


def dense_parameters(weights: Weights, *names: str) -> dict[str, np.ndarray]:
    """Returns those of one Flax layer that gives these PyTorch layers' outputs side by side."""
    return {
        "kernel": np.concatenate([weights[f"{name}.weight"] for name in names]).T,
        "bias": np.concatenate([weights[f"{name}.bias"] for name in names]),
    }


def norm_parameters(weights: Weights, name: str) -> dict[str, np.ndarray]:
    return {"scale": weights[f"{name}.weight"], "bias": weights[f"{name}.bias"]}


def stacked(blocks: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns the blocks' parameters as `through_blocks` holds them."""
    return jax.tree.map(lambda *arrays: jnp.asarray(np.stack(arrays)), *blocks)
