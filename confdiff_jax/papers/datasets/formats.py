"""Readers of the upstream file formats. They know nothing of particular data sets."""

import contextlib
import gzip
import io
import math
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from confdiff_jax._support.errors import InputError

Rows = tuple[np.ndarray, np.ndarray]  # items and their classes

_FAILURES = (OSError, EOFError, ValueError, zlib.error, tarfile.TarError)
_GZIP_MAGIC = b"\x1f\x8b"
_IDX_BYTES_MAGIC = b"\x00\x00\x08"
_CIFAR_SHAPE = (32, 32, 3)
_CIFAR_BATCHES = {
    "train": [f"data_batch_{number}.bin" for number in range(1, 6)],
    "test": ["test_batch.bin"],
}


@contextlib.contextmanager
def blame(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Turns a failure to decode into an error that names the file."""
    failures: tuple[type[Exception], ...] = (*_FAILURES, *also)
    try:
        yield
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except failures as error:
        raise InputError(
            f"{path} is damaged or is the wrong file: {str(error).rstrip('.')}. "
            "Replace it, or remove it to have it downloaded."
        ) from error


def read_bytes(path: Path, limit: int) -> bytes:
    """Returns at most `limit` bytes of a file, gunzipped if its first bytes say so."""
    with path.open("rb") as file:
        # Not by the suffix: browsers unpack a download and leave its name alone.
        zipped = file.peek(2).startswith(_GZIP_MAGIC)
        return gzip.GzipFile(fileobj=file).read(limit) if zipped else file.read(limit)


def parse_idx(content: bytes) -> np.ndarray:
    """Returns a view of an IDX array of bytes, so a header that lies allocates nothing."""
    if len(content) < 4 or not content.startswith(_IDX_BYTES_MAGIC):
        raise ValueError("it does not start as an IDX file of bytes")
    start = 4 + 4 * content[3]
    if len(content) < start:
        raise ValueError("it ends inside its header")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4).tolist()
    if math.prod(shape) != len(content) - start:
        raise ValueError(f"its header says {shape}, but {len(content) - start:,} bytes follow")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def parse_table(content: bytes, class_column: int, class_names: Sequence[str]) -> Rows:
    """Returns the rows of a text table whose cells are separated by commas or spaces."""

    def class_index(cell: str) -> int:
        return class_names.index(cell.partition(".")[0])  # USPS writes a six as 6.0000

    lines = content.decode("ascii").replace(",", " ").splitlines()
    table = np.loadtxt(lines, np.float32, converters={class_column: class_index}, ndmin=2)
    return np.delete(table, class_column, axis=1), table[:, class_column]


def read_cifar_tarball(path: Path) -> dict[str, Rows]:
    """Returns each split of CIFAR-10's binary version. Nothing is extracted to disk."""
    wanted = [name for names in _CIFAR_BATCHES.values() for name in names]
    batches = {}
    with blame(path), tarfile.open(path) as archive:
        for member in archive:
            name = member.name.rpartition("/")[2]
            if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                # A record is the class, then the red, green and blue planes.
                records = np.frombuffer(file.read(), np.uint8).reshape(-1, 1 + 3 * 32 * 32)
                planes = records[:, 1:].reshape(-1, 3, 32, 32)
                batches[name] = planes.transpose(0, 2, 3, 1), records[:, 0]
        if missing := [name for name in wanted if name not in batches]:
            raise ValueError(f"it has no {missing[0]}, as CIFAR-10's binary version has")
    return {split: join([batches[n] for n in names]) for split, names in _CIFAR_BATCHES.items()}


def read_cifar_parquet(path: Path) -> Rows:
    """Returns one shard in Hugging Face's layout: an encoded `img` and a `label` in each row."""
    from PIL import Image
    from pyarrow import ArrowException, parquet

    with blame(path, ArrowException, TypeError, SyntaxError), parquet.ParquetFile(path) as file:
        table = file.read().flatten()
        if not {"img.bytes", "label"} <= set(table.column_names):
            raise ValueError("it lacks the columns img and label")
        images = np.empty((len(table), *_CIFAR_SHAPE), np.uint8)
        for row, encoded in enumerate(table["img.bytes"].to_pylist()):
            images[row] = np.asarray(Image.open(io.BytesIO(encoded)).convert("RGB"))
        return images, np.array(table["label"].to_pylist(), np.int32)


def join(parts: Sequence[Rows]) -> Rows:
    """Returns the parts end to end, in C order and with int32 classes."""
    items, classes = zip(*parts, strict=True)
    return np.ascontiguousarray(np.concatenate(items)), np.concatenate(classes).astype(np.int32)
