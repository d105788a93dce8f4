"""A matrix product that reaches a CPU's bfloat16 instructions.

XLA's CPU backend uses them only where two stored bfloat16 matrices give a float32 one. Autodiff's
products do not have that form, and run slower than in float32. Other backends get plain products.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax


def multiply(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Equals `x @ kernel`, in value and gradient."""
    is_half = x.dtype == kernel.dtype == jnp.bfloat16
    return _multiply_half(x, kernel) if is_half and kernel.shape[1] > 1 else x @ kernel


def _half_product(subscripts: str, a: jax.Array, b: jax.Array) -> jax.Array:
    plain = partial(jnp.einsum, subscripts)

    def on_cpu(a: jax.Array, b: jax.Array) -> jax.Array:
        # The barrier stops XLA from folding a cast into the product.
        a, b = lax.optimization_barrier((a, b))
        return plain(a, b, preferred_element_type=jnp.float32).astype(a.dtype)

    return lax.platform_dependent(a, b, cpu=on_cpu, default=plain)


@jax.custom_vjp
def _multiply_half(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return _half_product("ni,io->no", x, kernel)


def _backward(saved: tuple[jax.Array, jax.Array], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    return _half_product("no,io->ni", grad, kernel), _half_product("ni,no->io", x, grad)


_multiply_half.defvjp(lambda x, kernel: (_multiply_half(x, kernel), (x, kernel)), _backward)
