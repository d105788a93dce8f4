"""Running BERT and DINOv2 in Flax, in batches of a few shapes, since each shape is compiled."""

import bisect
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from confdiff_jax._support.hub import Located
from confdiff_jax.analysis.encoders.pretrained.cache import Encoded
from confdiff_jax.analysis.encoders.pretrained.encoding import TOKENS_OF_A_PICTURE
from confdiff_jax.analysis.tables import cells, pictures
from confdiff_jax.models import published
from confdiff_jax.models.bert import Tokens
from confdiff_jax.models.transformer import applied, states_block_by_block

# A small batch stays in a CPU's cache, and an accelerator needs a large one.
_TOKENS_ON_A_CPU, _TOKENS_ON_AN_ACCELERATOR = 512, 8_192
# Attention costs more in a longer row, so the shortest that the texts fill well is taken.
_ROW_LENGTHS, _WELL_FILLED = (128, 256), 0.9


def has_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def _tokens_at_once() -> int:
    return _TOKENS_ON_AN_ACCELERATOR if has_accelerator() else _TOKENS_ON_A_CPU


class TextModel:
    """Gives the mean of each of these `layers` over all of a text's tokens.

    With no layers, it gives what sentence-transformers would: the last one's, over one window.
    """

    def __init__(self, located: Located, prefix: str, layers: tuple[int, ...]) -> None:
        self._module, self._variables, self._reader = published.load(located, prefix)
        self._reads_all, self._layers = bool(layers), layers or (-1,)

    def __call__(self, column: pd.Series) -> Encoded:
        read = self._reader.parts(cells.text(column).to_pylist())
        most = None if self._reads_all else 1
        owners = np.array([text for text, parts in enumerate(read) for _ in parts[:most]])
        parts = [part for parts in read for part in parts[:most]]
        # All are started before any is awaited, so that packing goes on beside the arithmetic.
        started = [(order, self._sums(tokens)) for order, tokens in self._batches(parts)]
        sums = np.zeros((len(read), len(self._layers), self._module.sizes.width), np.float32)
        for order, by_part in started:
            np.add.at(sums, owners[order], np.asarray(by_part)[1 : len(order) + 1])
        means = sums / np.bincount(owners, list(map(len, parts)))[:, None, None]
        return means, np.array([len(parts) > 1 and not self._reads_all for parts in read])

    def _sums(self, tokens: Tokens) -> jax.Array:
        states = states_block_by_block(self._module, self._variables, tokens)
        return _sums_by_segment([states[layer] for layer in self._layers], tokens.segments)

    def _batches(self, parts: list[list[int]]) -> Iterator[tuple[list[int], Tokens]]:
        """Yields rows that are packed with several parts each, and the part of each segment."""
        waiting = sorted((len(part), number) for number, part in enumerate(parts))
        at_once, total = _tokens_at_once(), sum(map(len, parts))
        lengths = [*_ROW_LENGTHS, max(self._reader.window, _ROW_LENGTHS[-1])]
        if total <= _ROW_LENGTHS[-1]:  # One short text must not cost a whole batch.
            at_once, lengths = 0, [self._reader.bucket(total)]
        while waiting:
            for length in (each for each in lengths if each >= waiting[-1][0]):
                left = waiting.copy()
                rows = [_fill_row(left, length) for _ in range(at_once // length or 1)]
                order = [number for row in rows for number in row]
                if not left or sum(len(parts[n]) for n in order) >= _WELL_FILLED * at_once:
                    break
            waiting = left
            yield order, _as_tokens([[parts[number] for number in row] for row in rows], length)


class PictureModel:
    """Gives these `layers` of the module's output, or with none the last."""

    def __init__(self, located: Located, layers: tuple[int, ...]) -> None:
        self._module, self._variables, self._reader = published.load(located, "")
        self._layers = list(layers or (-1,))

    def __call__(self, column: pd.Series) -> Encoded:
        at_once = _tokens_at_once() // TOKENS_OF_A_PICTURE if len(column) > 1 else 1
        started = []
        for start in range(0, len(column), at_once):
            some = column.iloc[start : start + at_once]
            pixels = self._reader(pictures.for_an_encoder(some, self._reader.shorter_side))
            full = np.resize(pixels, (at_once, *pixels.shape[1:]))
            states = states_block_by_block(self._module, self._variables, full)
            started.append(applied(self._module, "pooled", self._variables, states))
        vectors = np.concatenate(started)[: len(column), self._layers]
        return vectors, np.zeros(len(column), bool)


def load_encoder(
    located: Located, prefix: str, layers: tuple[int, ...]
) -> TextModel | PictureModel:
    is_for_text = located.medium == "text"
    return TextModel(located, prefix, layers) if is_for_text else PictureModel(located, layers)


def _fill_row(waiting: list[tuple[int, int]], room: int) -> list[int]:
    """Takes the longest part that still fits, again and again, from sorted `(length, number)`."""
    row = []
    while fitting := bisect.bisect_left(waiting, (room + 1,)):
        length, number = waiting.pop(fitting - 1)
        row.append(number)
        room -= length
    return row


def _as_tokens(rows: list[list[list[int]]], length: int) -> Tokens:
    """Numbers the segments from 1, through all the rows."""
    (ids, segments), segment = np.zeros((2, len(rows), length), np.int32), 0
    for row, parts in enumerate(rows):
        end = 0
        for part in parts:
            start, end, segment = end, end + len(part), segment + 1
            ids[row, start:end], segments[row, start:end] = part, segment
    return Tokens(ids, segments)


@jax.jit
def _sums_by_segment(layers: list[jax.Array], segments: np.ndarray) -> jax.Array:
    """Returns `(segments, layers, width)`. A segment has at least its two marks."""
    by_token = jnp.stack(layers, axis=2).reshape(segments.size, len(layers), -1)
    return jax.ops.segment_sum(by_token, segments.ravel(), 1 + segments.size // 2)
