"""`.npz` files that are named by their checksum, so that none can replace another file."""

import hashlib
import io
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from confdiff_jax._support.errors import InputError


def name_pattern(stem: str) -> str:
    """Returns the pattern of the names that `packed` gives."""
    return rf"{stem}-[0-9a-f]{{16}}\.npz"


def packed(stem: str, arrays: Mapping[str, np.ndarray]) -> tuple[str, bytes]:
    """Returns a file's name and its content."""
    np.savez(buffer := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return _name_of(stem, content := buffer.getvalue()), content


def read(folder: Path, stem: str, name: str) -> dict[str, np.ndarray]:
    """Returns the arrays of a file that `packed` named. An error's message can follow a colon."""
    if not re.fullmatch(name_pattern(stem), name) or not (folder / name).is_file():
        raise InputError(f"its {stem}, {name!r}, are missing.")
    if _name_of(stem, content := (folder / name).read_bytes()) != name:
        raise InputError(f"{name} does not match its checksum.")
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)


def _name_of(stem: str, content: bytes) -> str:
    return f"{stem}-{hashlib.sha256(content).hexdigest()[:16]}.npz"
