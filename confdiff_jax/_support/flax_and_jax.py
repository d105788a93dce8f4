"""Keeping the installed Flax and JAX working together."""

import re

import jax

from confdiff_jax._support.version import version


def bridge() -> None:
    """Gives Flax before 0.12.7 the one function that it calls and that JAX 0.11 moved.

    Colab has such a pair. A requirement cannot mend that: any Flax that knows the new place needs
    JAX 0.10, so pip would replace an older JAX, and leave it without a matching TPU driver.
    """
    if jax.__version_info__ >= (0, 11) and numbers_of(flax_version()) < (0, 12, 7):
        from jax.extend import core

        if moved := getattr(core, "get_opaque_trace_state", None):
            vars(jax.core).setdefault("get_opaque_trace_state", moved)


def flax_version() -> str:
    return version("flax", if_absent="0")  # The risks need no Flax.


def numbers_of(text: str) -> tuple[int, ...]:
    """Returns a version's first three numbers, to compare."""
    return tuple(map(int, re.findall(r"\d+", text)[:3]))
