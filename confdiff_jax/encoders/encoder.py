"""The encoder: a fitted record for each column, by name."""

import dataclasses
import functools
import math
import typing
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from confdiff_jax.encoders.inference import KINDS, infer
from confdiff_jax.encoders.kinds import Embedding, Feature, Skipped
from confdiff_jax.encoders.scaling import Scaler
from confdiff_jax.errors import InputError
from confdiff_jax.tables import Table, limits, roles
from confdiff_jax.tables.columns import quote

_ARRAY = "embedding"  # the column that an array stands for, as a .npy file does
_RECORDS = {record.__name__.lower(): record for record in typing.get_args(Feature)}


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Turns items into a model's inputs."""

    features: dict[str, Feature]

    @classmethod
    def fit(
        cls,
        items: Table | pd.DataFrame | ArrayLike,
        kinds: Mapping[str, str] | None = None,
        identity: np.ndarray | None = None,
    ) -> Self:
        """Infers each column's kind, but for those that `kinds` gives one of `KINDS`.

        `identity` numbers the items, where one item has several rows.
        """
        items = Table.of(items) if isinstance(items, Table | pd.DataFrame) else _matrix(items)
        if 0 in items.shape:
            raise InputError(f"There is nothing to learn from: the items have shape {items.shape}.")
        if isinstance(items, np.ndarray):
            roles.check_named("--kind", kinds or (), [_ARRAY])
            return cls({_ARRAY: Embedding(Scaler.fit(items))})
        roles.check_named("--kind", kinds or (), items.columns)
        if unknown := set((kinds or {}).values()) - set(KINDS):
            raise InputError(
                f"{quote(min(unknown))} is not a kind. Choose from {', '.join(KINDS)}."
            )
        forced = {items.match(name): KINDS[kind] for name, kind in (kinds or {}).items()}
        guess = functools.partial(infer, identity=identity)
        encoder = cls({name: forced.get(name, guess)(items[name]) for name in items})
        if not encoder.width:
            reasons = "; ".join(encoder.describe()[:12])
            raise InputError(f"{items.source} has no column to learn from ({reasons}).")
        return encoder

    @property
    def columns(self) -> list[str]:
        """The columns that `transform` needs."""
        return [name for name, f in self.features.items() if not isinstance(f, Skipped)]

    @property
    def width(self) -> int:
        """The number of inputs for each item."""
        return sum(feature.width for feature in self.features.values())

    def describe(self) -> list[str]:
        """Says how each column is read, one line each."""
        return [f"{quote(name)}: {feature.describe()}" for name, feature in self.features.items()]

    def transform(self, items: Table | pd.DataFrame | ArrayLike) -> np.ndarray:
        """Returns (n, width) float32 inputs. Columns match by name, and others may be there."""
        if isinstance(items, pd.DataFrame):
            items = Table.of(items)
        match list(self.features.values()):
            case [Embedding() as only] if not self._has_columns(items, only.length):
                values = _matrix(items.frame if isinstance(items, Table) else items, only.length)
                out = self._empty(len(values))
                only.scaler.write(values, out)
                return out
        table = items if isinstance(items, Table) else self._by_position(items)
        out, start = self._empty(len(table)), 0
        for name in self.columns:
            if (found := table.match(name)) is None:
                raise table.missing(name, "The model was fitted with that column.")
            feature = self.features[name]
            feature.write(table[found], out[:, start : start + feature.width])
            start += feature.width
        return out

    def _has_columns(self, items: Table | ArrayLike, length: int) -> bool:
        """Tells a frame with a column of embeddings from one that is just their numbers."""
        if not isinstance(items, Table):
            return False
        is_numeric = all(map(pd.api.types.is_numeric_dtype, items.frame.dtypes))
        return not (is_numeric and len(items.columns) == length)

    def _by_position(self, items: ArrayLike) -> Table:
        values = np.asarray(items)
        if values.shape[1:] != (len(self.features),):
            raise InputError(
                f"The items have shape {values.shape}, but the model was fitted on "
                f"{len(self.features)} named columns. Pass a DataFrame."
            )
        return Table(pd.DataFrame(values, columns=list(self.features), copy=False))

    def _empty(self, count: int) -> np.ndarray:
        limits.ENCODED.check(count * self.width, "The table")
        return np.empty((count, self.width), np.float32)

    def to_json(self) -> list[dict[str, Any]]:
        """Returns lists, dicts, text and finite numbers only."""
        return [
            {"column": name, "kind": type(feature).__name__.lower(), **dataclasses.asdict(feature)}
            for name, feature in self.features.items()
        ]

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        """Undoes `to_json`, and refuses anything that it could not have returned."""
        try:
            features = {}
            for entry in map(dict, saved):
                name, record = _typed(entry.pop("column"), str), _RECORDS[entry.pop("kind")]
                features[name] = _typed(entry, record)
            if len(features) < len(saved) or not cls(features).width:
                raise ValueError("its columns repeat, or give no inputs")
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The model's encoder is damaged ({error!r:.200}).") from error
        return cls(features)


def _typed(value: Any, expected: Any) -> Any:
    """Builds a value of the annotated type from JSON, checking it all the way down."""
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
