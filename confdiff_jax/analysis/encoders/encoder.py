"""Choosing the encoder for the items, and what differs between the two kinds."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.hub import DownloadError
from confdiff_jax.analysis.encoders.pixels import ImageEncoder
from confdiff_jax.analysis.encoders.pretrained import choosing
from confdiff_jax.analysis.encoders.pretrained.encoding import TOKENS_OF_A_PICTURE
from confdiff_jax.analysis.encoders.table import TableEncoder
from confdiff_jax.analysis.tables import picture_arrays, pictures
from confdiff_jax.held_out.warnings import Warnings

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
    pretrained: str | Path | None = None,
) -> Encoder:
    """Returns a fitted encoder: for images if an item has several axes, or else for a table.

    `pretrained` is the user's `encoder`, whose default is left to `with_default_pretrained`. The
    other arguments are as in `TableEncoder.fit`.
    """
    is_named = choosing.names_a_model(pretrained)
    if isinstance(items, np.ndarray) and items.ndim > 2:
        if not is_named:
            return ImageEncoder.fit(items)
        items = picture_arrays.as_table(items)
    encoder = TableEncoder.fit(items, kinds, identity, for_network=for_network)
    return encoder.with_pretrained(str(pretrained)) if is_named else encoder


def with_default_pretrained(
    encoder: Encoder, items: ItemRows, needed: np.ndarray, more: ItemRows | None = None
) -> tuple[Encoder, Warnings]:
    """Adds the usual pretrained models for any text and pictures, or says why it does not.

    One may be out of reach, or too slow for the rows that are `needed` and any `more` items.
    """
    if isinstance(encoder, TableEncoder) and encoder.media:
        for_table, table = encoder, take(items, np.unique(needed))
    elif isinstance(items, np.ndarray) and (items.dtype, items.shape[3:]) == (np.uint8, (3,)):
        # Any other array might as well hold a sensor's readings.
        needed = np.unique(needed)
        if too_slow := choosing.too_slow(len(needed) * TOKENS_OF_A_PICTURE):
            return encoder, too_slow  # Even looking for so many in the cache would be slow.
        table = picture_arrays.as_table(items[needed])
        for_table = TableEncoder.fit(table, {pictures.COLUMN: "picture"})
    else:
        return encoder, {}
    try:
        pretrained = for_table.with_pretrained(choosing.USUAL_MODELS)
    except DownloadError as error:
        return encoder, choosing.not_downloaded(error.name)
    tables = [table] if more is None else [table, more]
    too_slow = choosing.too_slow(sum(map(pretrained.tokens_to_encode, tables)))
    return encoder if too_slow else pretrained, too_slow


def with_model_at(encoder: Encoder, names: str) -> Encoder:
    """Returns the encoder with its pretrained models loaded from a new name or folder.

    It refuses a model whose revision differs from the one that was used in the fit.
    """
    if not (isinstance(encoder, TableEncoder) and encoder.pretrained):
        raise InputError("The model was fitted without a pretrained encoder. Leave --encoder out.")
    if not choosing.names_a_model(names):
        raise InputError(
            "The model was fitted with a pretrained encoder, and never predicts without it. Leave "
            "--encoder out, or fit again with --encoder none."
        )
    given, moved = choosing.choose(names, set(encoder.media.values())), dict(encoder.pretrained)
    for column, medium in encoder.media.items():
        if (model := given.get(medium)) is None:
            continue
        if (own := moved.get(column)) is None or not model.has_revision(own.revision):
            fitted_with = own.describe() if own else "no pretrained encoder"
            raise InputError(
                f"For {column!r}, the model was fitted with {fitted_with}, and cannot predict with "
                f"{model.name} at {model.revision:.14}. Leave --encoder out, or fit again."
            )
        # It keeps the fit's prefix.
        moved[column] = dataclasses.replace(own, name=model.name, revision=model.revision)
    return dataclasses.replace(encoder, pretrained=moved)


def with_caching(encoder: Encoder, adds_to_cache: bool) -> Encoder:
    """Returns the encoder, set to keep pretrained vectors or to leave no trace of its items."""
    if isinstance(encoder, TableEncoder):
        return dataclasses.replace(encoder, adds_to_cache=adds_to_cache)
    return encoder


def encoder_from_json(saved: Any) -> Encoder:
    """Rebuilds an encoder from `to_json`'s result, which is a list only for a table."""
    return (TableEncoder if isinstance(saved, list) else ImageEncoder).from_json(saved)


def take(items: ItemRows, rows: np.ndarray) -> ItemRows:
    """Selects items by position."""
    return items.take(rows) if isinstance(items, pd.DataFrame) else items[rows]
