"""Loading a data set: find its files, try the cache, download what is missing, and decode."""

import importlib.util
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax.dataset import Dataset
from confdiff_jax.papers.datasets import cache, decoding, download, tfds
from confdiff_jax.papers.datasets.bundled import digits, gaussians
from confdiff_jax.papers.datasets.catalogue import NAMES, SOURCES, Cifar, Idx, Source

_VOTES_HOME = "https://github.com/takashiishida/irreducible"
_VOTES_SHAPE = (10_000, 10)


def is_benchmark(dataset: object) -> bool:
    """Returns whether `load` takes this as a name."""
    return isinstance(dataset, str) and (dataset in NAMES or dataset.startswith(tfds.PREFIX))


def load(name: str, *, data_dir: Path | None = None, mirror: str | None = None) -> Dataset:
    """Returns a data set, from the files in `data_dir/name` or else from a download.

    Args:
        name: One of `NAMES`, or `tfds:NAME`.
        data_dir: Holds one folder for each data set. Defaults to `$CONFDIFF_DATA_DIR`.
        mirror: A URL. Files are then downloaded from `mirror/name/file`, and not from their
            original host. Defaults to `$CONFDIFF_MIRROR`.

    >>> load("digits").items.shape
    (1797, 64)
    """
    data_dir = _data_dir(data_dir)
    if name == "gaussians":
        return gaussians()
    if name == "digits":
        # Importing scikit-learn takes far longer than reading the cache.
        sklearn = importlib.util.find_spec("sklearn")
        paths = [Path(sklearn.origin)] if sklearn and sklearn.origin else []
        return cache.read(name, paths) or cache.fill(paths, digits)
    if name.startswith(tfds.PREFIX):
        folder = tfds.prepared(name.removeprefix(tfds.PREFIX), data_dir, mirror)
        paths = sorted(folder.iterdir())
        return cache.read(name, paths) or cache.fill(paths, lambda: tfds.read(name, folder))
    if name not in SOURCES:
        raise InputError(f"Unknown data set {name!r}. Choose {', '.join(NAMES)} or tfds:NAME.")
    paths = _locate(name, SOURCES[name], data_dir)
    if cached := cache.read(name, paths):
        return cached
    if to_download := [path for path in paths if path.parent == _download_folder(name)]:
        _download(name, to_download, data_dir, mirror or os.environ.get("CONFDIFF_MIRROR"))
    return cache.fill(paths, lambda: decoding.decode(name, SOURCES[name], paths))


def load_fashion_votes(*, data_dir: Path | None = None) -> np.ndarray:
    """Returns Fashion-MNIST-H: people's votes for each class of each test image, `(10000, 10)`."""
    data_dir = _data_dir(data_dir)
    path = (data_dir or Path("DIR")) / "fashion_h" / "fmh_counts.csv"
    fix = f"Get fmh_counts.csv from {_VOTES_HOME} (GPL-3.0)"
    if not data_dir:
        raise InputError(f"{fix}, save it as {path} and pass --data-dir DIR.")
    try:
        votes = np.loadtxt(path, np.int32, delimiter=",")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged. {fix} and save it there.") from error
    if votes.shape != _VOTES_SHAPE or votes.min() < 0 or not votes.any(axis=1).all():
        raise InputError(f"{path} is not 10,000 rows of 10 vote counts. {fix} and save it there.")
    return votes


def _data_dir(given: Path | None) -> Path | None:
    chosen = given or os.environ.get("CONFDIFF_DATA_DIR")
    return Path(chosen).expanduser() if chosen else None


def _download_folder(name: str) -> Path:
    """Returns the folder for a data set's downloads: several data sets share their file names."""
    return files.cache_dir() / "downloads" / name


def _locate(name: str, source: Source, data_dir: Path | None) -> list[Path]:
    """Returns each file's path: in `data_dir`, else in a system package, else in the cache."""
    folders = [data_dir / name] if data_dir else []
    if isinstance(source, Idx) and source.system_folder:
        folders.append(source.system_folder)

    def find(file: str) -> Path:
        spellings = (file, file.removesuffix(".gz"), f"{file}.gz")
        copies = (folder / spelling for folder in folders for spelling in spellings)
        return next(filter(Path.is_file, copies), _download_folder(name) / file)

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


def _download(name: str, paths: Sequence[Path], data_dir: Path | None, mirror: str | None) -> None:
    remotes = {remote.url.rpartition("/")[2]: remote for remote in SOURCES[name].remotes}
    missing = [path for path in paths if not download.is_intact(path, remotes[path.name])]
    for path in missing:
        remote = remotes[path.name]
        if mirror:
            remote = remote._replace(url=f"{mirror.rstrip('/')}/{name}/{path.name}")
        try:
            download.fetch(remote, path)
        except OSError as error:
            raise InputError(
                f"Cannot save {path}: {error.strerror}. "
                "Set CONFDIFF_CACHE_DIR to a writable folder with room."
            ) from error
        except download.DownloadError as error:
            lines = [f"Could not download {remote.url}: {error}."]
            if kept := download.bytes_kept(path):
                lines.append(
                    f"{kept:,} of its {remote.size:,} bytes are kept. "
                    "Run the command again to carry on from there."
                )
            urls = {p.name: remotes[p.name].url for p in missing[missing.index(path) :]}
            raise InputError("\n".join(lines + _other_ways(name, urls, data_dir))) from error


def _other_ways(name: str, urls: dict[str, str], data_dir: Path | None) -> list[str]:
    """Returns the lines of an error that say how else to supply the files named in `urls`."""
    source = SOURCES[name]
    if data_dir:
        where = f"{data_dir / name} (--data-dir or CONFDIFF_DATA_DIR chooses {data_dir})"
    else:
        where = f"{Path('DIR', name)}, and pass --data-dir DIR or set CONFDIFF_DATA_DIR=DIR"
    lines = [
        "There are other ways to supply the data.",
        f"- Put these files in {where}:",
        *(f"  {file}  from {url}" for file, url in urls.items()),
        f"- Pass --mirror URL or set CONFDIFF_MIRROR=URL, where URL/{name}/ has those files.",
    ]
    if isinstance(source, Cifar):
        lines.append(
            "- Put train*.parquet and test*.parquet, with the columns img and label, "
            "in the data folder above."
        )
    if isinstance(source, Idx) and source.system_folder:
        lines.append("- On Debian or Ubuntu, run `apt install dataset-fashion-mnist`.")
    return lines
