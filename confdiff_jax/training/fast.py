"""The recommended recipe: one for each family of models, whatever the data.

Its values were chosen on held-out pairs, by `benchmarks/recipe_search.py`.
"""

import math
from typing import NamedTuple

HELD_OUT_SHARE = 0.1
_FEWEST_EPOCHS, _MOST_EPOCHS = 5, 300


class FastRecipe(NamedTuple):
    """Its length is in steps, so that few pairs get many epochs and many pairs get few."""

    steps: int
    lr: float
    weight_decay: float
    averaging: float
    shift: int
    flip: bool
    input_noise: float

    def epochs(self, examples: int, batch_size: int) -> int:
        """Returns the number of epochs that comes nearest to `steps`."""
        wanted = round(self.steps / math.ceil(examples / batch_size))
        return min(max(wanted, _FEWEST_EPOCHS), _MOST_EPOCHS)


DENSE = FastRecipe(
    steps=1200, lr=4e-3, weight_decay=1e-5, averaging=0.98, shift=1, flip=False, input_noise=0.1
)
CONVOLUTIONAL = FastRecipe(
    steps=850, lr=4e-3, weight_decay=1e-5, averaging=0.98, shift=1, flip=True, input_noise=0.0
)
