"""The two ResNets, and a convnet small enough for a CPU."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from confdiff_jax._support.errors import InputError
from confdiff_jax.models.batch_norm import BatchNorm
from confdiff_jax.models.convolution import convolve
from confdiff_jax.models.dense import head

_HE_NORMAL = nn.initializers.variance_scaling(2.0, "fan_out", "normal")


class _ConvNorm(nn.Module):
    width: int
    size: int = 3
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array, train: bool, mask: jax.Array | None) -> jax.Array:
        x = _as_images(x)
        kernel = self.param("kernel", _HE_NORMAL, (self.size, self.size, x.shape[-1], self.width))
        if self.size == self.stride > 1:
            y = _patches(x, self.size) @ kernel.reshape(-1, self.width)
        else:
            y = convolve(x, kernel, self.stride)
        return BatchNorm(name="norm")(y, train=train, mask=mask)


def _as_images(x: jax.Array) -> jax.Array:
    if x.ndim not in (3, 4):
        raise InputError(
            "A convolutional model needs images of shape (height, width, channels), and these "
            f"items have shape {x.shape[1:]}. Use the model 'mlp' or 'linear'."
        )
    return x if x.ndim == 4 else x[..., None]  # Grey images often come without a channel axis.


def _patches(x: jax.Array, size: int) -> jax.Array:
    """Cuts images into patches that do not overlap, padding the far edges with zeros."""
    x = jnp.pad(x, ((0, 0), (0, -x.shape[1] % size), (0, -x.shape[2] % size), (0, 0)))
    count, height, width = len(x), x.shape[1] // size, x.shape[2] // size
    return (
        x.reshape(count, height, size, width, -1).swapaxes(2, 3).reshape(count, height, width, -1)
    )


class _Block(nn.Module):
    width: int
    stride: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool, mask: jax.Array | None) -> jax.Array:
        y = nn.relu(_ConvNorm(self.width, stride=self.stride, name="first")(x, train, mask))
        y = _ConvNorm(self.width, name="second")(y, train, mask)
        if x.shape != y.shape:
            x = _ConvNorm(self.width, size=1, stride=self.stride, name="shortcut")(x, train, mask)
        return nn.relu(x + y)


class ResNet(nn.Module):
    """A ResNet of basic blocks for small images: a 3 × 3 stem with no pooling."""

    widths: tuple[int, ...]
    depths: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, mask: jax.Array | None = None) -> jax.Array:
        x = nn.relu(_ConvNorm(self.widths[0], name="stem")(x, train, mask))
        for stage, (width, depth) in enumerate(zip(self.widths, self.depths, strict=True)):
            for index in range(depth):
                stride = 2 if stage > 0 and index == 0 else 1
                x = _Block(width, stride, name=f"block_{stage}_{index}")(x, train, mask)
        return head(x.mean((1, 2)))


def resnet34() -> ResNet:
    """Returns the ResNet that the paper's text names."""
    return ResNet(widths=(64, 128, 256, 512), depths=(3, 4, 6, 3))


def resnet32() -> ResNet:
    """Returns the ResNet that the authors' code trains."""
    return ResNet(widths=(16, 32, 64), depths=(5, 5, 5))


def _cosine_basis(size: int) -> np.ndarray:
    waves = np.cos(np.pi * np.outer(np.arange(size) + 0.5, np.arange(size)) / size)
    return waves / np.linalg.norm(waves, axis=0)


class _WhitenedStem(nn.Module):
    """A convolution over patches whose frequencies are first scaled to equal variance.

    Raw patches are dominated by their brightness, so fine filters would take many epochs.
    """

    width: int
    size: int = 4

    @nn.compact
    def __call__(self, x: jax.Array, train: bool, mask: jax.Array | None) -> jax.Array:
        x = _as_images(x)
        basis = functools.reduce(np.kron, map(_cosine_basis, (self.size, self.size, x.shape[-1])))
        x = _patches(x, self.size) @ basis.astype(x.dtype)
        x = BatchNorm(affine=False, epsilon=1e-3, name="whiten")(x, train=train, mask=mask)
        x = x @ self.param("kernel", _HE_NORMAL, (x.shape[-1], self.width))
        return BatchNorm(name="norm")(x, train=train, mask=mask)


class ConvNet(nn.Module):
    """Four convolutions. The first cuts the image into 4 × 4 patches, which keeps it cheap."""

    width: int = 32

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, mask: jax.Array | None = None) -> jax.Array:
        x = nn.relu(_WhitenedStem(self.width, name="stem")(x, train, mask))
        x += nn.relu(_ConvNorm(self.width, name="fine")(x, train, mask))
        x = nn.relu(_ConvNorm(2 * self.width, size=2, stride=2, name="down")(x, train, mask))
        x += nn.relu(_ConvNorm(2 * self.width, name="coarse")(x, train, mask))
        return head(x.mean((1, 2)))
