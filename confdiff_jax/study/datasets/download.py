"""Fetching files so that only the right bytes ever appear under a file's name."""

import hashlib
import http.client
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from confdiff_jax import files, progress
from confdiff_jax.study.datasets import cache
from confdiff_jax.study.datasets.catalogue import Remote

_CHUNK_BYTES = 1 << 16


class DownloadError(Exception):
    """The server did not deliver the file. The message says why, as a clause."""


def is_intact(path: Path, remote: Remote) -> bool:
    """Returns whether `path` holds exactly the remote file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == remote.sha256
    except OSError:
        return False


def fetch(remote: Remote, path: Path, timeout: float) -> None:
    """Downloads a file in one attempt, giving up after `timeout` seconds of silence.

    Raises `DownloadError` for the server's faults, and `OSError` for the disk's.
    """
    with cache.exclusive(path.parent):
        if is_intact(path, remote):  # another process fetched it while this one waited
            return
        progress.notice(f"Downloading {remote.url} ({remote.size / 1e6:.1f} MB)")
        with (
            files.atomic_path(path) as partial,
            partial.open("wb") as file,
            progress.bar(path.name, remote.size // 1000, show=remote.size > 1e6) as update,
        ):
            for chunk in _receive(remote, timeout):
                file.write(chunk)
                update(file.tell() // 1000, "kB")


def _receive(remote: Remote, timeout: float) -> Iterator[bytes]:
    digest, size = hashlib.sha256(), 0
    try:
        request = urllib.request.Request(remote.url, headers={"User-Agent": "confdiff-jax"})
        with urllib.request.urlopen(request, timeout=timeout) as response:
            while chunk := response.read(_CHUNK_BYTES):
                size += len(chunk)
                if size > remote.size:
                    raise DownloadError(f"it is longer than the expected {remote.size:,} bytes")
                digest.update(chunk)
                yield chunk
    except urllib.error.HTTPError as error:
        error.close()
        raise DownloadError(f"the server answered {error.code} {error.reason}") from error
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        stalled = isinstance(cause, TimeoutError)
        raise DownloadError(f"no answer for {timeout:g} s" if stalled else str(cause)) from error
    if size < remote.size:
        raise DownloadError(f"it ended after {size:,} of {remote.size:,} bytes")
    if digest.hexdigest() != remote.sha256:
        raise DownloadError("its SHA-256 sum is not upstream's")
