"""The networks that a run trained, as a Flax module that takes items as they were given."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax import traverse_util
from scipy import sparse

from confdiff_jax import models
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.sample import sigmoid
from confdiff_jax.dataset import Dataset, OwnDataset
from confdiff_jax.papers.result import NETWORKS_VERSION, StoredNetworks
from confdiff_jax.papers.task import Task
from confdiff_jax.training import inputs, network, scoring
from confdiff_jax.training.step import Kept

_SCALING = ("offset", "scale", "threshold")


class TrainedModel(nn.Module):
    """Scales items, and returns their `(n,)` logits. A logit of 0 or more predicts positive.

    Its collection "scaling" holds the inputs' `offset` and `scale`, and the scores' `threshold`.
    """

    network: nn.Module
    as_inputs: Callable[[Any], jax.Array]
    precision: str

    @nn.compact
    def __call__(self, items: Any, *, train: bool = False, mask: Any = None) -> jax.Array:
        offset, scale, threshold = (
            self.variable("scaling", name, jnp.float32, name == "scale").value for name in _SCALING
        )
        x = inputs.scaled(self.as_inputs(items), offset, scale).astype(self.precision)
        mask = jnp.ones(len(x), bool) if mask is None else mask
        at_precision = functools.partial(jax.tree.map, lambda array: array.astype(self.precision))
        scores = nn.map_variables(
            lambda module: module(x, train=train, mask=mask),
            "params",
            at_precision,
            init=self.is_initializing(),
        )(self.network)
        return scores.reshape(-1).astype(jnp.float32) - threshold


def stored(
    module: nn.Module, dataset: Dataset, tasks: Sequence[Task], kept: Kept
) -> StoredNetworks:
    """Returns every seed's network, its scaling and its test rows, as plain values."""
    own = dataset if isinstance(dataset, OwnDataset) else None
    test_rows = np.stack([task.test.rows[task.test.mask, 0] for task in tasks])
    record = {
        "version": NETWORKS_VERSION,
        "item_shape": list(dataset.items.shape[1:]),
        "has_byte_images": bool(dataset.items.dtype == np.uint8),
        "table": own and own.table,
    }
    arrays = traverse_util.flatten_dict({"weights": kept.variables}, sep="/") | {
        "offset": np.array([task.offset for task in tasks], np.float32),
        "scale": np.array([task.scale for task in tasks], np.float32),
        "threshold": kept.threshold,
        "test_rows": own.source_rows[test_rows] if own else test_rows,
    }
    return {"record": record, "arrays": arrays, "module": module}


@dataclasses.dataclass(frozen=True, eq=False)
class SeedNetwork:
    """One seed's part of `stored`, ready to score items."""

    module: nn.Module
    weights: dict[str, Any]
    scaling: dict[str, np.ndarray]
    record: dict[str, Any]
    precision: str

    @classmethod
    def of(cls, networks: StoredNetworks, lane: int, config: dict[str, Any]) -> Self:
        record, name = networks["record"], config["model"]
        # A name such as my_module:name is not imported, since a file must not choose code to run.
        if networks["module"] is None and name not in models.NAMES:
            raise InputError(
                f"This run trained your own {name}. Pass it: Result.load(path, model)."
            )
        module = models.build(name if networks["module"] is None else networks["module"])
        flat = {key: array[lane] for key, array in networks["arrays"].items()}
        arrays = traverse_util.unflatten_dict(flat, sep="/")
        network.check_weights(module, arrays["weights"], tuple(record["item_shape"]))
        scaling = {key: arrays[key] for key in _SCALING}
        return cls(module, arrays["weights"], scaling, record, config["precision"])

    def for_flax(self) -> tuple[TrainedModel, dict[str, Any]]:
        variables = {collection: {"network": own} for collection, own in self.weights.items()}
        module = TrainedModel(self.module, self.as_inputs, self.precision)
        return module, jax.tree.map(jnp.asarray, variables | {"scaling": self.scaling})

    def probabilities(self, items: Any) -> np.ndarray:
        offset, scale, threshold = self.scaling.values()
        if isinstance(items, jax.Array) and self.record["has_byte_images"]:
            items = np.asarray(items)  # So that their scale is checked.
        x = np.asarray(self._checked(items))
        scores = scoring.scores(self.module, self.weights, x, offset, scale, self.precision)
        return sigmoid((scores - threshold)[:, None] * [-1, 1])

    def as_inputs(self, items: Any) -> jax.Array:
        """Returns the unscaled array that the network takes. A JAX array must be one already."""
        return jnp.asarray(self._checked(items))

    def _checked(self, items: Any) -> Any:
        shape = tuple(self.record["item_shape"])
        if not isinstance(items, jax.Array):
            items = self._as_numbers(items)
        if items.shape[1:] == shape[:-1] and len(shape) == 3 and shape[-1] == 1:
            items = items[..., None]
        if items.shape[1:] != shape:
            raise InputError(
                f"The items have shape {items.shape}, and the network takes (n, {str(shape)[1:]}."
                + " Pass a DataFrame with the run's columns." * bool(self.record["table"])
            )
        return items

    def _as_numbers(self, items: Any) -> np.ndarray:
        if self.record["table"]:
            from confdiff_jax.own_data.reading import new_items

            items = new_items(items, self.record["table"])
        if isinstance(items, np.ndarray) and items.dtype == np.uint8:
            return items
        try:
            numbers = np.asarray(items.toarray() if sparse.issparse(items) else items, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"The items must be an array of numbers ({error}).") from error
        if np.isinf(numbers).any():
            raise InputError("The items hold an infinite value. Use NaN for a missing one.")
        if self.record["has_byte_images"] and np.any(numbers % 1) and numbers.max() <= 1:
            raise InputError("The network takes pixels from 0 to 255, and these lie within 0 to 1.")
        return numbers
