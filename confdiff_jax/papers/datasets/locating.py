"""Where a data set's files are on this machine, or will be once they are downloaded."""

import re
from pathlib import Path

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax.papers.datasets.catalogue import Cifar, Idx, Source


def download_folder(name: str) -> Path:
    """Returns the folder for a data set's downloads: several data sets share their file names."""
    return files.cache_dir() / "downloads" / name


def locate(name: str, source: Source, data_dir: Path | None) -> list[Path]:
    """Returns each file's path: in `data_dir`, else in a system package, else in the cache."""
    folders = [data_dir / name] if data_dir else []
    if isinstance(source, Idx) and source.system_folder:
        folders.append(source.system_folder)

    def find(file: str) -> Path:
        spellings = (file, file.removesuffix(".gz"), f"{file}.gz")
        copies = (folder / spelling for folder in folders for spelling in spellings)
        return next(filter(Path.is_file, copies), download_folder(name) / file)

    if not isinstance(source, Cifar):
        return [find(file.name) for file in source.files]
    tarball = find(source.tarball)
    if data_dir and tarball.parent != data_dir / name and any(folders[0].glob("*.parquet")):
        return [shard for split in source.splits for shard in _shards(folders[0], split)]
    return [tarball]


def _shards(folder: Path, split: str) -> list[Path]:
    shards = sorted(folder.glob(f"{split}*.parquet"))
    if not shards:
        raise InputError(f"{folder} has Parquet files, but no {split}*.parquet. Put it there.")
    if numbered := re.fullmatch(rf"{split}-\d{{5}}-of-(\d{{5}})\.parquet", shards[0].name):
        for index in range(int(numbered[1])):
            shard = folder / f"{split}-{index:05}-of-{numbered[1]}.parquet"
            if shard not in shards:
                raise InputError(f"{shard} is missing. Put it beside the other shards.")
    return shards
