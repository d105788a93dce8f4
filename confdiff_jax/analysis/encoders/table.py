"""The encoder of tables, which holds a fitted encoder for each column."""

import collections
import dataclasses
import functools
import itertools
import math
import os
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.hub import Medium
from confdiff_jax.analysis.encoders.inference import KINDS, infer
from confdiff_jax.analysis.encoders.kinds import Category, Embedding, Kind, Skipped, Text
from confdiff_jax.analysis.encoders.lone_row import LoneRow
from confdiff_jax.analysis.encoders.ngrams import Ngrams
from confdiff_jax.analysis.encoders.pixels import Picture
from confdiff_jax.analysis.encoders.pretrained import Pretrained, choosing
from confdiff_jax.analysis.encoders.pretrained.encoding import tokens_in
from confdiff_jax.analysis.encoders.scaling import Scaler
from confdiff_jax.analysis.features import Block, Features
from confdiff_jax.analysis.tables import frames, limits, origins, picture_arrays, pictures, roles
from confdiff_jax.analysis.tables.columns import key, listed, quote

_ARRAY = "embedding"  # The column name given to a bare array, as to a .npy file.
_MOST_COLUMNS_LISTED = 12
_RECORDS = {record.__name__.lower(): record for record in typing.get_args(Kind)}
_MEDIA: dict[type, Medium] = {Text: "text", Ngrams: "text", Picture: "pictures"}


class NoFeaturesError(InputError):
    """The items have no column to learn from."""


