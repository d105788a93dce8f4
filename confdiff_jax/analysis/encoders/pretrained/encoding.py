"""The saved record of a pretrained model, which encodes columns through the cache."""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from PIL import Image

from confdiff_jax._support import progress
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders.pretrained import cache
from confdiff_jax.analysis.encoders.pretrained.choosing import PREFIXES
from confdiff_jax.analysis.encoders.pretrained.encoding_counts import counting
from confdiff_jax.analysis.encoders.pretrained.locating import Located, locate
from confdiff_jax.analysis.tables import cells, frames, limits, pictures
from confdiff_jax.analysis.tables.columns import quote


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A model's name and revision, as in `Located`, and the length of its vectors.

    `prefix` goes before each text. It is part of what is cached, and of what a model saves.
    """

    name: str
    revision: str
    length: int
    prefix: str = ""

    def __post_init__(self) -> None:
        if not (self.revision and self.length > 0):
            raise ValueError("a pretrained encoder's record is incomplete")

    @classmethod
    def of(cls, located: Located) -> Self:
        """Returns the record, after encoding one input to test the model and find the length."""
        trial = "a" if located.medium == "text" else pictures.to_bytes(Image.new("RGB", (8, 8)))
        column = frames.of_caller(pd.DataFrame({"trial": [trial]}))["trial"]
        path = cache.path_of(located.revision)
        if not (entries := list(cache.read(path, [b"trial"]))):
            (entries,) = _encoded(located, column, {b"trial": 0}, show_bar=False)
            cache.write(path, entries)
        prefix = PREFIXES.get(located.name, "")
        return cls(located.name, located.revision, len(entries[0].vector), prefix)

    def vectors(self, column: pd.Series, *, adds_to_cache: bool) -> np.ndarray:
        """Returns a vector of unit norm for each cell, or zeros for a blank one."""
        limits.ENCODED.check(len(column) * self.length, "The table")
        result = np.zeros((len(column), self.length), np.float32)
        located = locate(self.name, self.revision)
        if located.medium == "text":
            texts = pc.utf8_replace_slice(cells.text(column), 0, 0, self.prefix)
            column = cells.with_values(column, texts)
            digests = [t and hashlib.sha256(t.encode()).digest() for t in texts.to_pylist()]
        else:
            digests = [pictures.digest(column, i) for i in range(len(column))]
        distinct = {digest: position for position, digest in enumerate(digests) if digest}
        what = f"{'texts' if located.medium == 'text' else 'pictures'} of {quote(column.name)}"
        path, new = cache.path_of(self.revision), dict(distinct)

        def place(entries: Iterable[cache.Entry]) -> None:
            for digest, vector, was_cut in entries:
                result[new.pop(digest)] = vector
                counts.cut[what] += was_cut

        with counting() as counts:
            place(cache.read(path, distinct))
            counts.seen[what] += len(distinct)
            counts.encoded[what] += len(new)
            for batch in _encoded(located, column, new, show_bar=counts.show_bars) if new else ():
                place(batch)
                if adds_to_cache and not cache.write(path, batch):
                    counts.unwritable_cache, adds_to_cache = path, False
        for position, digest in enumerate(digests):
            if digest:  # A cell that repeats another was not encoded itself.
                result[position] = result[distinct[digest]]
        return result

    def describe(self) -> str:
        return f"{self.length:,} features from {self.name} at the revision {self.revision[:14]}"


def _encoded(
    located: Located, column: pd.Series, new: dict[bytes, int], *, show_bar: bool
) -> Iterator[list[cache.Entry]]:
    """Yields batches of the encoded cells in `new`, which maps digests to positions."""
    from confdiff_jax.analysis.encoders.pretrained import models

    model, digests = models.load(located), list(new)
    if located.medium == "text":  # Sorting saves time, as a batch is padded to its longest text.
        digests.sort(key=lambda digest: -len(column.iloc[new[digest]]))
    title = f"Encoding {quote(column.name)}"
    with progress.bar(title, len(digests), show=show_bar) as update:
        for start in range(0, len(digests), model.batch_size):
            batch = digests[start : start + model.batch_size]
            with models.failing_clearly(located):
                vectors, was_cut = model(column.iloc[np.array([new[digest] for digest in batch])])
            sizes = np.linalg.norm(vectors, axis=1, keepdims=True)
            if not np.isfinite(sizes).all():
                raise InputError(f"The encoder {located.name!r} gives NaN. Choose another.")
            yield list(
                map(cache.Entry, batch, vectors / np.where(sizes > 0, sizes, 1), was_cut.tolist())
            )
            update(start + len(batch), "")
