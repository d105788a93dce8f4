"""The recommended recipe: one for each family of models, whatever the data.

Its values were chosen on held-out training data, by `benchmarks/recipe_search.py`.
"""

import math
from typing import NamedTuple

from flax import linen as nn

from confdiff_jax.models import Linear
from confdiff_jax.training.cost import cost_of
from confdiff_jax.training.recipe import Recipe

HELD_OUT_SHARE = 0.1
BATCH_SIZE = 128
LINEAR_RATE = 0.03  # One layer has to reach large weights by itself.


class FastRecipe(NamedTuple):
    """It takes `effort`·√n steps for n pairs, so few pairs get many epochs and many get few."""

    effort: float
    lr: float
    weight_decay: float
    averaging: float
    shift: int
    flip: bool
    input_noise: float

    def epochs(self, pairs: int) -> int:
        """Returns the length of the schedule."""
        return math.ceil(self.effort * math.sqrt(pairs) / math.ceil(pairs / BATCH_SIZE))

    def for_engine(self, batch_size: int | None = None) -> Recipe:
        """Returns the part that shapes the compiled program."""
        same = {name: getattr(self, name) for name in ("averaging", "shift", "flip", "input_noise")}
        return Recipe(batch_size=batch_size or BATCH_SIZE, schedule="cosine", **same)


_DENSE = FastRecipe(
    effort=24, lr=4e-3, weight_decay=1e-5, averaging=0.98, shift=1, flip=False, input_noise=0.15
)
_CONVOLUTIONAL = FastRecipe(
    effort=10, lr=12e-3, weight_decay=1e-5, averaging=0.98, shift=2, flip=False, input_noise=0.0
)
_LINEAR = _DENSE._replace(lr=LINEAR_RATE)
_DENSE_EFFORT_ON_IMAGES = 16  # Their many inputs make each step dearer.
_SMALLEST_IMAGE_TO_SHIFT = 16


def recipe_for(
    model: nn.Module, item_shape: tuple[int, ...], *, may_mirror: bool = False
) -> FastRecipe:
    """Returns the recipe of the family that a model belongs to.

    Mirroring would change the meaning of a digit or of an X-ray, so it needs `may_mirror`.
    """
    if cost_of(model, item_shape).convolves:
        recipe = _CONVOLUTIONAL._replace(flip=may_mirror)
    elif isinstance(model, Linear):
        recipe = _LINEAR
    else:
        recipe = _DENSE._replace(effort=_DENSE_EFFORT_ON_IMAGES) if len(item_shape) > 1 else _DENSE
    is_small_image = len(item_shape) == 3 and min(item_shape[:2]) < _SMALLEST_IMAGE_TO_SHIFT
    return recipe._replace(shift=0) if is_small_image else recipe
