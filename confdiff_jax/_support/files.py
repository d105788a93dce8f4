"""Writing files so that a crash leaves the old content or the new, never a part."""

import contextlib
import errno
import json
import os
import re
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

from confdiff_jax._support.errors import InputError

PARTIAL_SUFFIX = ".partial"
_LOCK_SUFFIX = f".lock{PARTIAL_SUFFIX}"
_PARTIAL = re.compile(r"(?P<stem>\.(?P<output>.+)\.[0-9a-f]{8})(\.lock)?\.partial", re.DOTALL)
# `Path` leaves one slash of "gs://". A single letter before the colon is a Windows drive.
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]+):([/\\]|$)", re.IGNORECASE)


class NewerFormatError(InputError):
    """A file is sound but from a later version, so it must not be treated as damaged."""


def cache_dir() -> Path:
    """Returns the folder for downloads, decoded arrays and compiled programs."""
    chosen = os.environ.get("CONFDIFF_CACHE_DIR")
    if not chosen:
        return platformdirs.user_cache_path("confdiff-jax")
    check_local(chosen, "CONFDIFF_CACHE_DIR")
    return Path(chosen).expanduser()


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a temporary file name that replaces `path` once the block has succeeded.

    It first removes any temporary files that killed writers of `path` left behind.
    """
    check_local(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(path.parent, path.name)
    stem = f".{path.name}.{uuid.uuid4().hex[:8]}"
    partial = path.with_name(stem + PARTIAL_SUFFIX)
    # The lock shows that this writer is alive. It is a second file, since some systems would not
    # let the caller write to a locked one.
    with locked(path.with_name(stem + _LOCK_SUFFIX), seconds_to_wait=1):
        try:
            yield partial
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            partial.replace(path)
        except OSError as error:
            if error.errno and error.filename in (None, str(partial)):
                error.filename = str(path)  # A full disk names no file, or only the temporary one.
            raise
        finally:
            with contextlib.suppress(OSError):  # A read-only disk objects even if it is absent.
                partial.unlink()


def remove_abandoned(folder: Path, output: str | None = None) -> None:
    """Removes `atomic_path`'s temporary files whose writer has died: all, or those of `output`."""
    names: list[str] = []
    with contextlib.suppress(OSError):  # A folder may allow writing and not listing.
        names = [name for name in os.listdir(folder) if name.endswith(PARTIAL_SUFFIX)]  # noqa: PTH208 (far faster)
    matches = filter(None, map(_PARTIAL.fullmatch, names))
    for stem in {match["stem"] for match in matches if output in (None, match["output"])}:
        with contextlib.suppress(OSError), locked(folder / (stem + _LOCK_SUFFIX)) as is_locked:
            if is_locked:
                (folder / (stem + PARTIAL_SUFFIX)).unlink()


@contextlib.contextmanager
def locked(path: Path, *, if_taken: str = "", seconds_to_wait: float = 0) -> Iterator[bool]:
    """Holds a lock file, and then removes it. The lock ends with its process, however that ends.

    It yields whether it has the lock, which some disks cannot give. If another process has it, a
    message `if_taken` is raised as an `InputError`.
    """
    import filelock

    lock = filelock.FileLock(path, timeout=seconds_to_wait)
    try:
        lock.acquire()
        if not path.exists():  # The last holder removed the file just as this one opened it.
            lock.release()
            lock.acquire()
    except filelock.Timeout:
        if if_taken:
            raise InputError(if_taken) from None
        yield False
        return
    except (OSError, NotImplementedError):
        pass
    try:
        yield lock.is_locked
    finally:
        with contextlib.suppress(OSError):  # Windows refuses, and removes it on release.
            path.unlink()
        lock.release()


def check_local(path: str | Path, what: str = "The output") -> None:
    """Refuses a URL, which would otherwise become a local folder named `gs:` or the like."""
    if url := _URL.match(str(path)):
        raise InputError(
            f"{what} is a URL ({url['scheme']}://), and only local paths can be written to. "
            "Give a local one and copy the result afterwards, or mount the bucket "
            "(as gcsfuse does) and give a path inside it."
        )


def check_writable(folder: Path) -> None:
    """Refuses a folder in which nothing could be saved, before work is spent on it."""
    check_local(folder)
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed. Choose another --out.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is read-only. Choose another --out.")


def check_file_or_absent(path: Path) -> None:
    """Refuses an output that is a folder, a device or a pipe."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} exists, and is not a regular file.")


def check_room(folder: Path, size: int) -> None:
    """Raises `OSError` if `size` bytes do not fit. It reserves them, so that quotas count too."""
    if hasattr(os, "posix_fallocate"):
        try:
            with tempfile.TemporaryFile(dir=folder) as probe:
                os.posix_fallocate(probe.fileno(), 0, size)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise OSError(error.errno, error.strerror, str(folder)) from None


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    write_bytes(path, text.encode())


def write_document(
    path: Path, kind: str, version: int, content: dict[str, Any], *, sealed: bool = False
) -> None:
    """Writes a JSON object headed by its format's name and version, with a checksum if sealed."""
    document = {"format": kind, "version": version, **content}
    if sealed:
        document["seal"] = _seal(document)
    write_text(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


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
    check_version(path, version, newest)
    if sealed and document.pop("seal", None) != _seal(document):
        raise InputError(f"{path} is damaged, or was edited: it does not match its checksum.")
    return document


def check_version(what: str | Path, version: int, newest: int) -> None:
    """Refuses what a later release stored."""
    if version > newest:
        raise NewerFormatError(
            f"{what} has format version {version}, and this confdiff-jax reads up to {newest}. "
            "Upgrade confdiff-jax."
        )


def _seal(document: dict[str, Any]) -> int:
    """Returns a checksum of the values, which other line endings or indentation do not change."""
    return zlib.crc32(json.dumps(document).encode())
