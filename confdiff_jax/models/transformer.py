"""The transformer block that BERT and DINOv2 share, and the stack of such blocks."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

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
    def __call__(self, x: jax.Array, sees: jax.Array | None) -> jax.Array:
        """Returns the new `(rows, tokens, width)` states.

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

        # A model that is fitted on a CPU must predict the same on a TPU, which would use bfloat16.
        with jax.default_matmul_precision("highest"):
            return self._added("dense", dense, self._added("attention", attention, x))

    def _added(self, name: str, branch: Callable[..., jax.Array], x: jax.Array) -> jax.Array:
        normalise = _layer_norm(self.sizes, f"{name}_norm")
        if not self.normalises_first:
            return normalise(x + branch(x))
        scale = self.param(f"{name}_scale", nn.initializers.ones, (self.sizes.width,))
        return x + scale * branch(normalise(x))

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


class Transformer(nn.Module):
    """A stack of blocks. A subclass embeds its inputs, and uses `norm` first or last."""

    sizes: Sizes
    normalises_first: ClassVar[bool]

    def setup(self) -> None:
        self.blocks = [Block(self.sizes, self.normalises_first) for _ in range(self.sizes.layers)]
        self.norm = _layer_norm(self.sizes)

    def embedded(self, inputs: Any) -> tuple[jax.Array, jax.Array | None]:
        """Returns the first block's arguments."""
        raise NotImplementedError

    def hidden_states(self, inputs: Any) -> jax.Array:
        """Returns `(layers + 1, rows, tokens, width)`. The first layer is the embeddings."""
        x, sees = self.embedded(inputs)
        return jnp.stack([x, *(x := block(x, sees) for block in self.blocks)])


def states_block_by_block(module: Transformer, variables: Any, inputs: Any) -> list[jax.Array]:
    """Returns the layers of `hidden_states`, from one compiled block that is run again and again.

    Compiling them all takes seconds, and a `scan` would copy each block's weights in every call.
    """
    x, sees = applied(module, "embedded", variables, inputs)
    block, states = Block(module.sizes, module.normalises_first), [x]
    for number in range(module.sizes.layers):
        own = {"params": variables["params"][f"blocks_{number}"]}
        states.append(applied(block, "__call__", own, states[-1], sees))
    return states


@functools.partial(jax.jit, static_argnums=(0, 1))
def applied(module: nn.Module, method: str, variables: Any, *arguments: Any) -> Any:
    return module.apply(variables, *arguments, method=method)


def _layer_norm(sizes: Sizes, name: str | None = None) -> nn.LayerNorm:
    return nn.LayerNorm(sizes.epsilon, use_fast_variance=False, name=name)


def dense_parameters(weights: Weights, *names: str) -> dict[str, np.ndarray]:
    """Returns those of one Flax layer that gives these PyTorch layers' outputs side by side."""
    return {
        "kernel": np.concatenate([weights[f"{name}.weight"] for name in names]).T,
        "bias": np.concatenate([weights[f"{name}.bias"] for name in names]),
    }


def norm_parameters(weights: Weights, name: str) -> dict[str, np.ndarray]:
    return {"scale": weights[f"{name}.weight"], "bias": weights[f"{name}.bias"]}
