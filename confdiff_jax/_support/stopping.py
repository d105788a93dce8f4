"""Stopping on SIGTERM, which Slurm and preemptible machines send some seconds before a kill."""

import contextlib
import signal
from collections.abc import Callable, Iterator
from typing import Any

EXIT_CODE = 128 + signal.SIGTERM  # What a shell reports for a process that the signal ended.

_deferred_requests: list[int] | None = None


class Terminated(SystemExit):
    """The process was asked to stop.

    Attributes:
        is_agreed: every host is stopping at this same point, so none is left waiting.
    """

    def __init__(self, *, is_agreed: bool = False) -> None:
        super().__init__(EXIT_CODE)
        self.is_agreed = is_agreed


@contextlib.contextmanager
def on_sigterm() -> Iterator[None]:
    """Makes SIGTERM raise `Terminated`, so that clean-up runs as it does after Ctrl-C."""
    previous = signal.signal(signal.SIGTERM, _stop_or_defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Holds SIGTERM back until the block ends, and yields a function that says if one has come."""
    global _deferred_requests
    requests = _deferred_requests = []
    try:
        yield lambda: bool(requests)
    finally:
        _deferred_requests = None
    if requests:
        raise Terminated


def _stop_or_defer(number: int, _: Any) -> None:
    if _deferred_requests is None:
        raise Terminated
    _deferred_requests.append(number)
