"""The saved record of a pretrained model, which encodes columns through the cache."""

import dataclasses
import hashlib
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from PIL import Image

from confdiff_jax import progress
from confdiff_jax.encoders.pretrained import cache
from confdiff_jax.encoders.pretrained.locating import Located, locate
from confdiff_jax.encoders.pretrained.tally import counting
from confdiff_jax.errors import InputError
from confdiff_jax.tables import Column, Table, cells, limits, pictures
from confdiff_jax.tables.columns import quote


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
    def of(cls, located: Located, prefix: str = "") -> Self:
        """Returns the record, after encoding one input to test the model and find the length."""
        trial = "a" if located.medium == "text" else pictures.to_bytes(Image.new("RGB", (8, 8)))
        column = Table.of(pd.DataFrame({"trial": [trial]}))["trial"]
        digest = b"trial"
        with cache.opened(located.revision) as known:
            if digest not in known:
                _encode(located, column, {digest: 0}, known, show_bar=False)
            return cls(located.name, located.revision, len(known[digest][0]), prefix)

    def vectors(self, column: Column) -> np.ndarray:
        """Returns a vector of unit norm for each cell, or zeros for a blank one."""
        limits.ENCODED.check(len(column) * self.length, "The table")
        result = np.zeros((len(column), self.length), np.float32)
        located = locate(self.name, self.revision)
        if located.medium == "text":
            column = column.with_values(
                pc.utf8_replace_slice(cells.text(column), 0, 0, self.prefix)
            )
            digests = [t and hashlib.sha256(t.encode()).digest() for t in column.tolist()]
        else:
            digests = [pictures.digest(column, i) for i in range(len(column))]
        distinct = {digest: position for position, digest in enumerate(digests) if digest}

        with cache.opened(self.revision) as known, counting() as tally:
            new = {digest: position for digest, position in distinct.items() if digest not in known}
            if new:
                _encode(located, column, new, known, show_bar=tally.show_bars)
            cut = set()
            for position, digest in enumerate(digests):
                if digest:
                    result[position], was_cut = known[digest]
                    cut |= {digest} if was_cut else set()
            what = f"{'texts' if located.medium == 'text' else 'pictures'} of {quote(column.name)}"
            tally.seen[what] += len(distinct)
            tally.encoded[what] += len(new)
            tally.cut[what] += len(cut)
        return result

    def describe(self) -> str:
        return f"{self.length:,} features from {self.name} at the revision {self.revision[:14]}"


def _encode(
    located: Located, column: Column, new: dict[bytes, int], known: cache.Cache, *, show_bar: bool
) -> None:
    """Encodes the cells in `new`, which maps digests to positions, and caches their vectors."""
    from confdiff_jax.encoders.pretrained import models

    model, digests = models.load(located), list(new)
    if located.medium == "text":  # Sorting saves time, as a batch is padded to its longest text.
        digests.sort(key=lambda digest: -len(column.values[new[digest]].as_py()))
    title = f"Encoding {quote(column.name)}"
    with progress.bar(title, len(digests), show=show_bar) as update:
        for start in range(0, len(digests), model.batch_size):
            batch = digests[start : start + model.batch_size]
            with models.failing_clearly(located):
                vectors, was_cut = model(column.take(np.array([new[digest] for digest in batch])))
            sizes = np.linalg.norm(vectors, axis=1, keepdims=True)
            if not np.isfinite(sizes).all():
                raise InputError(f"The encoder {located.name!r} gives NaN. Choose another.")
            known.put(batch, vectors / np.where(sizes > 0, sizes, 1), was_cut)
            update(start + len(batch), "")
