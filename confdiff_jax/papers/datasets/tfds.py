"""TensorFlow Datasets, used without TensorFlow and without its cloud buckets."""

import contextlib
import importlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax.dataset import Dataset
from confdiff_jax.papers.datasets import formats
from confdiff_jax.papers.datasets.catalogue import SOURCES, Table

PREFIX = "tfds:"

_LOCAL_NAME = re.compile(r"[A-Za-z]\w*(/[\w+-][\w.+-]*)?(:\d+\.[\d*]+\.[\d*]+)?")


def prepared(name: str, data_dir: Path | None, mirror: str | None) -> Path:
    """Returns the folder of a data set in ArrayRecord format, preparing it if there is none."""
    if not _LOCAL_NAME.fullmatch(name):
        raise InputError(f"{PREFIX}{name} is not of the form {PREFIX}NAME[/CONFIG][:VERSION].")
    in_cache = files.cache_dir() / "tfds"
    tfds_home = Path(os.environ.get("TFDS_DATA_DIR", "~/tensorflow_datasets")).expanduser()
    with _library() as tfds:
        for root in filter(None, (data_dir, tfds_home, in_cache)):
            with formats.blame(root / name, Exception):
                try:
                    builder = tfds.core.read_only_builder.builder_from_files(name, data_dir=root)
                except tfds.core.DatasetNotFoundError:
                    continue
            if tfds.core.FileFormat.ARRAY_RECORD in builder.info.available_file_formats():
                return Path(builder.data_dir)
        if mirror:
            raise InputError(f"TFDS would download {name} from its original host. Drop --mirror.")
        return _prepare(tfds, name, in_cache)


def read(name: str, folder: Path) -> Dataset:
    """Returns a prepared data set's `train` split, then its first labelled held-out split."""
    with _library() as tfds:
        _require_array_record(name)
        builder = tfds.builder_from_directory(folder)
        features = builder.info.features
        item, label = _keys(tfds, name, builder.info)

        def labelled(split: str) -> list[dict[str, Any]]:
            with formats.blame(folder, Exception):
                source = builder.as_data_source(split, file_format="array_record")
                examples = source.__getitems__(range(len(source)))
            return [example for example in examples if example[label] >= 0]  # -1 is withheld

        train = labelled("train")
        held_out = (labelled(s) for s in ("test", "validation") if s in builder.info.splits)
        test = next(filter(None, held_out), [])
    if not train:
        raise InputError(f"The train split of {name} has no labelled rows.")
    rows = train + test
    if len({np.shape(row[item]) for row in rows}) > 1:
        raise InputError(f"The items of {name} differ in size. Resize them to one shape.")
    items = np.stack([row[item] for row in rows])
    if not isinstance(features[item], tfds.features.Image):
        items = items.reshape(len(rows), -1).astype(np.float32)
    classes = np.array([row[label] for row in rows], np.int32)
    return Dataset(name, items, classes, tuple(features[label].names), len(train) if test else None)


@contextlib.contextmanager
def _library() -> Iterator[Any]:
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise InputError(
            f'{PREFIX}NAME needs TensorFlow Datasets ({error}). In a clone: pip install ".[tfds]"'
        ) from error

    # Otherwise some versions ask Google Cloud Storage for metadata whenever a builder is made.
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    with contextlib.redirect_stdout(sys.stderr):  # TFDS prints, and stdout is for results
        yield tfds


def _require_array_record(name: str) -> None:
    """Refuses to go on without the reader, whose absence TFDS would report as damaged data."""
    try:
        importlib.import_module("array_record.python.array_record_module")
    except ImportError as error:
        raise InputError(
            f"{name} needs the array-record package, which cannot be imported: {error}. "
            "TFDS installs it on Linux only. On Linux or macOS, run `pip install array-record`. "
            "On Windows, use WSL. The built-in data sets do not need it."
        ) from error


def _keys(tfds: Any, name: str, info: Any) -> tuple[str, str]:
    """Returns the names of the features that hold the item and its class."""

    def is_item(feature: Any) -> bool:
        if isinstance(feature, tfds.features.Image):
            return bool(feature.np_dtype == np.uint8)
        is_tensor = type(feature) in (tfds.features.Tensor, tfds.features.Scalar)
        return is_tensor and np.issubdtype(feature.np_dtype, np.number)

    features = dict(info.features) if isinstance(info.features, tfds.features.FeaturesDict) else {}
    keys = [key for key in features if not info.supervised_keys or key in info.supervised_keys]
    items = [key for key in keys if is_item(features[key])]
    labels = [key for key in keys if isinstance(features[key], tfds.features.ClassLabel)]
    if len(items) != 1 or len(labels) != 1 or "train" not in info.splits:
        raise InputError(
            f"{name} must have a train split, one 8-bit image or numeric tensor, and one class "
            f"label. It has the splits {list(info.splits)} and the features {list(features)}."
        )
    return items[0], labels[0]


def _prepare(tfds: Any, name: str, root: Path) -> Path:
    absent = f"{PREFIX}{name} is not prepared as ArrayRecord"
    for built_in, source in SOURCES.items():
        # Said before downloading, since TFDS would fail only afterwards.
        if not isinstance(source, Table) and source.tfds_name == name:
            raise InputError(f"{absent}. Use {built_in!r}: the same images, without TensorFlow.")
    _require_array_record(f"{PREFIX}{name}")
    try:
        builder = tfds.builder(name, data_dir=root, file_format="array_record")
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_config=config)
    except tfds.core.DatasetNotFoundError as error:
        raise InputError(f"{absent}, and TFDS knows no data set of that name.") from error
    except Exception as error:  # a builder is arbitrary code
        # The last line only: TFDS puts a dump of the example before it.
        cause = str(error).strip().rpartition("\n")[2].rstrip(".") or type(error).__name__
        raise InputError(
            f"{absent}, and preparing it failed: {cause}. Where TensorFlow is installed, run "
            f"`tfds build {name} --file_format=array_record --data_dir=DIR`. "
            "Then pass --data-dir DIR."
        ) from error
    return Path(builder.data_dir)
