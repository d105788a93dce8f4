"""A stand-in for `python -c SCRIPT` that does not spend seconds on importing JAX and the rest.

A server imports them once, and forks for each script. The script gets the client's streams, folder,
environment and signals, exits as any Python program does, and the client then ends the same way.
"""

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

PRELOADED = (
    "confdiff_jax.classifier.estimator",
    "confdiff_jax.papers.running",
    "matplotlib.figure",
    "orbax.checkpoint",
)


@contextlib.contextmanager
def serving(address):
    """Yields the arguments that take the place of `python -c`."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-P", __file__, address], **pipes) as server:
        assert server.stdout.readline(), server.stderr.read().decode()
        yield [sys.executable, "-I", "-S", __file__, address]


def serve(address):
    gc.disable()
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(address)
        listener.listen()
        print("ready", flush=True)
        client = fork_for_each_client(listener)
    request, streams, *_ = socket.recv_fds(client, 2**20, 3)
    if child := os.fork():
        supervise(child, client)
    client.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    run(*json.loads(request))


def fork_for_each_client(listener):
    """Returns only in a fork. The server itself ends when its stdin closes."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        client, _ = listener.accept()
        if not os.fork():
            return client
        client.close()
    os._exit(0)


def supervise(child, client):
    def pass_signals_on():
        while number := client.recv(1):
            os.kill(child, number[0])
        os.kill(child, signal.SIGKILL)  # The client was killed.

    threading.Thread(target=pass_signals_on, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with contextlib.suppress(BrokenPipeError):
        client.send(str(code).encode())
    os._exit(0)


def run(folder, environment, script, *arguments):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["-c", *arguments]
    # A test runner in the background may hand down an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    exec(script, {"__name__": "__main__"})


def ask(address, *words):
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.connect(address)
    request = json.dumps([str(Path.cwd()), dict(os.environ), *words])
    socket.send_fds(server, [request.encode()], [0, 1, 2])
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: server.send(bytes([number])))
    if (code := int(server.recv(8))) < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    sys.exit(code)


if __name__ == "__main__":
    (ask if sys.argv[2:] else serve)(*sys.argv[1:])
