"""The linear model and the two MLPs, initialised as PyTorch would."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from confdiff_jax.models.batch_norm import BatchNorm
from confdiff_jax.models.product import multiply


def _uniform(fan_in: int) -> nn.initializers.Initializer:
    def initialise(key: jax.Array, shape: tuple[int, ...], dtype: type = jnp.float32) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -(fan_in**-0.5), fan_in**-0.5)

    return initialise


def dense(inputs: int, outputs: int, *, name: str, use_bias: bool = True) -> nn.Dense:
    """Returns a dense layer with weights and bias uniform in ±1/√inputs."""
    uniform = _uniform(inputs)
    return nn.Dense(
        outputs,
        use_bias,
        kernel_init=uniform,
        bias_init=uniform,
        dot_general=lambda x, kernel, *_, **__: multiply(x, kernel),
        name=name,
    )


def head(features: jax.Array) -> jax.Array:
    """Maps `(n, d)` features to `(n,)` scores, inside a compact module."""
    return dense(features.shape[-1], 1, name="head")(features)[:, 0]


class Linear(nn.Module):
    """Logistic regression's score."""

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, mask: jax.Array | None = None) -> jax.Array:
        return head(x.reshape(len(x), -1))


class MLP(nn.Module):
    """The paper's MLP: hidden layers with BatchNorm and ReLU."""

    widths: tuple[int, ...] = (300, 300, 300)

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, mask: jax.Array | None = None) -> jax.Array:
        x = x.reshape(len(x), -1)
        for index, width in enumerate(self.widths):
            # BatchNorm would cancel a bias.
            x = dense(x.shape[-1], width, name=f"dense_{index}", use_bias=False)(x)
            x = nn.relu(BatchNorm(name=f"norm_{index}")(x, train=train, mask=mask))
        return head(x)


class ReleaseMLP(nn.Module):
    """The MLP of the authors' code: BatchNorm on the input only, and one layer used three times."""

    width: int = 300

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, mask: jax.Array | None = None) -> jax.Array:
        x = BatchNorm(affine=False, name="norm")(x.reshape(len(x), -1), train=train, mask=mask)
        inputs = x.shape[-1]
        scale = self.param("norm_scale", nn.initializers.ones, (inputs,))
        shift = self.param("norm_bias", nn.initializers.zeros, (inputs,))
        kernel = self.param("input_kernel", _uniform(inputs), (inputs, self.width))
        bias = self.param("input_bias", _uniform(inputs), (self.width,))
        # This is (x·scale + shift) @ kernel + bias, arranged to need no gradient of the input.
        x = nn.relu(multiply(x, scale[:, None] * kernel) + (shift @ kernel + bias))
        shared = dense(self.width, self.width, name="shared")
        for _ in range(3):
            x = nn.relu(shared(x))
        return head(x)
