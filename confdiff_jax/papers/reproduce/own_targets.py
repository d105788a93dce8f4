"""A target's grid on a user's own data."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from confdiff_jax._support.errors import InputError
from confdiff_jax.papers import datasets, own_settings
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.reproduce.grid import Axis, Target, Variant


def on_own_data(target: Target, names: Sequence[str], **fields: Any) -> Target:
    """Returns the same grid on these data sets, as a target with files of its own.

    `fields` of the config apply to those that are not benchmarks.
    """
    if target.measure != "accuracy":
        raise InputError(f"{target.name} needs the exact posterior, which only simulations have.")
    variants = tuple(_variant(name, fields) for name in dict.fromkeys(names))
    labels = [variant.label for variant in variants]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"Two data sets are called {repeated[0]}. Rename one.")
    place = next((n for n, axis in enumerate(target.axes) if axis.field == "dataset"), 1)
    axes = [axis for axis in target.axes if axis.field != "dataset"]
    axes.insert(place, Axis("Data set", "dataset", variants))
    return dataclasses.replace(
        target,
        name=re.sub(r"\W+", "-", "-".join([target.name, *labels])),
        title=f"The grid of {target.name} on {', '.join(labels)}, with simulated confidences",
        axes=tuple(axes),
        published=None,
    )


def _variant(name: str, fields: dict[str, Any]) -> Variant:
    if datasets.is_benchmark(name):
        return Variant(name, {"dataset": name})
    config = own_settings.with_data_read(Config(dataset=name, **fields))
    settings = {"dataset": config.dataset, "positive_classes": config.positive_classes}
    return Variant(config.dataset.name, settings)
