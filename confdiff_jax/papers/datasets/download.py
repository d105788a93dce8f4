"""Downloads that retry and resume, and put only the right bytes under a file's name.

Bytes are appended to `<file>.part`, which outlives a failure and is renamed once its checksum is
right. A wrong sum starts it again, once. If a server ignores or refuses the range, the file is read
from the start, and what is already here is skipped.

Tenacity does the retrying, since urllib3's `Retry` misses faults while a body is streamed.
urllib makes the requests, since it knows the system's proxies and certificates, and `file:` URLs.
"""

import contextlib
import hashlib
import http.client
import re
import urllib.error
import urllib.request
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any

import tenacity
from filelock import FileLock

from confdiff_jax._support import progress
from confdiff_jax.papers.datasets.catalogue import Remote

_CHUNK_BYTES = 1 << 16
_TIMEOUT_SECONDS = 30  # An attempt ends after so long a silence.
_MAX_FAILURES = 8  # Attempts in a row that bring no new bytes.
_MAX_FAILURES_IF_NEVER_ANSWERED = 3  # The machine is probably offline.
_MAX_BACK_OFF_SECONDS = 30
_MAX_RETRY_AFTER_SECONDS = 120
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600))
_PERMANENT_CAUSES = (
    str,  # how urllib reports an unknown scheme or a missing host
    ValueError,  # a malformed address, or a certificate that fails verification
    http.client.InvalidURL,
    FileNotFoundError,  # a `file:` mirror that lacks the file
)


class DownloadError(Exception):
    """The server did not deliver the file. The message is the reason, to follow a colon."""


class _TemporaryError(DownloadError):
    """Another attempt may succeed. `retry_after` is the seconds that the server asked to wait."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class _WrongBytesError(DownloadError):
    """What has been received is not the file, so it cannot be resumed."""


def is_intact(path: Path, remote: Remote) -> bool:
    """Returns whether `path` holds exactly the remote file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == remote.sha256
    except OSError:
        return False


def bytes_kept(path: Path) -> int:
    """Returns how much of an unfinished download of `path` is on disk."""
    return _part(path).stat().st_size if _part(path).exists() else 0


def fetch(remote: Remote, path: Path) -> None:
    """Downloads a file, or the rest of it.

    Raises `DownloadError` for the server's faults, and `OSError` for the disk's.
    """
    with FileLock(path.parent / ".lock"):
        if is_intact(path, remote):  # another process fetched it while this one waited
            return
        try:
            _Download(remote, path).run()
        except _WrongBytesError as error:
            # The fault may lie in bytes kept from earlier. A second time, it is the server's.
            progress.notice(f"{path.name}: {error}. Starting again from the first byte.")
            _Download(remote, path).run()


def _part(path: Path) -> Path:
    # Not `files.atomic_path`, whose temporary files are removed after a failure.
    return path.with_name(f"{path.name}.part")


