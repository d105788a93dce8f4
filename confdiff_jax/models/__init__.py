"""Flax Linen modules, called as `(x, *, train, mask)`: items in, one score each out.

`pretrained` gives published encoders of texts and pictures.
"""

# ruff: noqa: E402 (the check must come before Flax is imported)
from collections.abc import Callable
from typing import Any

from confdiff_jax.models import flax_check

flax_check.check()

from flax import linen as nn

from confdiff_jax._support.errors import InputError
from confdiff_jax.models.batch_norm import BatchNorm
from confdiff_jax.models.convolutional import ConvNet, ResNet, resnet32, resnet34
from confdiff_jax.models.dense import MLP, Linear, ReleaseMLP
from confdiff_jax.models.published import pretrained

__all__ = ["MLP", "BatchNorm", "ConvNet", "Linear", "ReleaseMLP", "ResNet", "build", "pretrained"]

_BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "linear": Linear,
    "mlp": MLP,
    "mlp-release": ReleaseMLP,
    "convnet": ConvNet,
    "resnet32": resnet32,
    "resnet34": resnet34,
}
NAMES = tuple(_BUILDERS)


def build(model: str | nn.Module) -> nn.Module:
    """Returns the built-in model with this name, or the user's own module."""
    if isinstance(model, nn.Module):
        return _hashable(model)
    if not isinstance(model, str) or model not in _BUILDERS:
        raise InputError(
            f"Unknown model {model!r}. Choose from {', '.join(NAMES)}, "
            "or give an instance of a Linen module."
        )
    return _BUILDERS[model]()


def _hashable(model: nn.Module) -> nn.Module:
    """Compiled programs are cached by their module, and its fields are often lists."""
    lists: dict[str, Any] = {
        name: tuple(value) for name, value in vars(model).items() if isinstance(value, list)
    }
    frozen = model.clone(**lists) if lists else model
    try:
        hash(frozen)
    except TypeError as error:
        raise InputError(
            f"The fields of {type(model).__name__} must be hashable: use tuples and FrozenDict."
        ) from error
    return frozen
