"""Saying which to upgrade, if the installed Flax and JAX do not work together."""

import re
from importlib import metadata

import jax

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.flax_and_jax import bridge, flax_version, numbers_of


class MismatchError(InputError, ImportError):
    """The installed Flax and JAX do not work together."""


def check() -> None:
    """Raises `MismatchError` if Flax cannot be imported, or cannot start a module's `init`."""
    bridge()
    try:
        import flax.linen

        flax.core.Scope({})
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "jax":
            raise
        raise _mismatch(error) from error
    except (AttributeError, ImportError, TypeError) as error:
        raise _mismatch(error) from error


def _mismatch(error: Exception) -> MismatchError:
    least = re.search(r"^jax>=([\d.]+)", "\n".join(metadata.requires("flax") or ()), re.MULTILINE)
    if least and jax.__version_info__ < numbers_of(least[1]):
        remedy = f'JAX: pip install "jax>={least[1]}" (as jax[tpu] or jax[cuda13] for such devices)'
    else:
        remedy = f'Flax, and keep JAX: pip install --upgrade flax "jax=={jax.__version__}"'
    return MismatchError(
        f"Flax {flax_version()} does not work with JAX {jax.__version__} ({error}). "
        f"Upgrade {remedy}. In a notebook, then restart the session."
    )
