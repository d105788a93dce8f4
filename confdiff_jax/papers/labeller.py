"""The simulated labeller, whose probabilities stand in for a person's confidence."""

from collections.abc import Sequence

import numpy as np

from confdiff_jax import models
from confdiff_jax._support.sample import sigmoid
from confdiff_jax.pairs import Examples
from confdiff_jax.papers import identity, presets
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.task import Task, stream
from confdiff_jax.papers.workspace import Workspace
from confdiff_jax.training import fast
from confdiff_jax.training.loop import Trained
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.recipe import Lane, Recipe

_LEAST_SEPARATION = 0.1
_DECIDED_BY = (
    "dataset",
    "dataset_content",
    "model",
    "model_source",
    "model_version",
    "positive_classes",
    "labeller_epochs",
    "labeller_items",
    "seed",
    "seeds",
)


def confidences(config: Config, tasks: Sequence[Task], workspace: Workspace) -> np.ndarray:
    """Returns each seed's confidence in the items that it drew: exact, if the data allow it."""
    drawn, logits = np.stack([task.drawn for task in tasks]), tasks[0].logits
    if logits is not None:
        return sigmoid(logits[drawn])
    return sigmoid(train_labellers(config, tasks, workspace).score(drawn))


def train_labellers(config: Config, tasks: Sequence[Task], workspace: Workspace) -> Trained:
    """Trains one labeller for each seed on true labels, or restores those already trained.

    It is part of the task, so it takes the protocol's settings and none of the method's.
    """
    protocol = presets.protocol_of(config.dataset)
    # The protocol's rate would leave a linear labeller near its random start on small data.
    is_own_linear = config.has_own_data and isinstance(workspace.model, models.Linear)
    rate = fast.LINEAR_RATE if is_own_linear else protocol.lr
    known = [stream(t.seed, "labeller").permutation(t.pool)[: config.labeller_items] for t in tasks]
    lanes = [
        Lane(
            seed=task.seed,
            stream=1,
            train=Examples.of(rows, task.positive[rows]),
            epochs=config.labeller_epochs,
            learning_rate=rate,
            weight_decay=presets.WEIGHT_DECAY,
            prior=None,
            options={},
            offset=task.offset,
            scale=task.scale,
        )
        for task, rows in zip(tasks, known, strict=True)
    ]
    recipe = Recipe(batch_size=protocol.batch_size)
    with workspace.shared_stage(name_of(config)) as saving:
        return workspace.train(find_method("oracle-hard"), recipe, lanes, "labeller", saving=saving)


def warnings(tasks: Sequence[Task], confidences: np.ndarray) -> list[str]:
    """Warns if the confidences say too little of the classes for any method to learn them."""
    positive = np.stack([task.positive[task.drawn] for task in tasks])
    if positive.all():  # Pconf draws no negatives.
        return []
    high, low = confidences[positive].mean(), confidences[~positive].mean()
    warning = (
        f"The simulated labeller hardly tells the classes apart: its mean confidence is {high:.2f} "
        f"for positives and {low:.2f} for negatives. Try more --labeller-epochs or another --model."
    )
    return [warning] if high - low < _LEAST_SEPARATION else []


def name_of(config: Config) -> str:
    """Returns a key that configs share if they have the same labellers."""
    values = identity.settings(config)
    decisive = {name: values.get(name) for name in _DECIDED_BY}
    return identity.digest({**decisive, "raw_inputs": config.preset == "release"})
