"""A config as plain data: what is recorded with a run, and what its results are keyed by."""

import dataclasses
import functools
import hashlib
import json
import platform
import re
from pathlib import Path
from typing import Any

import jax

from confdiff_jax import models
from confdiff_jax._support.version import version
from confdiff_jax.papers import presets
from confdiff_jax.papers.config import PLACEMENT_FIELDS, READING_FIELDS, Config
from confdiff_jax.training.plugins import source_digest

RUNS = Path("runs")
_PACKAGES = ("confdiff-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
# Raise a built-in model's version when it computes something else, to retire its stored results.
_MODEL_VERSIONS: dict[type, int] = {
    models.Linear: 1,
    models.MLP: 1,
    models.ReleaseMLP: 2,
    models.ConvNet: 1,
    models.ResNet: 1,
}
PROCEDURE_VERSION = "procedure_version"
"""The setting that retires cells whose last stage has changed. Their checkpoints still serve."""


def settings(config: Config) -> dict[str, Any]:
    """Returns, as JSON values, everything in a resolved config that decides its numbers."""
    method, model = presets.method_of(config), presets.model_of(config)
    values = {
        field.name: getattr(config, field.name)
        for field in dataclasses.fields(config)
        if field.name not in (*PLACEMENT_FIELDS, *READING_FIELDS)
    }
    if config.has_own_data:  # Their content stands for the flags that read them.
        values |= {"dataset": config.dataset.name, "dataset_content": config.dataset.digest}
    values |= {"method": method.name, "method_version": method.version}
    if type(model) in _MODEL_VERSIONS:
        values["model_version"] = _MODEL_VERSIONS[type(model)]
    if config.no_prior and config.held_out and method.data == "confdiff":
        values[PROCEDURE_VERSION] = 2  # The final fit is given the estimated prior.
    if not isinstance(config.model, str) or ":" in config.model:
        values["model"] = re.sub(r" at 0x\w+", "", " ".join(repr(model).split()))
    for name, pieces in (("method_source", method.functions), ("model_source", (type(model),))):
        if found := source_digest(*pieces):
            values[name] = found
    return json.loads(json.dumps(values))


def essentials(values: dict[str, Any]) -> dict[str, Any]:
    """Drops settings that have their default, so that adding a new one changes no stored key."""
    defaults = _defaults()
    return {name: value for name, value in values.items() if value != defaults.get(name)}


@functools.cache  # A table asks for thousands of keys.
def _defaults() -> dict[str, Any]:
    return {**dataclasses.asdict(Config()), "model_version": 1}


def digest(values: dict[str, Any]) -> str:
    """Returns a short key for these settings."""
    return hashlib.sha256(json.dumps(essentials(values), sort_keys=True).encode()).hexdigest()[:10]


def name_of(values: dict[str, Any]) -> str:
    """Returns a file name that shows the main settings, and stands for all of them."""
    parts = (values["dataset"], f"p{values['prior']:g}", values["method"], values["preset"])
    return file_name("-".join([*parts, digest(values)]))


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text)


def default_folder(values: dict[str, Any]) -> Path:
    """Returns the output folder of a command that names none."""
    return RUNS / name_of(values)


def environment() -> dict[str, Any]:
    """Returns the versions and devices. They are recorded, and never stop a run from resuming."""
    versions = {"python": platform.python_version()}
    versions |= {package: version(package, if_absent="unknown") for package in _PACKAGES}
    devices = {
        "platform": jax.default_backend(),
        "kind": jax.devices()[0].device_kind,
        "count": jax.device_count(),
        "hosts": jax.process_count(),
        "matmul_precision": jax.config.jax_default_matmul_precision or "default",  # type: ignore[attr-defined]
    }
    return {"versions": versions, "devices": devices}