@dataclasses.dataclass(frozen=True)
class TableEncoder:
    """Holds each column's kind, as fitted to it, and for some columns a pretrained model too.

    In a fit it `adds_to_cache` the pretrained vectors. Once a model has it, it does not.
    """

    kinds: dict[str, Kind]
    pretrained: dict[str, Pretrained] = dataclasses.field(default_factory=dict)
    adds_to_cache: bool = dataclasses.field(default=False, compare=False)

    @classmethod
    def fit(
        cls,
        items: pd.DataFrame | ArrayLike,
        kinds: Mapping[str, str] | None = None,
        identity: np.ndarray | None = None,
        *,
        for_network: bool = False,
    ) -> Self:
        """Fits an encoder to each column, of the kind that `kinds` names or else an inferred one.

        `identity` numbers the items, where one item has several rows. A network takes dense inputs
        only, so `for_network` keeps a text's commonest words in place of all its n-grams.
        """
        items = frames.of_caller(items) if isinstance(items, pd.DataFrame) else _matrix(items)
        if 0 in items.shape:
            raise NoFeaturesError(
                f"There is nothing to learn from: the items have shape {items.shape}."
            )
        if isinstance(items, np.ndarray):
            roles.check_named("--kind", kinds or (), [_ARRAY])
            return cls({_ARRAY: Embedding(Scaler.fit(items))})
        roles.check_named("--kind", kinds or (), items.columns)
        if unknown := set((kinds or {}).values()) - set(KINDS):
            raise InputError(
                f"{quote(min(unknown))} is not a kind. Choose from {', '.join(KINDS)}."
            )
        forced = {frames.match(items, name): KINDS[kind] for name, kind in (kinds or {}).items()}
        guess = functools.partial(infer, identity=identity)
        fitted = {name: forced.get(name, guess)(items[name]) for name in items}
        if not for_network:
            texts = [name for name, kind in fitted.items() if isinstance(kind, Text)]
            fitted |= {name: Ngrams.fit(items[name]) for name in texts}
        encoder = cls(fitted)._with_a_column(items)
        for name, kind in fitted.items():
            if isinstance(kind, Skipped) and not roles.is_id_or_row_number(name):
                pictures.check_not_lost(items[name])
        return encoder

    def with_shared_categories(self, items: pd.DataFrame, identity: np.ndarray) -> Self:
        """Returns a copy without the categories that only one item has, such as names."""
        kinds = {
            name: kind.shared(items[name], identity) if isinstance(kind, Category) else kind
            for name, kind in self.kinds.items()
        }
        return dataclasses.replace(self, kinds=kinds)._with_a_column(items)

    def _with_a_column(self, items: pd.DataFrame) -> Self:
        if not self.columns:
            reasons = "; ".join(self.describe()[:12])
            raise NoFeaturesError(
                f"{origins.source(items)} has no column to learn from ({reasons})."
            )
        return self

    def with_pretrained(self, encoder: str) -> Self:
        """Returns a copy that adds pretrained features. `encoder` is as in `choosing.choose`."""
        models = choosing.choose(encoder, set(self.media.values()))
        pretrained = {n: Pretrained.of(models[m]) for n, m in self.media.items() if m in models}
        return dataclasses.replace(self, pretrained=pretrained, adds_to_cache=True)

    def tokens(self, items: pd.DataFrame | np.ndarray) -> np.ndarray:
        """Estimates how many tokens the pretrained models would read of each item."""
        table = self._as_table(items)
        each = (tokens_in(self.column(table, name), self.media[name]) for name in self.pretrained)
        return sum(each, np.zeros(len(table), int))

    def tokens_to_encode(self, items: pd.DataFrame | np.ndarray) -> int:
        """Estimates their total, without what is in the cache."""
        table = self._as_table(items)
        return sum(
            model.tokens_to_encode(self.column(table, name), self.media[name])
            for name, model in self.pretrained.items()
        )

    @property
    def media(self) -> dict[str, Medium]:
        """The columns that a pretrained model could encode, and what each holds."""
        return {name: _MEDIA[type(k)] for name, k in self.kinds.items() if type(k) in _MEDIA}

    @property
    def pictures(self) -> list[str]:
        """The columns of pictures."""
        return [name for name, kind in self.kinds.items() if isinstance(kind, Picture)]

    @property
    def columns(self) -> list[str]:
        """The columns that `transform` needs."""
        return [name for name, f in self.kinds.items() if not isinstance(f, Skipped)]

    @property
    def width(self) -> int:
        """The number of dense inputs for each item."""
        return sum(feature.width for feature in self.kinds.values())

    @property
    def spans(self) -> dict[str, slice]:
        """Where each column that is used lies among the dense inputs."""
        ends = itertools.accumulate(self.kinds[name].width for name in self.columns)
        return {
            name: slice(end - self.kinds[name].width, end)
            for name, end in zip(self.columns, ends, strict=True)
        }

    def describe(self) -> list[str]:
        """Returns a line on how each column is encoded. Many columns of one kind share a line."""
        alike = collections.defaultdict(list)
        for name, kind in self.kinds.items():
            alike[kind.describe() if isinstance(kind, Skipped) else type(kind)].append(name)
        lines = {name: f"{quote(name)}: {kind.describe()}" for name, kind in self.kinds.items()}
        for first, *others in alike.values():
            if len(others) >= _MOST_COLUMNS_LISTED:
                words = self.kinds[first].describe()
                if not isinstance(self.kinds[first], Skipped):
                    words = words.partition(",")[0]
                lines[first] = f"{listed([first, *others], 3)}: {words}"
                for name in others:
                    del lines[name]
        more = (f"{quote(name)}: also {m.describe()}" for name, m in self.pretrained.items())
        return [*lines.values(), *more]

    def transform(self, items: pd.DataFrame | ArrayLike) -> Features:
        """Returns the items' features. Columns are matched by name, and extra ones are ignored."""
        if isinstance(items, pd.DataFrame):
            if len(items) == 1 and (features := self._lone_row(items)) is not None:
                return features
            items = frames.of_caller(items)
        match list(self.kinds.values()):
            case [Embedding() as only] if not self._has_columns(items, only.length):
                values = _matrix(items, only.length)
                dense = self._empty(len(values))
                only.scaler.write(values, dense)
                return Features(dense)
        table = self._as_table(items)
        built_in = self._built_in(table)  # First, since it is quick, and finds any bad cell.
        adds = self.adds_to_cache or os.environ.get("CONFDIFF_CACHE_PREDICTIONS") == "1"
        vectors = {
            name: model.vectors(self.column(table, name), self.media[name], adds_to_cache=adds)
            for name, model in self.pretrained.items()
        }
        asked = self.pretrained.items() if self.adds_to_cache else ()  # Only a fit needs to know.
        unfamiliar = [n for n, model in asked if not model.is_familiar_with(self.column(table, n))]
        return _with_vectors(built_in, vectors, unfamiliar)

    @functools.cached_property
    def _lone_row(self) -> LoneRow:
        return LoneRow(self.kinds, self.spans)

    def column(self, table: pd.DataFrame, name: str) -> pd.Series:
        """Returns the table's column that matches one the model was fitted on.

        If the model has one column of pictures, it matches under any name, since a folder or an
        array does not name its pictures.
        """
        found = frames.match(table, name)
        if found is None and self.pictures == [name]:
            others = pictures.picture_columns(table)
            others = [other for other in others if key(other) not in roles.ID] or others
            found = others[0] if len(others) == 1 else None
        if found is None:
            raise frames.missing(table, name, "The model was fitted with that column.")
        return table[found]

    def _built_in(self, table: pd.DataFrame) -> Features:
        """Returns the features that need no pretrained model."""
        dense, is_category = self._empty(len(table)), np.zeros(self.width, bool)
        blocks: list[Block] = []
        for name, span in self.spans.items():
            kind, column = self.kinds[name], self.column(table, name)
            if isinstance(kind, Picture) and self.columns == [name] and not self.pretrained:
                return kind.images(column, kind.side)
            if isinstance(kind, Ngrams | Picture):
                blocks += kind.blocks(column)
            else:
                kind.write(column, dense[:, span])
                is_category[span] = isinstance(kind, Category)
        return Features(dense, tuple(blocks), is_category)

    def blank(self) -> Features:
        """Returns the features of an empty item, to check a saved scorer. It runs no model."""
        black = pictures.to_bytes(Image.new("RGB", (1, 1)))
        cells = {n: [black if n in self.pictures else None] for n in self.columns}
        built_in = self._built_in(frames.of_caller(pd.DataFrame(cells)))
        zeros = {name: np.zeros((1, *m.shape), np.float32) for name, m in self.pretrained.items()}
        return _with_vectors(built_in, zeros)

    def _as_table(self, items: pd.DataFrame | ArrayLike) -> pd.DataFrame:
        return frames.of_caller(
            items if isinstance(items, pd.DataFrame) else self.by_position(items)
        )

    def _has_columns(self, items: pd.DataFrame | ArrayLike, length: int) -> bool:
        """Returns False if the items are a bare matrix of embeddings, even one in a DataFrame."""
        if not isinstance(items, pd.DataFrame):
            return False
        is_numeric = all(map(pd.api.types.is_numeric_dtype, items.dtypes))
        return not (is_numeric and len(items.columns) == length)

    def by_position(self, items: ArrayLike) -> pd.DataFrame:
        """Returns an array as a table, with the fitted columns' names in order."""
        values = np.asarray(items)
        if values.ndim > 2 and self.pictures:
            return picture_arrays.as_table(values)
        if values.shape[1:] != (len(self.kinds),):
            raise InputError(
                f"The items have shape {values.shape}, but the model was fitted on "
                f"{len(self.kinds)} named columns. Pass a DataFrame."
            )
        return frames.of_caller(pd.DataFrame(values, columns=list(self.kinds), copy=False))

    def _empty(self, count: int) -> np.ndarray:
        limits.ENCODED.check(count * self.width, "The table")
        return np.empty((count, self.width), np.float32)

    def to_json(self) -> list[dict[str, Any]]:
        """Returns the fitted state as strict JSON values, with an entry for each column."""
        models = {
            name: {"pretrained": dataclasses.asdict(m)} for name, m in self.pretrained.items()
        }
        return [
            {"column": name, "kind": type(feature).__name__.lower(), **dataclasses.asdict(feature)}
            | models.get(name, {})
            for name, feature in self.kinds.items()
        ]

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        """Undoes `to_json`, and refuses anything that it could not have returned."""
        try:
            features, pretrained = {}, {}
            for entry in map(dict, saved):
                name, record = _typed(entry.pop("column"), str), _RECORDS[entry.pop("kind")]
                if record in _MEDIA and "pretrained" in entry:
                    pretrained[name] = _typed(entry.pop("pretrained"), Pretrained)
                features[name] = _typed(entry, record)
            if len(features) < len(saved) or not cls(features).columns:
                raise ValueError("its columns repeat, or give no inputs")
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The model's encoder is damaged ({error!r:.200}).") from error
        return cls(features, pretrained)