class _Download:
    """The attempts to complete one file, and the counts that decide when to give up."""

    def __init__(self, remote: Remote, path: Path) -> None:
        self.remote, self.path = remote, path
        self.failures = 0  # Since the last attempt that brought new bytes.
        self.has_answered = False

    def run(self) -> None:
        """Completes the part, then renames it if it is right and deletes it if it is wrong."""
        kept = bytes_kept(self.path)
        resuming = f", resuming after {kept:,} bytes" if kept else ""
        progress.notice(
            f"Downloading {self.remote.url} ({self.remote.size / 1e6:.1f} MB{resuming})"
        )
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TemporaryError),
            stop=self._should_give_up,
            wait=self._seconds_to_wait,
            before_sleep=self._announce_retry,
            reraise=True,
        )
        try:
            retrying(self._attempt)
            if not is_intact(_part(self.path), self.remote):
                raise _WrongBytesError("its SHA-256 sum is not the original file's")
        except _WrongBytesError:
            _part(self.path).unlink()
            raise
        _part(self.path).replace(self.path)

    def _should_give_up(self, state: tenacity.RetryCallState) -> bool:
        limit = _MAX_FAILURES if self.has_answered else _MAX_FAILURES_IF_NEVER_ANSWERED
        return self.failures >= limit

    def _seconds_to_wait(self, state: Any) -> float:
        # Tenacity's own back-off would also count the attempts that made progress.
        back_off = min(2 ** max(self.failures - 1, 0), _MAX_BACK_OFF_SECONDS)
        return max(back_off, min(state.outcome.exception().retry_after, _MAX_RETRY_AFTER_SECONDS))

    def _announce_retry(self, state: Any) -> None:
        reason, seconds = state.outcome.exception(), state.next_action.sleep
        progress.notice(f"{self.path.name}: {reason}. Trying again in {seconds:g} s.")

    def _attempt(self) -> None:
        kept, size = bytes_kept(self.path), self.remote.size
        if kept >= size:
            return
        self.failures += 1
        with (
            _part(self.path).open("ab") as file,
            progress.bar(self.path.name, size // 1000, done=kept // 1000, show=size > 1e6) as show,
        ):
            for chunk in self._receive(kept):
                file.write(chunk)
                file.flush()  # A kill must not lose it.
                self.failures = 0
                show(file.tell() // 1000, "kB")

    def _receive(self, kept: int) -> Iterator[bytes]:
        """Yields the file's bytes after the first `kept`, wherever the server starts sending."""
        size = self.remote.size
        with _explained(), self._open(kept) as response:
            position, total = _extent(response)
            # Checked first, so that a login page or a wrong mirror does not spoil the part.
            if total not in (None, size):
                raise DownloadError(f"the server's file has {total:,} bytes, not {size:,}")
            if position > kept:
                raise DownloadError("the server sent another part of the file than was asked for")
            if position < kept:
                progress.notice(f"{self.path.name}: the server cannot resume, and sends it all.")
            # `read` would wait for a whole chunk, and lose what it had if the server stalled.
            while chunk := response.read1(_CHUNK_BYTES):
                if position + len(chunk) > size:
                    raise _WrongBytesError(f"it is longer than the expected {size:,} bytes")
                if new := chunk[max(kept - position, 0) :]:
                    yield new
                position += len(chunk)
        if position < size:
            raise _TemporaryError(f"it ended after {position:,} of {size:,} bytes")

    def _open(self, start: int) -> Any:
        """Asks for the file from byte `start` on, or for all of it if that is refused."""
        request = urllib.request.Request(self.remote.url, headers={"User-Agent": "confdiff-jax"})
        if start:
            request.add_header("Range", f"bytes={start}-")
        try:
            response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            error.close()
            self.has_answered = True
            if start and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return self._open(0)
            raise
        self.has_answered = True
        return response


def _extent(response: Any) -> tuple[int, int | None]:
    """Returns where in the file a response starts, and the whole file's size if it is given."""
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        length = response.headers.get("Content-Length", "")
        return 0, int(length) if length.isdecimal() else None
    found = re.match(r"bytes (\d+)-\d+/(\d+)?", response.headers.get("Content-Range", ""))
    if not found:
        raise DownloadError("the server sent a part of the file without saying which")
    return int(found[1]), int(found[2]) if found[2] else None


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """Turns urllib's errors into a `DownloadError`, temporary if another attempt could help."""
    try:
        yield
    except urllib.error.HTTPError as error:
        reason = f"the server answered {error.code} {error.reason}"
        if error.code not in _BUSY:
            raise DownloadError(reason) from error
        asked = error.headers.get("Retry-After", "")
        raise _TemporaryError(reason, int(asked) if asked.isdecimal() else 0) from error
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, _PERMANENT_CAUSES):
            raise DownloadError(str(cause)) from error
        if isinstance(cause, TimeoutError):
            raise _TemporaryError(f"no answer for {_TIMEOUT_SECONDS:g} s") from error
        if isinstance(cause, http.client.IncompleteRead):
            raise _TemporaryError("the connection was dropped") from error
        raise _TemporaryError(str(cause)) from error
