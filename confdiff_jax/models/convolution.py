"""A 2-D convolution whose gradient stays fast on a CPU.

Inside a loop, XLA's CPU backend has a fast kernel for plain NHWC convolutions only, and those
that autodiff derives run about twenty times slower. So on a CPU the input's gradient is written as
a plain convolution, and the kernel's as a matrix product. Other backends use autodiff's.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

_LAYOUT = ("NHWC", "HWIO", "NHWC")
_PIXELS_PER_PRODUCT = 2048  # Keeps the copies that one product needs in the cache.


def plain_convolve(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """Convolves with a square kernel of odd size, padded symmetrically as in PyTorch."""
    padding = [(_margin(kernel),) * 2] * 2
    return lax.conv_general_dilated(x, kernel, (stride, stride), padding, None, None, _LAYOUT)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """Equals `plain_convolve`, in value and gradient."""
    return plain_convolve(x, kernel, stride)


def _margin(kernel: jax.Array) -> int:
    return len(kernel) // 2


def _input_gradient(x: jax.Array, kernel: jax.Array, stride: int, grad: jax.Array) -> jax.Array:
    before = len(kernel) - 1 - _margin(kernel)
    padding = [
        (before, size + _margin(kernel) - 1 - (outputs - 1) * stride)
        for size, outputs in zip(x.shape[1:3], grad.shape[1:3], strict=True)
    ]
    # The barrier stops XLA from folding the flip back into a slow kind of convolution.
    flipped = lax.optimization_barrier(kernel[::-1, ::-1].swapaxes(2, 3))
    return lax.conv_general_dilated(grad, flipped, (1, 1), padding, (stride, stride), None, _LAYOUT)


def _kernel_gradient(x: jax.Array, kernel: jax.Array, stride: int, grad: jax.Array) -> jax.Array:
    size, margin, (count, height, _, inputs) = len(kernel), _margin(kernel), x.shape
    row_span, column_span = ((length - 1) * stride + 1 for length in grad.shape[1:3])

    def add(total: jax.Array, images: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
        # Column taps come from shifts of x, and row taps from shifts of the gradient: that takes
        # 2k copies where a matrix of patches takes k².
        x, grad = images
        padded = jnp.pad(x, ((0, 0), (0, 0), (margin, margin), (0, 0)))
        columns = jnp.concatenate(
            [padded[:, :, tap : tap + column_span : stride] for tap in range(size)], axis=-1
        )
        zero, none = jnp.zeros((), grad.dtype), (0, 0, 0)
        rows = jnp.concatenate(
            [
                lax.pad(grad, zero, (none, (top, height - top - row_span, stride - 1), none, none))
                for top in range(-margin, size - margin)
            ],
            axis=-1,
        )
        product = columns.reshape(-1, columns.shape[-1]).T @ rows.reshape(-1, rows.shape[-1])
        return total + product, None

    most = max(1, _PIXELS_PER_PRODUCT // (height * grad.shape[2]))
    group = max(n for n in range(1, most + 1) if count % n == 0)
    groups = tuple(array.reshape(-1, group, *array.shape[1:]) for array in (x, grad))
    total, _ = lax.scan(add, jnp.zeros((size * inputs, size * grad.shape[-1])), groups)
    return total.reshape(size, inputs, size, -1).transpose(2, 0, 1, 3).astype(kernel.dtype)


def _backward(
    stride: int, saved: tuple[jax.Array, jax.Array], grad: jax.Array
) -> tuple[jax.Array, jax.Array]:
    def on_cpu(x: jax.Array, kernel: jax.Array, grad: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _input_gradient(x, kernel, stride, grad), _kernel_gradient(x, kernel, stride, grad)

    def elsewhere(x: jax.Array, kernel: jax.Array, grad: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.vjp(partial(plain_convolve, stride=stride), x, kernel)[1](grad)

    return lax.platform_dependent(*saved, grad, cpu=on_cpu, default=elsewhere)


convolve.defvjp(
    lambda x, kernel, stride: (plain_convolve(x, kernel, stride), (x, kernel)), _backward
)
