"""Decoding a data set's files into arrays, after checking each against its known checksum."""

import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path

from confdiff_jax._support import progress
from confdiff_jax._support.errors import InputError
from confdiff_jax.dataset import Dataset
from confdiff_jax.papers.datasets import formats
from confdiff_jax.papers.datasets.catalogue import SOURCES, Cifar, File, Idx, Source, Table
from confdiff_jax.papers.datasets.formats import Rows


def decode(name: str, source: Source, paths: Sequence[Path]) -> Dataset:
    """Returns the data set in `paths`, which are in the catalogue's order."""
    match source:
        case Idx():
            arrays = [formats.parse_idx(content) for content in map(_verified, paths, source.files)]
            parts = [(arrays[i][..., None], arrays[i + 1]) for i in (0, 2)]
        case Table():
            parts = [
                formats.parse_table(content, source.class_column, source.class_names)
                for content in map(_verified, paths, source.files)
            ]
        case Cifar():
            parts = _cifar_splits(source, paths)
    train_size = None if isinstance(source, Table) else len(parts[0][0])
    return Dataset(name, *formats.join(parts), source.class_names, train_size)


def fingerprint(rows: Rows) -> int:
    """Returns a checksum of images and classes that ignores their order and their container."""
    images, classes = rows
    return sum(map(zlib.crc32, images, classes.tolist()))


def _verified(path: Path, expected: File) -> bytes:
    with formats.blame(path):
        content = formats.read_bytes(path, expected.size + 1)
        digest = hashlib.sha256(content).hexdigest()
        if digest == expected.sha256:
            return content
        for name, source in SOURCES.items():
            for file in () if isinstance(source, Cifar) else source.files:
                if digest == file.sha256:
                    raise ValueError(f"it is {name}'s {file.name}")
        if len(content) < expected.size:
            raise ValueError(f"it holds only {len(content):,} of {expected.size:,} bytes")
        raise ValueError("its SHA-256 sum is not the original file's")


def _cifar_splits(source: Cifar, paths: Sequence[Path]) -> list[Rows]:
    if paths[0].suffix == ".parquet":
        progress.notice(f"Decoding the images in {paths[0].parent}. Later loads use the cache.")
        shards = {split: [p for p in paths if p.name.startswith(split)] for split in source.splits}
        found = {
            split: formats.join([formats.read_cifar_parquet(path) for path in shards[split]])
            for split in source.splits
        }
    else:
        shards = {split: [paths[0]] for split in source.splits}
        found = formats.read_cifar_tarball(paths[0])
    for split, (size, expected) in source.splits.items():
        count = len(found[split][0])
        if count != size or fingerprint(found[split]) != expected:
            fault = f"{count:,} rows, not {size:,}" if count != size else "other pixels or classes"
            raise InputError(
                f"The {split} split in {', '.join(map(str, shards[split]))} is not CIFAR-10's: "
                f"it has {fault}. Replace it, or remove it to have the data set downloaded."
            )
    return [found[split] for split in source.splits]
