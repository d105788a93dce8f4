"""BERT (Devlin, Chang, Lee and Toutanova, 2019), and texts as its input."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import tokenizers
from flax import linen as nn

from confdiff_jax._support import hub
from confdiff_jax._support.errors import InputError
from confdiff_jax.models.transformer import (
    Sizes,
    Transformer,
    Weights,
    dense_parameters,
    norm_parameters,
)

_BUCKETS = (32, 48, 64, 128, 256, 512)


class Tokens(NamedTuple):
    """Two arrays of one shape, whose last axis runs along a row of tokens.

    `segments` is 0 for padding. Several texts can share a row, each under a number of its own, and
    do not see each other.
    """

    ids: Any
    segments: Any


class Bert(Transformer):
    """Turns texts into vectors. `positions` is the most tokens that it can read at once."""

    vocabulary: int
    positions: int
    normalises_first = False

    def __call__(self, tokens: Tokens) -> jax.Array:
        """Returns `(texts, layers + 1, width)`: each layer's mean over a text's tokens.

        The tokens are `(texts, parts, length)`.
        """
        is_token = tokens.segments[..., None] > 0
        sums = jnp.sum(self.hidden_states(tokens) * is_token, axis=(2, 3))
        return (sums / is_token.sum(axis=(1, 2))).swapaxes(0, 1)

    def hidden_states(self, tokens: Tokens) -> jax.Array:
        """Returns `(layers + 1, *tokens' shape, width)`. The first layer is the embeddings."""
        return super().hidden_states(tokens).reshape(-1, *tokens.ids.shape, self.sizes.width)

    @nn.compact
    def embedded(self, tokens: Tokens) -> tuple[jax.Array, jax.Array]:
        ids, segments = (jnp.reshape(each, (-1, each.shape[-1])) for each in tokens)
        sees = segments[:, :, None] == segments[:, None, :]
        positions = jnp.tril(sees, -1).sum(axis=-1).clip(max=self.positions - 1)
        x = nn.Embed(self.vocabulary, self.sizes.width, name="words")(ids)
        x += nn.Embed(self.positions, self.sizes.width, name="places")(positions)
        return self.norm(x), sees

    @classmethod
    def of(cls, config: dict[str, Any], weights: Weights) -> tuple[Self, dict[str, Any]]:
        """Returns the module and its parameters, from a published model's."""

        def block(name: str) -> dict[str, Any]:
            inputs = (f"{name}.attention.self.{each}" for each in ("query", "key", "value"))
            return {
                "attention_in": dense_parameters(weights, *inputs),
                "attention_out": dense_parameters(weights, f"{name}.attention.output.dense"),
                "attention_norm": norm_parameters(weights, f"{name}.attention.output.LayerNorm"),
                "dense_in": dense_parameters(weights, f"{name}.intermediate.dense"),
                "dense_out": dense_parameters(weights, f"{name}.output.dense"),
                "dense_norm": norm_parameters(weights, f"{name}.output.LayerNorm"),
            }

        words, places, types = (
            weights[f"embeddings.{each}_embeddings.weight"]
            for each in ("word", "position", "token_type")
        )
        sizes = Sizes(
            layers=config["num_hidden_layers"],
            width=config["hidden_size"],
            heads=config["num_attention_heads"],
            inner_width=config["intermediate_size"],
            epsilon=config.get("layer_norm_eps", 1e-12),
        )
        return cls(sizes, len(words), len(places)), {
            "words": {"embedding": words},
            "places": {"embedding": places + types[0]},  # Every token is of the first type.
            "norm": norm_parameters(weights, "embeddings.LayerNorm"),
            **{f"blocks_{n}": block(f"encoder.layer.{n}") for n in range(sizes.layers)},
        }


class TextReader:
    """Turns texts into `Tokens`. Its `window` is the most tokens that the model was trained on."""

    def __init__(self, folder: Path, positions: int, prefix: str = "") -> None:
        whole = hub.settings(folder, "tokenizer.json") | {"padding": None, "truncation": None}
        tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(whole))
        # Version 1 must compile it first. transformers still installs the version before.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        own = hub.settings(folder, "sentence_bert_config.json").get("max_seq_length")
        own = own or hub.settings(folder, "tokenizer_config.json").get("model_max_length")
        self.window: int = min(positions, own or positions)
        # Each part starts with the opening mark and the prefix, and ends with the closing mark.
        *self._opening, self._closing = self._tokenizer.encode(prefix.strip()).ids
        self._prefix = prefix

    def __call__(self, texts: Sequence[str]) -> Tokens:
        """Returns `(texts, parts, length)` tokens, padded to one of a few lengths."""
        if isinstance(texts, str) or not len(texts) or not all(isinstance(t, str) for t in texts):
            raise InputError(f"Give a list of texts, not {texts!r:.80}.")
        read = self.parts(list(texts))
        length = self.bucket(max(len(parts[0]) for parts in read))
        ids, segments = np.zeros((2, len(read), max(map(len, read)), length), np.int32)
        for text, parts in enumerate(read):
            for number, part in enumerate(parts):
                ids[text, number, : len(part)], segments[text, number, : len(part)] = part, 1
        return Tokens(ids, segments)

    def parts(self, texts: list[str]) -> list[list[list[int]]]:
        """Returns each text's ids, in parts that fit the window. Only the last can be shorter."""
        start, room = len(self._opening), self.window - len(self._opening) - 1
        encoded = self._tokenizer.encode_batch([self._prefix + text for text in texts])
        bodies = (each.ids[start:-1] for each in encoded)
        return [
            [
                [*self._opening, *body[first : first + room], self._closing]
                for first in range(0, len(body) or 1, room)
            ]
            for body in bodies
        ]

    def bucket(self, tokens: int) -> int:
        """Returns the length to pad to. There are few, since each is compiled by itself."""
        return next((length for length in _BUCKETS if length >= tokens), self.window)
