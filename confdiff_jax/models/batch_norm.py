"""Batch normalisation that ignores padding and spans devices."""

import jax
import jax.numpy as jnp
from flax import linen as nn

BATCH_AXIS = "batch"
"""The mapped axis over which the engine splits one batch."""


def _sum_over_devices(value: jax.Array) -> jax.Array:
    try:
        return jax.lax.psum(value, BATCH_AXIS)
    except NameError:  # JAX's error for an unbound axis: the whole batch is here.
        return value


class BatchNorm(nn.Module):
    """Normalises the last axis as PyTorch does, over the unmasked items on all devices.

    Flax's own averages each device's mean, which is wrong for unequal counts and NaN on a device
    that holds only padding. This one divides the total sum by the total count.
    """

    momentum: float = 0.9
    epsilon: float = 1e-5
    affine: bool = True

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, mask: jax.Array | None = None) -> jax.Array:
        """Normalises `x`, of shape `(n, ..., features)`; `mask` has shape `(n,)`."""
        features = x.shape[-1]
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, features)
        running_variance = self.variable("batch_stats", "variance", jnp.ones, features)
        values = x.astype(jnp.float32).reshape(len(x), -1, features)

        if train:
            real = jnp.ones(len(x), bool) if mask is None else mask
            count = _sum_over_devices(real.sum(dtype=jnp.float32)) * values.shape[1]

            def average(terms: jax.Array) -> jax.Array:
                total = jnp.where(real[:, None, None], terms, 0).sum((0, 1))
                return _sum_over_devices(total) / jnp.maximum(count, 1)

            mean = average(values)
            centred = values - mean
            variance = average(jnp.square(centred))
            if not self.is_initializing():
                # One value has no variance, so it leaves the running statistics alone.
                rate = jnp.where(count > 1, 1 - self.momentum, 0)
                unbiased = variance * count / jnp.maximum(count - 1, 1)
                running_mean.value += rate * (mean - running_mean.value)
                running_variance.value += rate * (unbiased - running_variance.value)
        else:
            centred, variance = values - running_mean.value, running_variance.value

        gain = jax.lax.rsqrt(variance + self.epsilon)
        if self.affine:
            scale = self.param("scale", nn.initializers.ones, (features,))
            bias = self.param("bias", nn.initializers.zeros, (features,))
            normalised = centred * (gain * scale) + bias
        else:
            normalised = centred * gain
        return normalised.reshape(x.shape).astype(x.dtype)
