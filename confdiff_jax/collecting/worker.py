"""A low-priority process for slow jobs, so that they can neither delay nor crash the server.

It reads a line of JSON for each job, and writes one in reply. It exits as soon as its input closes,
so it does not outlive a server that was killed.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from confdiff_jax._support.errors import InputError, TrainingError

# JAX would otherwise take three quarters of a GPU's memory for each worker.
_GPU_ON_DEMAND = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


class JobError(RuntimeError):
    """A job failed. The message is for the organiser."""


class Worker:
    """The server's handle on the process, which starts with the first job and after a crash."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process: subprocess.Popen[str] | None = None

    def run(self, job: str, **arguments: Any) -> dict[str, Any]:
        """Calls the method of `Jobs` with this name, and waits for its result."""
        if self._process is None or self._process.poll() is not None:
            self._process = self._start()
        process = self._process
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):  # A crash shows below, as a missing reply.
            print(json.dumps([job, arguments]), file=process.stdin, flush=True)
        if not (line := process.stdout.readline()).endswith("\n"):
            raise JobError(
                f"Its process ended with code {process.wait()}. Memory may have run out."
            )
        reply = json.loads(line)
        if "error" in reply:
            raise JobError(reply["error"])
        return reply["result"]

    def stop(self) -> None:
        """Ends the process, and with it any job."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def _start(self) -> subprocess.Popen[str]:
        threads = max(1, (os.cpu_count() or 1) // 2)  # Two workers share the machine.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self._folder.resolve())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"OMP_NUM_THREADS": str(threads), **_GPU_ON_DEMAND, **os.environ},
        )


def _work(folder: Path) -> None:
    """The process's main loop: runs each job from stdin, and writes its reply to stdout."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle.
    if hasattr(os, "nice"):
        os.nice(10)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Sends stdout to stderr, so that a library's output cannot pass for a reply.
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            requests.put(line)
        os._exit(0)

    # On Windows, loading NumPy hangs while another thread is reading stdin (numpy/numpy#24290).
    from confdiff_jax.collecting.jobs import Jobs

    threading.Thread(target=listen, daemon=True).start()
    jobs = Jobs(folder)
    while True:
        job, arguments = json.loads(requests.get())
        try:
            reply = json.dumps({"result": getattr(jobs, job)(**arguments)})
        except (InputError, TrainingError, OSError) as error:
            reply = json.dumps({"error": str(error)})
        except Exception as error:
            traceback.print_exc()
            reply = json.dumps({"error": f"{error!r:.300}. The terminal has the details."})
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
