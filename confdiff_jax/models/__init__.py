"""Flax Linen modules, called as `(x, *, train, mask)`: items in, one score each out."""

from collections.abc import Callable

from flax import linen as nn

from confdiff_jax.errors import InputError
from confdiff_jax.models.batch_norm import BatchNorm
from confdiff_jax.models.convolutional import ConvNet, ResNet, resnet32, resnet34
from confdiff_jax.models.dense import MLP, Linear, ReleaseMLP

__all__ = ["MLP", "BatchNorm", "ConvNet", "Linear", "ReleaseMLP", "ResNet", "build"]

_BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "linear": Linear,
    "mlp": MLP,
    "mlp-release": ReleaseMLP,
    "convnet": ConvNet,
    "resnet32": resnet32,
    "resnet34": resnet34,
}


def build(model: str | nn.Module) -> nn.Module:
    """Returns the built-in model with this name, or the user's own module as it is."""
    if isinstance(model, nn.Module):
        return model
    if not isinstance(model, str) or model not in _BUILDERS:
        raise InputError(
            f"Unknown model {model!r}. Choose from {', '.join(_BUILDERS)}, "
            "or give an instance of a Linen module."
        )
    return _BUILDERS[model]()
