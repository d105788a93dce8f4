"""Writing files so that a crash leaves the old content or the new, never a part."""

import contextlib
import errno
import json
import os
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

from confdiff_jax.errors import InputError

PARTIAL_SUFFIX = ".partial"


class NewerFormatError(InputError):
    """A file is sound but from a later version, so it must not be treated as damaged."""


def cache_dir() -> Path:
    """Returns the folder for downloads, decoded arrays and compiled programs."""
    chosen = os.environ.get("CONFDIFF_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("confdiff-jax")


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a temporary file name that replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)  # A full disk names no file, and the part means nothing.
        raise
    finally:
        with contextlib.suppress(OSError):  # On a read-only disk, even if there is no such file.
            partial.unlink()


def check_writable(folder: Path) -> None:
    """Refuses a folder in which nothing could be saved, before work is spent on it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed. Choose another --out.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is read-only. Choose another --out.")


def check_room(folder: Path, size: int) -> None:
    """Raises what writing so many bytes would. Unlike a look at the free space, it sees quotas."""
    if hasattr(os, "posix_fallocate"):
        try:
            with tempfile.TemporaryFile(dir=folder) as probe:
                os.posix_fallocate(probe.fileno(), 0, size)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise OSError(error.errno, error.strerror, str(folder)) from None


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def document_text(kind: str, version: int, content: dict[str, Any], *, sealed: bool = False) -> str:
    """Returns a JSON object headed by its format's name and version, with a checksum if sealed."""
    document = {"format": kind, "version": version, **content}
    if sealed:
        document["seal"] = _seal(document)
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def write_document(
    path: Path, kind: str, version: int, content: dict[str, Any], *, sealed: bool = False
) -> None:
    """Writes `document_text` atomically."""
    write_text(path, document_text(kind, version, content, sealed=sealed))


def read_document(path: Path, kind: str, newest: int, *, sealed: bool = False) -> dict[str, Any]:
    """Reads what `write_document` wrote, and refuses another format or a newer version."""
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not valid JSON ({error}).") from error
    if not isinstance(document, dict) or document.get("format") != kind:
        raise InputError(f"{path} is not a {kind} file.")
    version = document.get("version")
    if not isinstance(version, int):
        raise InputError(f"{path} is damaged: it has no format version.")
    if version > newest:
        raise NewerFormatError(
            f"{path} has format version {version}, and this confdiff-jax reads up to {newest}. "
            "Upgrade confdiff-jax."
        )
    if sealed and document.pop("seal", None) != _seal(document):
        raise InputError(f"{path} is damaged, or was edited: it does not match its checksum.")
    return document


def _seal(document: dict[str, Any]) -> int:
    """Covers the values, so that a change of line endings or indentation does no harm."""
    return zlib.crc32(json.dumps(document).encode())
