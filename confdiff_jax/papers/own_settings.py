"""The experiment on a user's own data: reading them, and choosing the settings that suit them."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.dataset import OwnDataset
from confdiff_jax.papers import datasets, sampling
from confdiff_jax.papers.config import LABELLER_EPOCHS, READING_FIELDS, Config
from confdiff_jax.papers.task import Task, positive_items, split_for
from confdiff_jax.training import hosts

# The paper's data sets have about one pair for every four training items, and at most 15,000.
_ITEMS_PER_PAIR, _MOST_PAIRS = 4, 15_000
_ENOUGH_PAIRS, _FEWEST_PAIRS = 200, 10
# Ten epochs of a small data set are too few steps for the labeller to learn the classes.
_FEWEST_LABELLER_STEPS = 200
_MOST_COLUMNS_LISTED = 12


def with_data_read(config: Config) -> Config:
    """Returns the config with an `OwnDataset` in place of any path or arrays."""
    given = config.dataset
    if not config.has_own_data or isinstance(given, OwnDataset):
        return config
    from confdiff_jax.own_data.reading import read

    def read_here() -> OwnDataset:
        if isinstance(given, str | Path) and not Path(given).expanduser().exists():
            raise InputError(
                f"{str(given)!r} is no file or folder, nor one of the data sets "
                f"{', '.join(datasets.NAMES)} or tfds:NAME."
            )
        check_outside(given, config.out)
        return read(given, **{name: getattr(config, name) for name in READING_FIELDS})

    return dataclasses.replace(config, dataset=hosts.on_every_host(read_here, "read the data"))


def check_outside(dataset: Any, out: str | Path | None) -> None:
    """Refuses an output within a folder of pictures, whose curves would then become a class."""
    if not (out and isinstance(dataset, str | Path)) or datasets.is_benchmark(dataset):
        return
    if Path(out).resolve().is_relative_to(Path(dataset).expanduser().resolve()):
        raise InputError(f"The output, {out}, would be among the data. Choose another --out.")


def with_task_settled(config: Config, data: OwnDataset, batch_size: int) -> Config:
    """Fills in the positive classes, the number of pairs and the labeller's epochs."""
    from confdiff_jax.own_data.classes import positive_names

    names = positive_names(data, config.positive_classes, config.prior)
    config = dataclasses.replace(config, positive_classes=tuple(names))
    positive = positive_items(config, data)
    pool, _ = split_for(config.seed, data, positive)  # Every seed's has the same size and classes.
    possible = sampling.most_pairs(pool, positive, config.prior)
    wanted = int(np.clip(len(pool) // _ITEMS_PER_PAIR, _ENOUGH_PAIRS, _MOST_PAIRS))
    pairs = config.pairs or min(wanted, possible)
    rarer_items = 2 * pairs * min(config.prior, 1 - config.prior)
    if rarer_items < 1 or (config.pairs is None and pairs < _FEWEST_PAIRS):
        raise InputError(
            f"{data} cannot supply a --prior of {config.prior:g}. Its training split has "
            f"{positive[pool].sum():,} positive and {np.sum(~positive[pool]):,} negative items, "
            f"and {pairs:,} pairs at that prior are too few to learn from. "
            f"Use more items, or a prior nearer to their own, {positive.mean():.2g}."
        )
    steps = math.ceil(min(len(pool), config.labeller_items or len(pool)) / batch_size)
    epochs = max(LABELLER_EPOCHS, math.ceil(_FEWEST_LABELLER_STEPS / steps))
    return dataclasses.replace(
        config, pairs=pairs, labeller_epochs=config.labeller_epochs or epochs
    )


def describe(config: Config, data: OwnDataset, task: Task) -> str:
    """Says how the data were read, and what was chosen for them. The config is resolved."""
    inputs = f"arrays of shape {data.items.shape[1:]}"
    if data.table and data.items.ndim > 2:
        inputs = "pictures, squeezed to {} × {}".format(*data.items.shape[1:])
    elif data.table:
        columns = [f"{column['kind']} {column['name']!r}" for column in data.table["columns"]]
        others = len(columns) - _MOST_COLUMNS_LISTED
        inputs = ", ".join(columns[:_MOST_COLUMNS_LISTED]) + f" and {others:,} more" * (others > 0)
    split = "its own test split" if data.train_size else "the fifth that each seed holds out"
    model = config.model if isinstance(config.model, str) else type(config.model).__name__
    return (
        f"{data}: {len(data.items):,} items ({inputs}), of which {task.positive.mean():.0%} are "
        f"positive: {', '.join(map(repr, config.positive_classes or ()))}.\n"
        f"Preset {config.preset}, model {model}, and {config.pairs:,} pairs with simulated "
        f"confidences, at a prior of {config.prior:g}.\n"
        f"It is tested on {task.test.mask.sum():,} items with that prior, from {split}."
    )
