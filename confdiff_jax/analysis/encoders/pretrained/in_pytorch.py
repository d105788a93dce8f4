"""Running the models that we do not have in Flax. Each encoder gives its own single vector."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.hub import Located
from confdiff_jax.analysis.encoders.pretrained.cache import Encoded
from confdiff_jax.analysis.tables import cells, pictures

_SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_WEIGHTS: dict[str, Any] = {"use_safetensors": True, "dtype": torch.float32}
_PICTURES_AT_ONCE = 8


class TextModel:
    """A sentence-transformers model. Any other text model gets the mean of its tokens."""

    def __init__(self, folder: Path, prefix: str) -> None:
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(str(folder), model_kwargs=dict(_WEIGHTS), **_SAFELY)
        self._prefix = prefix
        _use_onednn(self._model)

    def __call__(self, column: pd.Series) -> Encoded:
        texts = [self._prefix + text for text in cells.text(column).to_pylist()]
        vectors = self._model.encode(texts, batch_size=16, show_progress_bar=False)
        return np.asarray(vectors)[:, None], np.array([self._is_cut(text) for text in texts])

    def _is_cut(self, text: str) -> bool:
        most = self._model.max_seq_length
        # Avoids tokenising again: apart from a few special ones, tokens never outnumber bytes.
        if most is None or len(text.encode()) < most - 8:
            return False
        tokens = self._model.tokenizer(text, truncation=True, max_length=most + 1)["input_ids"]
        return len(tokens) > most


class PictureModel:
    """A transformers model for pictures, without any classifier on top."""

    def __init__(self, folder: Path) -> None:
        # transformers exports this class only if torchvision is there, which Pillow replaces.
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        self._prepare = AutoImageProcessor.from_pretrained(folder, backend="pil", **_SAFELY)
        model, loading = transformers.AutoModel.from_pretrained(
            folder, output_loading_info=True, **_WEIGHTS, **_SAFELY
        )
        # Missing weights would be left random. Only the pooler may be absent, as in ViT
        # classifiers.
        if lacking := [key for key in loading["missing_keys"] if not key.startswith("pooler.")]:
            raise ValueError(f"its files lack the weights {min(lacking)}")
        self._has_pooler = not loading["missing_keys"]
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model = getattr(model, "vision_model", model).to(self._device).eval()
        _use_onednn(self._model)
        self._side = max(side for side in dict(self._prepare.size).values() if side)

    def __call__(self, column: pd.Series) -> Encoded:
        opened = pictures.for_an_encoder(column, self._side)
        pixels = [self._prepare(each, return_tensors="pt")["pixel_values"] for each in opened]
        vectors = torch.cat([self._run(b) for b in torch.cat(pixels).split(_PICTURES_AT_ONCE)])
        return vectors.flatten(1)[:, None].cpu().numpy(), np.zeros(len(column), bool)

    def _run(self, pixels: torch.Tensor) -> torch.Tensor:
        with torch.inference_mode():
            output = self._model(pixel_values=pixels.to(self._device))
        return output.pooler_output if self._has_pooler else output.last_hidden_state[:, 0]


def load_encoder(located: Located, prefix: str) -> TextModel | PictureModel:
    with _quietly():
        folder = located.folder
        return TextModel(folder, prefix) if located.medium == "text" else PictureModel(folder)


def load_language_model(located: Located) -> tuple[Any, Any]:
    """Returns the tokenizer and the model of one that writes text."""
    folder = located.folder
    try:
        with _quietly():
            kind: Any = transformers.AutoModelForCausalLM
            if transformers.AutoConfig.from_pretrained(folder, **_SAFELY).is_encoder_decoder:
                kind = transformers.AutoModelForSeq2SeqLM
            model, loading = kind.from_pretrained(
                folder, output_loading_info=True, **_WEIGHTS, **_SAFELY
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFELY)
        if loading["missing_keys"]:
            raise ValueError(f"its files lack the weights {min(loading['missing_keys'])}")
    except (ValueError, OSError, KeyError) as error:
        raise InputError(
            f"{located.name!r} is not a model that writes text, or needs code of its own, which is "
            f"never run. ({' '.join(str(error).split()):.300})"
        ) from error
    _use_onednn(model.to("cuda" if torch.cuda.is_available() else "cpu").eval())
    return tokenizer, model


def _use_onednn(model: torch.nn.Module) -> None:
    """Runs linear layers through oneDNN. PyTorch's default, MKL, is far slower on AMD's CPUs."""

    def forward(layer: torch.nn.Linear, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(x.to_mkldnn(), layer.weight, layer.bias).to_dense()

    if torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available():
        for layer in model.modules():
            if type(layer) is torch.nn.Linear and layer.weight.is_cpu:
                layer.forward = functools.partial(forward, layer)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Hides transformers' table of the weights that are left out on purpose, and its bar."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
