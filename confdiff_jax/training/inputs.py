"""From stored items to what the model sees: scaling, and augmentation in training."""

import math

import jax
import jax.numpy as jnp

from confdiff_jax.training.recipe import Lane, Recipe


def scaled(items: jax.Array, offset: jax.Array, scale: jax.Array) -> jax.Array:
    """Returns float32 inputs, with 0 for a missing number. Images stay `uint8` until this point."""
    x = (items.astype(jnp.float32) - offset) * scale
    return x if items.dtype == jnp.uint8 else jnp.where(jnp.isnan(items), 0, x)


def augmented(key: jax.Array, item: jax.Array, lane: Lane, recipe: Recipe) -> jax.Array:
    """Returns one scaled training item: an image is moved and mirrored, the rest get noise."""
    if item.ndim == 3:
        moved = _moved(key, item, recipe) if recipe.shift or recipe.flip else item
        return scaled(moved, lane.offset, lane.scale)
    x = scaled(item, lane.offset, lane.scale)
    noise = recipe.input_noise * lane.noise_factor
    return x + noise * _unit_noise(key, x.shape) if recipe.input_noise else x


def _moved(key: jax.Array, image: jax.Array, recipe: Recipe) -> jax.Array:
    """Moves the flattened image, which is one copy. What leaves at a side enters at the other."""
    down, right, mirror = jax.random.bits(key, (3,))
    if recipe.flip:
        image = jnp.where(mirror % 2, image[:, ::-1], image)
    (_, width, channels), places = image.shape, 2 * recipe.shift + 1
    padded = jnp.pad(image.reshape(-1), recipe.shift * (width + 1) * channels)
    start = (down % places * width + right % places) * channels
    return jax.lax.dynamic_slice(padded, (start,), (image.size,)).reshape(image.shape)


def _unit_noise(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Returns uniform noise of variance 1. Normal noise would cost a CPU as much as the model."""
    size = math.prod(shape)
    words = jax.random.bits(key, (math.ceil(size / 4),), jnp.uint32)
    octets = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(-1)[:size].reshape(shape)
    return (octets.astype(jnp.float32) - 127.5) * (math.sqrt(12) / 256)
