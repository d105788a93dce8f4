"""Encoders turn items into the numeric features that learners take.

    encoder = fit_encoder(items, kinds={"zip": "category"})  # a table, or an array
    encoder = fit_encoder(items, pretrained="pretrained")    # with a frozen model's features
    encoder.describe()                                       # a line on each column
    encoder.transform(new_items)                             # Features
    encoder.to_json()                                        # plain JSON, for `encoder_from_json`

`transform` estimates nothing, so an item's features never depend on the other rows in a call.
"""

from confdiff_jax.analysis.encoders.encoder import Encoder, ItemRows, fit_encoder, take
from confdiff_jax.analysis.encoders.table import TableEncoder

__all__ = ["Encoder", "ItemRows", "TableEncoder", "fit_encoder", "take"]
