"""Making the installed Flax and JAX work together for our models, or saying which to upgrade."""

import re
from importlib import metadata

import jax

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.version import version


class MismatchError(InputError, ImportError):
    """The installed Flax and JAX do not work together."""


def check() -> None:
    """Raises `MismatchError` if Flax cannot be imported, or cannot start a module's `init`."""
    _restore_moved_function()
    try:
        import flax.linen

        flax.core.Scope({})
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "jax":
            raise
        raise _mismatch(error) from error
    except (AttributeError, ImportError, TypeError) as error:
        raise _mismatch(error) from error


def _restore_moved_function() -> None:
    """Gives Flax before 0.12.7 the one function that it calls and that JAX 0.11 moved.

    Colab has such a pair. A requirement cannot mend that: any Flax that knows the new place needs
    JAX 0.10, so pip would replace an older JAX, and leave it without a matching TPU driver.
    """
    if jax.__version_info__ >= (0, 11) and _numbers(version("flax", "0")) < (0, 12, 7):
        from jax.extend import core

        if moved := getattr(core, "get_opaque_trace_state", None):
            vars(jax.core).setdefault("get_opaque_trace_state", moved)


def _mismatch(error: Exception) -> MismatchError:
    least = re.search(r"^jax>=([\d.]+)", "\n".join(metadata.requires("flax") or ()), re.MULTILINE)
    if least and jax.__version_info__ < _numbers(least[1]):
        remedy = f'JAX: pip install "jax>={least[1]}" (as jax[tpu] or jax[cuda13] for such devices)'
    else:
        remedy = f'Flax, and keep JAX: pip install --upgrade flax "jax=={jax.__version__}"'
    return MismatchError(
        f"Flax {version('flax')} does not work with JAX {jax.__version__} ({error}). "
        f"Upgrade {remedy}. In a notebook, then restart the session."
    )


def _numbers(version: str) -> tuple[int, ...]:
    """Returns a version's first three numbers, to compare."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
