"""Published encoders, from their files to Flax modules."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.flax
from flax import linen as nn

from confdiff_jax._support import hub
from confdiff_jax._support.errors import InputError
from confdiff_jax.models.bert import Bert, TextReader
from confdiff_jax.models.dinov2 import Dinov2, PictureReader
from confdiff_jax.models.transformer import Weights


def pretrained(name: str | Path) -> tuple[nn.Module, dict[str, Any], Callable[[Any], Any]]:
    """Returns a BERT or DINOv2 model as `(module, variables, prepare)`.

    `name` is a folder, or a name on the Hugging Face hub, which is downloaded once. `prepare` takes
    a list of texts or of Pillow images. `module.apply(variables, prepare(items))` then gives
    `(items, layers + 1, width)` vectors, and with `method="hidden_states"` those of every token.
    """
    located = hub.locate(str(name))
    if not located.runs_in_flax:
        raise InputError(f"{located.name!r} is neither a plain BERT nor a plain DINOv2.")
    return load(located, located.prefix)


def load(located: hub.Located, prefix: str) -> tuple[Any, dict[str, Any], Any]:
    """Does the same for a model that `runs_in_flax`. `prefix` goes before each text."""
    folder, config = located.folder, hub.settings(located.folder, "config.json")
    with hub.failing_clearly(located):
        if located.medium == "text":
            bert, parameters = Bert.of(config, _weights(folder))
            return bert, _variables(parameters), TextReader(folder, bert.positions, prefix)
        reader = PictureReader(hub.settings(folder, "preprocessor_config.json"))
        dinov2, parameters = Dinov2.of(config, _weights(folder), reader.side)
        return dinov2, _variables(parameters), reader


def _weights(folder: Path) -> Weights:
    """Names them as a bare model does today, also if it was saved under a head, or long ago."""

    def plain(name: str) -> str:
        name = re.sub(r"^(bert|dinov2)\.", "", name)
        return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))

    stored = safetensors.flax.load_file(folder / "model.safetensors")
    return {plain(name): np.asarray(array, np.float32) for name, array in stored.items()}


def _variables(parameters: dict[str, Any]) -> dict[str, Any]:
    return {"params": jax.device_put(parameters)}
