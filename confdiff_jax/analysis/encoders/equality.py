"""Recognising equal items by the values that the user gave, in the columns that are used."""

import dataclasses
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtrc

from confdiff_jax.analysis.encoders.encoder import Encoder, ItemRows, take
from confdiff_jax.analysis.encoders.kinds import Category, Embedding, Kind
from confdiff_jax.analysis.encoders.pixels import Picture
from confdiff_jax.analysis.encoders.table import TableEncoder
from confdiff_jax.analysis.tables import cells, frames, numbers, origins, pictures, vectors

_SKETCH_SIZE, _PLACES_PER_ITEM, _FALSE_ALARMS = 1_000, 2, 0.002
_VALUES_AT_ONCE = 1_000_000
_FEW_VALUES, _MOST_PATTERNS = 12, 10_000


def identities(items: ItemRows, hashes: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Returns an item number for each row, which is the same for equal rows.

    With only a few yes/no or categorical columns, different items are often equal by chance, and
    new items will be too. If the columns allow that few combinations, every row is its own item.
    """
    identity = pd.factorize(hashes)[0]
    patterns = take(items, np.unique(identity, return_index=True)[1][:_MOST_PATTERNS])
    columns: Iterator[tuple[np.ndarray, Kind | None]]
    if isinstance(patterns, pd.DataFrame) and isinstance(encoder, TableEncoder):
        kinds = {name: encoder.kinds[name] for name in encoder.columns}
        columns = ((_column_hashes(patterns[name], kind), kind) for name, kind in kinds.items())
    else:
        columns = ((values, None) for values in np.asarray(patterns).reshape(len(patterns), -1).T)
    combinations = 1
    for values, kind in columns:
        count = len(np.unique(values))
        combinations *= count
        is_varied = count > _FEW_VALUES and not isinstance(kind, Category)
        if is_varied or combinations > 2 * len(patterns):
            return identity
    return np.arange(len(items))


def item_hashes(items: ItemRows, encoder: Encoder) -> np.ndarray:
    """Returns a 64-bit hash of each item, which is the same in any file and any process."""
    if isinstance(items, pd.DataFrame) and isinstance(encoder, TableEncoder):
        if not encoder.media and not all(frames.match(items, name) for name in encoder.columns):
            return _row_hashes(items.to_numpy(), np.float64)  # the numbers of an array
        parts = (
            _column_hashes(encoder.column(items, n), encoder.kinds[n]) for n in encoder.columns
        )
        combined = next(parts)
        for part in parts:
            combined = pd.util.hash_array(combined) ^ part
        return combined
    if isinstance(items, pd.DataFrame):  # pictures, for a model that was fitted on an array of them
        items = encoder.transform(items).dense
    if isinstance(encoder, TableEncoder) and encoder.columns != ["embedding"]:
        return item_hashes(encoder.by_position(items), encoder)
    return _row_hashes(items, np.float64)


def positions_in(items: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
    """Returns the first row of `items` that equals each wanted item, or -1."""
    encoder = TableEncoder.fit(items, for_network=True)
    known, first = np.unique(item_hashes(items, encoder), return_index=True)
    found = pd.Index(known).get_indexer(item_hashes(wanted, encoder))
    return np.where(found < 0, -1, first[found])


@dataclasses.dataclass(frozen=True)
class Sketch:
    """A compact record of a set of items, from which to estimate its overlap with another.

    Each item is hashed to one of a few `places`, and the lowest places that are taken are kept, as
    a random sample. Two fifths of all other rows land on a taken place too, so a guessed row cannot
    be confirmed. Only many matches together show an overlap.

    Attributes:
        digits: those places, as 32-bit numbers in hexadecimal.
        of_features: the hashes are of encoded features, as in version 1 of the model format.
            A processor that rounds the features differently misses some of the items.
    """

    digits: str
    of_features: bool = False
    places: int = 2**32

    def __post_init__(self) -> None:
        self._known()

    @classmethod
    def of(cls, hashes: np.ndarray) -> Self:
        distinct = np.unique(hashes)
        places = _PLACES_PER_ITEM * len(distinct)
        taken = np.unique(_places_of(distinct, places))[:_SKETCH_SIZE]
        return cls(taken.astype(">u4").tobytes().hex(), places=places)

    def share_of(self, items: ItemRows, encoder: Encoder) -> float:
        """Estimates the share of these distinct items that were among the sketched ones.

        It is 0 if chance could explain the matches.
        """
        if self.of_features:
            hashes = _row_hashes(encoder.transform(items).dense, np.float32)
        else:
            hashes = item_hashes(items, encoder)
        known, own = self._known(), _places_of(np.unique(hashes), self.places)
        sampled = int(known[-1]) + 1 if len(known) == _SKETCH_SIZE else self.places
        own, by_chance = own[own < sampled], len(known) / sampled
        matches = np.isin(own, known).sum()
        if not matches or bdtrc(matches - 1, len(own), by_chance) > _FALSE_ALARMS:
            return 0.0
        return float((matches / len(own) - by_chance) / (1 - by_chance))

    def _known(self) -> np.ndarray:
        return np.frombuffer(bytes.fromhex(self.digits), ">u4")


def _column_hashes(column: pd.Series, kind: Kind) -> np.ndarray:
    """Returns a hash of each cell. A number hashes alike whether it is stored as text or not."""
    if isinstance(kind, Embedding):
        return _row_hashes(vectors.parse(column, kind.length), np.float64)
    if isinstance(kind, Picture):  # Two files with one content are one item.
        digests = b"".join(pictures.digest(column, i)[:8] for i in range(len(column)))
        return np.frombuffer(digests, "<u8")
    values = cells.arrow(column)
    if not cells.is_number(values.type):
        texts = cells.text(column)
        if (values := numbers.compact(texts, origins.decimal(column))) is texts:
            return pd.util.hash_array(texts.fill_null("").to_numpy(zero_copy_only=False))
    floats = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return pd.util.hash_array(floats + 0.0)  # -0.0 is 0.0


def _row_hashes(items: np.ndarray, dtype: type) -> np.ndarray:
    flat = items.reshape(len(items), -1)
    words = flat.shape[1] * np.dtype(dtype).itemsize // 4
    factors = pd.util.hash_array(np.arange(1, words + 1)) | np.uint64(1)
    step = 1 + _VALUES_AT_ONCE // words
    parts = (
        np.ascontiguousarray(flat[start : start + step], dtype) + dtype(0)
        for start in range(0, len(flat), step)
    )
    return pd.util.hash_array(np.concatenate([part.view(np.uint32) @ factors for part in parts]))


def _places_of(hashes: np.ndarray, places: int) -> np.ndarray:
    """Scales the hashes' top 32 bits to whole numbers below `places`."""
    return (hashes >> np.uint64(32)) * np.uint64(places) >> np.uint64(32)