def _with_vectors(
    features: Features, vectors: dict[str, np.ndarray], unfamiliar: Sequence[str] = ()
) -> Features:
    """Adds a block for each layer of each column's `(items, layers, length)` vectors."""
    more = (
        Block(name, "pretrained", layer, name not in unfamiliar)
        for name, layers in vectors.items()
        for layer in layers.swapaxes(0, 1)
    )
    return dataclasses.replace(features, blocks=(*features.blocks, *more))


def _typed(value: Any, expected: Any) -> Any:
    """Builds a value of the annotated type from JSON, checking every nested value's type."""
    if dataclasses.is_dataclass(expected) and isinstance(expected, type):
        types = typing.get_type_hints(expected)
        return expected(**{name: _typed(v, types[name]) for name, v in _typed(value, dict).items()})
    if typing.get_origin(expected) is list:
        return [_typed(each, *typing.get_args(expected)) for each in _typed(value, list)]
    if expected is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if expected is float or type(value) is not expected:
        raise TypeError(f"{quote(value)} is not a {expected.__name__}")
    return value.encode().decode() if expected is str else value  # JSON allows lone surrogates.


def _matrix(items: ArrayLike, length: int | None = None) -> np.ndarray:
    """Returns the items as a 2-D array of real numbers, and refuses infinite ones."""
    try:
        values = np.asarray(items)
        values = values if values.dtype.kind in "biufc" else values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The items are not an array of numbers ({error}). Pass a DataFrame for other kinds."
        ) from error
    if values.ndim != 2 or values.dtype.kind == "c" or length not in (None, values.shape[1]):
        raise InputError(
            f"The items must be real numbers with shape (n, {length or 'features'}), "
            f"not {values.dtype} with shape {values.shape}."
        )
    # Reductions find an infinity without a mask as large as the array.
    if values.size and np.isinf([f.reduce(values, axis=None) for f in (np.fmin, np.fmax)]).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"The items are infinite at [{row}, {column}]. Use NaN for a missing value."
        )
    return values
