"""Raw columns in, standardised float32 inputs out.

    encoder = Encoder.fit(items, kinds={"zip": "category"})  # a Table, DataFrame or array
    encoder.describe()                                       # a line on each column
    encoder.transform(new_items)                             # (n, encoder.width)
    Encoder.from_json(encoder.to_json())                     # plain, checked JSON

Every choice is made in `fit`, so an item's inputs never depend on the rows beside it.
"""

from confdiff_jax.encoders.encoder import Encoder
from confdiff_jax.encoders.inference import KINDS

__all__ = ["KINDS", "Encoder"]
