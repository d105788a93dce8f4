"""The settings that shape the compiled program, and those that one lane has for itself."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from confdiff_jax.pairs import Examples


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train. Changing any of these means another compilation.

    Attributes:
        batch_size: examples in a step, over all devices.
        loss: a name in `losses.LOSSES`.
        schedule: the learning rate is "constant", or "cosine" after a short warm-up.
        averaging: the decay of the average of the weights that is evaluated; 0 for none.
        shift: images move by up to this many pixels in training.
        flip: images are mirrored at random in training.
        input_noise: the standard deviation of the noise added to scaled items that are not images.
        separate_passes: the two sides of the pairs go through the model one after the other.
        precision: "float32", or "bfloat16" inside the model. Weights and risks stay float32.
    """

    batch_size: int
    loss: str = "logistic"
    schedule: str = "constant"
    averaging: float = 0.0
    shift: int = 0
    flip: bool = False
    input_noise: float = 0.0
    separate_passes: bool = False
    precision: str = "float32"


class Lane(NamedTuple):
    """One of the models that train side by side: a seed, a fold, or a point of a grid.

    Everything here is traced, so other values of the same shapes need no new compilation.

    Attributes:
        seed: decides the initial weights, the order of the examples and the augmentation.
        train: the examples to learn from.
        epochs: the length of the schedule.
        prior: the positive class prior, or None.
        options: the method's options.
        offset, scale: the model sees `(item - offset) * scale`.
        noise_factor: multiplies the recipe's input noise, for all inputs or for each.
        held_out: examples like `train`. If given, the epoch that does best on them is kept.
        test: labelled items whose accuracy is recorded, and never acted on.
        stream: gives another model of the same seed, such as its labeller, other random numbers.
        start: a logit added to every score, which sets the level that training starts from.
    """

    seed: Any
    train: Examples
    epochs: Any
    learning_rate: Any
    weight_decay: Any
    prior: Any
    options: Mapping[str, Any]
    offset: Any = 0.0
    scale: Any = 1.0
    held_out: Examples | None = None
    test: Examples | None = None
    stream: Any = 0
    start: Any = 0.0
    noise_factor: Any = 1.0

    @property
    def key(self) -> jax.Array:
        """The root of this lane's random numbers on the device."""
        return jax.random.fold_in(jax.random.key(self.seed), self.stream)

    def steps_per_epoch(self, batch_size: int) -> int:
        """Returns the number of batches. For stacked lanes, it is that of the longest."""
        return math.ceil(self.train.size / batch_size)


def stack_examples(parts: Sequence[Examples]) -> Examples:
    """Pads each lane's examples to the longest, and stacks them on a new first axis."""
    size = max(part.size for part in parts)
    return jax.tree.map(lambda *fields: np.stack(fields), *(part.padded(size) for part in parts))


def stack_lanes(lanes: Sequence[Lane]) -> Lane:
    """Stacks lanes into one pytree whose arrays have a first axis over them."""

    def stack(*values: Any) -> Any:
        if isinstance(values[0], Examples):
            return stack_examples(values)
        return np.asarray(values, np.float32)

    stacked = jax.tree.map(stack, *lanes, is_leaf=lambda value: isinstance(value, Examples))
    seeds, streams = np.array([(lane.seed, lane.stream) for lane in lanes], np.uint32).T
    return stacked._replace(seed=seeds, stream=streams)


def siblings_among(lanes: Sequence[Lane]) -> int:
    """Returns how many lanes in a row see the same batches, as a grid's points on a fold do."""

    def batches_of(lane: Lane) -> tuple[Any, ...]:
        return lane.seed, lane.stream, id(lane.train), id(lane.offset), id(lane.scale)

    return math.gcd(*(len(list(run)) for _, run in itertools.groupby(lanes, batches_of)))


def epoch_order(lanes: Lane, epoch: int, batch_size: int, siblings: int = 1) -> np.ndarray:
    """Returns `(lanes, steps, batch_size)` shuffled positions of examples, and -1 for padding.

    A lane's order depends on its seed and the epoch alone, so a resumed run repeats it.
    """
    order = np.full((len(lanes.seed), lanes.steps_per_epoch(batch_size) * batch_size), -1, np.int32)
    for lane in range(0, len(order), siblings):
        rng = np.random.default_rng([lanes.seed[lane], lanes.stream[lane], epoch])
        real = np.flatnonzero(lanes.train.mask[lane])
        order[lane : lane + siblings, : len(real)] = rng.permutation(real)
    return order.reshape(len(order), -1, batch_size)
