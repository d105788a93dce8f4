"""The saved model: a folder with `model.json` and the plain arrays that it names. No pickle."""

import hashlib
import io
import re
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import linen as nn
from flax import traverse_util

from confdiff_jax import files
from confdiff_jax.errors import InputError
from confdiff_jax.training.network import initial_variables

RECORD, REPORT = "model.json", "report.html"
_FORMAT, _VERSION = "confdiff-model", 1
_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}\.npz")


def check_destination(folder: Path) -> None:
    """Refuses anything but a new folder, an empty one, or an earlier model of ours."""
    files.check_writable(folder)
    if not folder.exists():
        return
    if (folder / RECORD).exists():
        try:
            files.read_document(folder / RECORD, _FORMAT, _VERSION)
        except InputError as error:
            raise InputError(f"{error} It is left as it is: save somewhere else.") from error
    elif not all(_is_left_over(path) for path in folder.iterdir()):
        raise InputError(f"{folder} holds other files, and no model. Choose a new or empty folder.")


def write(folder: Path, record: dict[str, Any], variables: Any) -> None:
    """Saves atomically: the weights get a new name, and replacing the record switches to them."""
    check_destination(folder)
    buffer = io.BytesIO()
    np.savez(buffer, **traverse_util.flatten_dict(variables, sep="/"))
    name = _name_of(buffer.getvalue())
    with files.atomic_path(folder / name) as partial:
        partial.write_bytes(buffer.getvalue())
    text = files.document_text(_FORMAT, _VERSION, {**record, "weights": name}, sealed=True)
    with files.atomic_path(folder / RECORD) as partial:
        partial.write_text(text, encoding="utf-8")
        (folder / REPORT).unlink(missing_ok=True)  # It describes the model that is being replaced.
    for path in folder.iterdir():
        if _is_left_over(path) and path.name != name:
            path.unlink()


def read_record(folder: Path) -> dict[str, Any]:
    """Returns the content of `model.json`."""
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {RECORD}.")
    return files.read_document(folder / RECORD, _FORMAT, _VERSION, sealed=True)


def read_variables(folder: Path, name: str, model: nn.Module, item_shape: tuple[int, ...]) -> Any:
    """Returns the weights, checked against their digest and against the model's shapes."""
    path = folder / name
    if not _WEIGHTS.fullmatch(name) or not path.is_file():
        raise InputError(f"The model in {folder} is damaged: its weights, {name!r}, are missing.")
    content = path.read_bytes()
    if _name_of(content) != name:
        raise InputError(f"The model in {folder} is damaged: {name} does not match its checksum.")
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays = dict(archive)
    expected = jax.eval_shape(lambda: initial_variables(model, jax.random.key(0), item_shape))
    shapes = {
        key: leaf.shape for key, leaf in traverse_util.flatten_dict(expected, sep="/").items()
    }
    if shapes != {key: array.shape for key, array in arrays.items()}:
        raise InputError(f"The weights in {folder} do not fit the module {type(model).__name__}.")
    return traverse_util.unflatten_dict(arrays, sep="/")


def _name_of(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.npz"


def _is_left_over(path: Path) -> bool:
    is_partial = path.name.startswith(".") and path.name.endswith(files.PARTIAL_SUFFIX)
    return is_partial or bool(_WEIGHTS.fullmatch(path.name))
