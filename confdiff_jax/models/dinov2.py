"""DINOv2 (Oquab and others, 2024), and pictures as its input."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from PIL import Image, ImageOps

from confdiff_jax.models.transformer import (
    Sizes,
    Transformer,
    Weights,
    dense_parameters,
    norm_parameters,
)


class Dinov2(Transformer):
    """Turns `(pictures, side, side, 3)` standardised pixels into vectors."""

    patch: int
    normalises_first = True

    def __call__(self, pixels: jax.Array) -> jax.Array:
        """Returns `(pictures, layers + 1, width)`: each layer's mean over a picture's patches.

        The last layer's is the normalised class token instead, which the model was trained for.
        """
        return self.pooled(list(self.hidden_states(pixels)))

    def pooled(self, states: Sequence[jax.Array]) -> jax.Array:
        """Returns those vectors, from each layer's hidden states."""
        means = [layer[:, 1:].mean(axis=1) for layer in states[:-1]]
        return jnp.stack([*means, self.norm(states[-1][:, 0])], axis=1)

    @nn.compact
    def embedded(self, pixels: jax.Array) -> tuple[jax.Array, None]:
        count, across = len(pixels), pixels.shape[1] // self.patch
        grid = pixels[:, : across * self.patch, : across * self.patch]
        grid = grid.reshape(count, across, self.patch, across, self.patch, -1)
        patches = grid.transpose(0, 1, 3, 5, 2, 4).reshape(count, across**2, -1)
        x = nn.Dense(self.sizes.width, precision="highest", name="patches")(patches)
        places = self.param("places", nn.initializers.normal(), (1 + across**2, self.sizes.width))
        return jnp.pad(x, ((0, 0), (1, 0), (0, 0))) + places, None  # The first is the class token.

    @classmethod
    def of(cls, config: dict[str, Any], weights: Weights, side: int) -> tuple[Self, dict[str, Any]]:
        """Returns the module and its parameters, for pictures of this `side`."""

        def block(name: str) -> dict[str, Any]:
            inputs = (f"{name}.attention.attention.{each}" for each in ("query", "key", "value"))
            return {
                "attention_norm": norm_parameters(weights, f"{name}.norm1"),
                "attention_in": dense_parameters(weights, *inputs),
                "attention_out": dense_parameters(weights, f"{name}.attention.output.dense"),
                "attention_scale": weights[f"{name}.layer_scale1.lambda1"],
                "dense_norm": norm_parameters(weights, f"{name}.norm2"),
                "dense_in": dense_parameters(weights, f"{name}.mlp.fc1"),
                "dense_out": dense_parameters(weights, f"{name}.mlp.fc2"),
                "dense_scale": weights[f"{name}.layer_scale2.lambda1"],
            }

        width, patch = config["hidden_size"], config["patch_size"]
        sizes = Sizes(
            layers=config["num_hidden_layers"],
            width=width,
            heads=config["num_attention_heads"],
            inner_width=int(config["mlp_ratio"] * width),
            epsilon=config["layer_norm_eps"],
        )
        places = weights["embeddings.position_embeddings"][0]
        first = places[:1] + weights["embeddings.cls_token"][0]
        projection = "embeddings.patch_embeddings.projection"
        return cls(sizes, patch), {
            "patches": {
                "kernel": weights[f"{projection}.weight"].reshape(width, -1).T,
                "bias": weights[f"{projection}.bias"],
            },
            "places": np.concatenate([first, _resampled(places[1:], side // patch)]),
            **{f"blocks_{n}": block(f"encoder.layer.{n}") for n in range(sizes.layers)},
            "norm": norm_parameters(weights, "layernorm"),
        }


class PictureReader:
    """Shrinks, crops and standardises pictures, as a model's published `settings` say."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.shorter_side: int = settings["size"]["shortest_edge"]
        self.side: int = settings["crop_size"]["height"]
        self._resample = settings["resample"]
        self._mean, self._spread = np.array([settings["image_mean"], settings["image_std"]], "f4")

    def __call__(self, pictures: Iterable[Image.Image]) -> np.ndarray:
        """Returns `(pictures, side, side, 3)` pixels, for Pillow images."""
        levels = np.stack([self._middle(picture) for picture in pictures])
        return (levels / np.float32(255) - self._mean) / self._spread

    def _middle(self, picture: Image.Image) -> np.ndarray:
        picture = ImageOps.exif_transpose(picture).convert("RGB")
        width, height = (self.shorter_side * each // min(picture.size) for each in picture.size)
        left, top = (width - self.side) // 2, (height - self.side) // 2
        small = picture.resize((width, height), self._resample)
        return np.asarray(small.crop((left, top, left + self.side, top + self.side)))


def _resampled(places: np.ndarray, across: int) -> np.ndarray:
    """Resizes a square grid's embeddings, with PyTorch's cubic kernel, which is not JAX's."""
    before = round(len(places) ** 0.5)
    centres = (np.arange(across) + 0.5) * before / across - 0.5
    neighbours = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    d = np.abs(neighbours - centres[:, None])
    shares = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    mixing = np.einsum("ak,akb->ab", shares, np.eye(before)[neighbours.clip(0, before - 1)])
    grid = places.reshape(before, before, -1)
    resized = np.einsum("ya,xb,abw->yxw", mixing, mixing, grid, optimize=True)
    return resized.reshape(across**2, -1).astype(np.float32)
