"""Decoded arrays on disk, as .npy files that are mapped into memory instead of read."""

import json
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from filelock import FileLock

from confdiff_jax._support import files, progress
from confdiff_jax.dataset import Dataset

_KIND = "confdiff-dataset-cache"
_VERSION = 1  # raise it whenever the layout or any decoded value changes
_ARRAYS = ("items.npy", "classes.npy")


def _stamp(sources: Sequence[Path]) -> list[list[str | int]]:
    """Returns a value that changes whenever one of the files does, without reading them."""
    stats = [(path.resolve(), path.stat()) for path in sources]
    # The change time also catches a copy that preserves the size and the modification time.
    return [[str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns] for path, s in stats]


def read(name: str, sources: Sequence[Path]) -> Dataset | None:
    """Returns the entry decoded from `sources`, or None if it is absent, stale or damaged."""
    folder = _folder(name)
    try:
        index = files.read_document(folder / "index.json", _KIND, _VERSION)
        about = index["about"]
        if about["sources"] != _stamp(sources) or index["crc32"] != _checksum(folder, about):
            return None
        items, classes = (np.asarray(np.load(folder / file, mmap_mode="r")) for file in _ARRAYS)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return Dataset(name, items, classes, tuple(about["class_names"]), about["train_size"])


def fill(sources: Sequence[Path], decode: Callable[[], Dataset]) -> Dataset:
    """Decodes a data set and caches it. If it cannot be cached, that only costs time."""
    stamp = _stamp(sources)  # First, so that a file changed meanwhile leaves the entry stale.
    dataset = decode()
    folder = _folder(dataset.name)
    about = {"sources": stamp, "class_names": dataset.class_names, "train_size": dataset.train_size}
    try:
        with FileLock(folder / ".lock"):
            for file, array in zip(_ARRAYS, (dataset.items, dataset.classes), strict=True):
                with files.atomic_path(folder / file) as partial, partial.open("wb") as stream:
                    np.save(stream, array, allow_pickle=False)
            # Last, so that an entry counts only once all of it is there.
            index = {"about": about, "crc32": _checksum(folder, about)}
            files.write_document(folder / "index.json", _KIND, _VERSION, index)
    except OSError as error:
        progress.notice(f"Not caching {dataset.name} in {folder}: {error.strerror or error}.")
    return dataset


def _folder(name: str) -> Path:
    return files.cache_dir() / "datasets" / f"v{_VERSION}" / quote(name, safe="")


def _checksum(folder: Path, about: dict[str, Any]) -> int:
    crc = zlib.crc32(json.dumps(about).encode())
    for file in _ARRAYS:
        crc = zlib.crc32(np.memmap(folder / file, mode="r").data, crc)
    return crc
