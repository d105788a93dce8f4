"""The saved record of a pretrained model, which encodes columns through the cache."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from PIL import Image

from confdiff_jax._support import hub, progress
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.hub import Located, Medium
from confdiff_jax.analysis.encoders.pretrained import cache
from confdiff_jax.analysis.encoders.pretrained.encoding_counts import counting
from confdiff_jax.analysis.encoders.scaling import sample
from confdiff_jax.analysis.tables import cells, frames, limits, pictures
from confdiff_jax.analysis.tables.columns import quote

Model = Callable[[pd.Series], cache.Encoded]

_LAYERS_USED = 4
# As a share of the depth. Early layers keep a picture's colour, but add little to a text's words.
_FIRST_LAYER_USED: dict[Medium, float] = {"text": 0.5, "pictures": 0.25}
TOKENS_OF_A_PICTURE = 250
_TEXTS_LOOKED_AT, _FAMILIAR_SHARE = 500, 0.45
_BYTES_PER_TOKEN, _TOKENS_AROUND_A_TEXT = 4, 4
_TOKENS_BETWEEN_SAVES, _TOKENS_WORTH_A_BAR = 16_000, 30_000


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """A model's name and revision, as in `Located`, and the length of its vectors.

    Attributes:
        prefix: goes before each text.
        layers: each of these gives a vector. With none, the model gives the one vector that its
            publisher defined, from a text's first window alone.
    """

    name: str
    revision: str
    length: int
    prefix: str = ""
    layers: list[int] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        if not (self.revision and self.length > 0):
            raise ValueError("a pretrained encoder's record is incomplete")

    @classmethod
    def of(cls, located: Located) -> Self:
        """Returns the record for a new fit, with evenly spaced layers if the model is in Flax."""
        name, revision, prefix = located.name, located.revision, located.prefix
        if located.runs_in_flax:
            with hub.failing_clearly(located):
                config = hub.settings(located.folder, "config.json")
                shares = np.linspace(1, _FIRST_LAYER_USED[located.medium], _LAYERS_USED)
                depths = np.ceil(np.round(shares * config["num_hidden_layers"], 6))
                layers = np.unique(depths.astype(int)).tolist()
                return cls(name, revision, config["hidden_size"], prefix, layers)
        # Only a trial shows the length of any other model's vector.
        trial = "a" if located.medium == "text" else pictures.to_bytes(Image.new("RGB", (8, 8)))
        column = frames.of_caller(pd.DataFrame({"trial": [trial]}))["trial"]
        return cls(name, revision, _loaded(located, prefix, ())(column)[0].shape[-1], prefix)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of an item's vectors, and their length."""
        return len(self.layers) or 1, self.length

    def vectors(self, column: pd.Series, medium: Medium, *, adds_to_cache: bool) -> np.ndarray:
        """Returns `(cells, *shape)` vectors of unit norm, or zeros for a blank cell."""
        limits.ENCODED.check(len(column) * self.shape[0] * self.length, "The table")
        result = np.zeros((len(column), *self.shape), np.float32)
        digests = self._digests(column, medium)
        distinct = {digest: position for position, digest in enumerate(digests) if digest}
        what = f"{'texts' if medium == 'text' else 'pictures'} of {quote(column.name)}"
        new = dict(distinct)

        def place(entries: Iterable[cache.Entry]) -> None:
            for digest, vector, was_cut in entries:
                result[new.pop(digest)] = vector.reshape(self.shape)
                counts.cut[what] += was_cut

        with counting() as counts:
            place(cache.read(self._cache, distinct))
            counts.seen[what] += len(distinct)
            counts.encoded[what] += len(new)
            missing = column.iloc[list(new.values())]
            for batch in self._encoded(missing, medium, list(new), counts.show_bars):
                place(batch)
                if adds_to_cache and not cache.write(self._cache, batch):
                    counts.unwritable_cache, adds_to_cache = self._cache, False
        for position, digest in enumerate(digests):
            if digest:  # A cell that repeats another was not encoded itself.
                result[position] = result[distinct[digest]]
        return result

    def tokens_to_encode(self, column: pd.Series, medium: Medium) -> int:
        """Estimates the work on the distinct cells that are not in the cache."""
        work = dict(zip(self._digests(column, medium), tokens_in(column, medium), strict=True))
        cached = {entry.digest for entry in cache.read(self._cache, filter(None, work))}
        return int(sum(work[digest] for digest in work.keys() - cached))

    def is_familiar_with(self, column: pd.Series) -> bool:
        """Returns False if this is the English default, and it knows few of these texts' words.

        Its whole words make up nine tenths of English, and at most a third of other languages.
        """
        located = hub.locate(self.name, self.revision)
        if located.published_name != hub.DEFAULTS["text"]:
            return True
        known = hub.settings(located.folder, "tokenizer.json")["model"]["vocab"]
        texts = cells.text(column.iloc[sample(len(column), _TEXTS_LOOKED_AT)]).drop_null()
        words = re.findall(r"\w+", " ".join(texts.to_pylist()).lower())
        return sum(len(w) for w in words if w in known) >= _FAMILIAR_SHARE * sum(map(len, words))

    def describe(self) -> str:
        layers = f" in each of {len(self.layers)} layers" * bool(self.layers)
        return f"{self.length:,} features{layers} from {self.name} at {self.revision[:14]}"

    @functools.cached_property
    def _cache(self) -> Path:
        return cache.path_of(self.revision, self.layers)

    @functools.cached_property
    def _model(self) -> Model:
        return _loaded(hub.locate(self.name, self.revision), self.prefix, tuple(self.layers))

    def _digests(self, column: pd.Series, medium: Medium) -> list[bytes | None]:
        if medium == "pictures":
            return [pictures.digest(column, position) for position in range(len(column))]
        return [
            None if text is None else hashlib.sha256((self.prefix + text).encode()).digest()
            for text in cells.text(column).to_pylist()
        ]

    def _encoded(
        self, column: pd.Series, medium: Medium, digests: list[bytes], show_bar: bool | None
    ) -> Iterator[list[cache.Entry]]:
        """Yields the cells' entries, a few seconds' work at a time."""
        if not digests:
            return
        model, work = self._model, np.cumsum(tokens_in(column, medium))
        starts = np.unique((work - 1) // _TOKENS_BETWEEN_SAVES, return_index=True)[1]
        show_bar = bool(work[-1] > _TOKENS_WORTH_A_BAR) if show_bar is None else show_bar
        with progress.bar(f"Encoding {quote(column.name)}", len(column), show=show_bar) as update:
            for start, end in zip(starts, [*starts[1:], len(column)], strict=True):
                vectors, was_cut = model(column.iloc[start:end])
                sizes = np.linalg.norm(vectors, axis=-1, keepdims=True)
                if not np.isfinite(sizes).all():
                    raise InputError(f"The encoder {self.name!r} gives NaN. Choose another.")
                vectors = vectors / np.where(sizes > 0, sizes, 1)
                yield list(map(cache.Entry, digests[start:end], vectors, was_cut.tolist()))
                update(int(end), "")


def tokens_in(column: pd.Series, medium: Medium) -> np.ndarray:
    """Estimates each cell's number of tokens, which the time to encode it is in proportion to."""
    if medium == "pictures":
        return np.full(len(column), TOKENS_OF_A_PICTURE)
    sizes = pc.binary_length(cells.text(column)).fill_null(0).to_numpy()
    return sizes // _BYTES_PER_TOKEN + _TOKENS_AROUND_A_TEXT


@functools.lru_cache(maxsize=2)
def _loaded(located: Located, prefix: str, layers: tuple[int, ...]) -> Model:
    """Returns the model, which stays in memory for the next fit."""
    model: Model
    with hub.failing_clearly(located):
        if layers or (located.runs_in_flax and _is_pooled_as_in_flax(located)):
            from confdiff_jax.analysis.encoders.pretrained import in_flax

            model = in_flax.load_encoder(located, prefix, layers)
        else:
            hub.require_pytorch(located.name)
            from confdiff_jax.analysis.encoders.pretrained import in_pytorch

            model = in_pytorch.load_encoder(located, prefix)
    return hub.failing_clearly(located)(model)


def _is_pooled_as_in_flax(located: Located) -> bool:
    """Returns whether nothing in a model's files asks for more than the mean of a text's tokens."""
    read = functools.partial(hub.settings, located.folder)
    steps = {step["type"].rpartition(".")[2] for step in read("modules.json")}
    pooling = read("1_Pooling/config.json")
    modes = {name for name, value in pooling.items() if "pooling_mode" in name and value is True}
    return (
        steps <= {"Transformer", "Pooling", "Normalize"}
        and modes <= {"pooling_mode_mean_tokens"}
        and pooling.get("pooling_mode", "mean") == "mean"
        and not read("config_sentence_transformers.json").get("default_prompt_name")
    )
