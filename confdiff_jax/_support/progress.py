"""Progress bars and notices, all on stderr. Rich is slow to import, so it waits until needed."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

_SECONDS_BETWEEN_LOG_LINES = 30


def notice(message: str) -> None:
    """Tells the user something, leaving stdout to the result."""
    with contextlib.suppress(OSError):  # A closed log is no reason to lose hours of training.
        print(message, file=sys.stderr, flush=True)


def is_agreed(question: str) -> bool:
    """Asks the user, and returns False at once if nobody is at a terminal."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    from rich.console import Console
    from rich.prompt import Confirm

    try:
        return Confirm.ask(question, console=Console(stderr=True), default=True)
    except EOFError:
        return False


def duration(seconds: float) -> str:
    """Returns a rough length of time in words.

    >>> duration(42), duration(600), duration(9000), duration(400_000)
    ('42 s', '10 min', '2.5 hours', '4.6 days')
    """
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    if seconds < 48 * 3600:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds / 86400:.1f} days"


@contextlib.contextmanager
def bar(
    title: str, total: int, *, done: int = 0, show: bool = True
) -> Iterator[Callable[[int, str], None]]:
    """Yields `update(done, remark)`, which draws a bar with the time left.

    A log file gets a plain line now and then instead.
    """
    if not show:
        yield lambda done, remark: None
        return
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
            bars.TextColumn("{task.fields[remark]}", markup=False),
        )
        with bars.Progress(
            *columns, console=console, redirect_stdout=False, speed_estimate_period=86400
        ) as live:
            task = live.add_task(title, total=total, completed=done, remark="")
            yield lambda done, remark: live.update(task, completed=done, remark=remark)
    else:
        yield _log_lines(title, total, done)


def _log_lines(title: str, total: int, first: int) -> Callable[[int, str], None]:
    started = printed = time.monotonic()

    def update(done: int, remark: str) -> None:
        nonlocal printed
        now = time.monotonic()
        if done > first and (done == total or now - printed > _SECONDS_BETWEEN_LOG_LINES):
            printed = now
            left = (now - started) / (done - first) * (total - done)
            notice(f"{title}: {done}/{total}, {duration(left)} left  {remark}".rstrip())

    return update
