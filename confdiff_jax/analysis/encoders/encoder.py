"""Choosing the encoder for the items, and what differs between the two kinds."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders.pixels import ImageEncoder
from confdiff_jax.analysis.encoders.pretrained import choose
from confdiff_jax.analysis.encoders.table import TableEncoder
from confdiff_jax.analysis.tables import picture_arrays

ItemRows: TypeAlias = np.ndarray | pd.DataFrame
"""Items as the user gave them: named columns, or an array with a row for each."""

Encoder: TypeAlias = TableEncoder | ImageEncoder
"""Turns items into features. `TableEncoder` describes the methods that both have."""


def fit_encoder(
    items: ItemRows,
    kinds: Mapping[str, str] | None = None,
    identity: np.ndarray | None = None,
    *,
    for_network: bool = False,
    pretrained: str | None = None,
) -> Encoder:
    """Returns a fitted encoder: for images if an item has several axes, or else for a table.

    `pretrained` is the user's `encoder`: "pretrained", a hub name or a folder. The other arguments
    are as in `TableEncoder.fit`.
    """
    if pretrained is not None and not (isinstance(pretrained, str | Path) and str(pretrained)):
        raise InputError(f"encoder must be 'pretrained', a name or a folder, not {pretrained!r}.")
    if isinstance(items, np.ndarray) and items.ndim > 2:
        if pretrained is None:
            return ImageEncoder.fit(items)
        items = picture_arrays.as_table(items)
    encoder = TableEncoder.fit(items, kinds, identity, for_network=for_network)
    return encoder if pretrained is None else encoder.with_pretrained(str(pretrained))


def with_model_at(encoder: Encoder, names: str) -> Encoder:
    """Returns the encoder with its pretrained models loaded from a new name or folder.

    It refuses a model whose revision differs from the one that was used in the fit.
    """
    if not (isinstance(encoder, TableEncoder) and encoder.pretrained):
        raise InputError("The model was fitted without a pretrained encoder. Leave --encoder out.")
    given, moved = choose(names, set(encoder.media.values())), dict(encoder.pretrained)
    for column, medium in encoder.media.items():
        if (model := given.get(medium)) is None:
            continue
        if (own := moved.get(column)) is None or own.revision != model.revision:
            fitted_with = own.describe() if own else "no pretrained encoder"
            raise InputError(
                f"For {column!r}, the model was fitted with {fitted_with}, and cannot predict with "
                f"{model.name} at {model.revision:.14}. Leave --encoder out, or fit again."
            )
        moved[column] = dataclasses.replace(own, name=model.name)  # It keeps the fit's prefix.
    return dataclasses.replace(encoder, pretrained=moved)


def for_predicting(encoder: Encoder) -> Encoder:
    """Returns the encoder as a model holds it, which leaves no trace of the items that it sees."""
    if isinstance(encoder, TableEncoder):
        return dataclasses.replace(encoder, is_for_fit=False)
    return encoder


def encoder_from_json(saved: Any) -> Encoder:
    """Rebuilds an encoder from `to_json`'s result, which is a list only for a table."""
    return (TableEncoder if isinstance(saved, list) else ImageEncoder).from_json(saved)


def take(items: ItemRows, rows: np.ndarray) -> ItemRows:
    """Selects items by position."""
    return items.take(rows) if isinstance(items, pd.DataFrame) else items[rows]
