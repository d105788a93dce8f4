"""Small stand-ins for the real data sets, and a loopback server that can misbehave."""

import gzip
import hashlib
import http.server
import socket
import struct
import threading
import types

import numpy as np
import pytest

from confdiff_jax.papers.datasets.catalogue import SOURCES, File, Idx, Remote, Table


@pytest.fixture(autouse=True)
def cache_dir(tmp_path, monkeypatch, offline):
    monkeypatch.setenv("CONFDIFF_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tensorflow_datasets"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("CONFDIFF_MIRROR", offline)
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    resolve, strangers = socket.getaddrinfo, []

    def guarded(host, *args, **kwargs):
        if host != "127.0.0.1":
            strangers.append(host)
            raise socket.gaierror(f"tests may not reach {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not strangers


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Lists the seconds of each pause between attempts, and skips the pause."""
    seconds = []
    monkeypatch.setattr("tenacity.nap.time", types.SimpleNamespace(sleep=seconds.append))
    return seconds


class Handler(http.server.BaseHTTPRequestHandler):
    """Answers as a file server does, but for the words in the request's fault.

    A number is the status to answer with. `silent` never answers, and `hang-up` closes at once.
    `cut`, `cut-chunk` and `stall` send two bytes. `wrong`, `long` and `page` send another file.
    `no-range` ignores a range, `early`, `late` and `unlabelled` misreport it, and `no-length`
    omits the length.
    """

    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        server.requests.append(self.path)
        server.starts.setdefault(self.path, []).append(start)
        fault = server.faults.get(self.path, "")
        if isinstance(fault, list):
            fault = fault.pop(0) if fault else ""
        body = server.files.get(self.path)
        if body is None:
            self.send_error(404)
        elif isinstance(fault, int):
            self.send_response(fault)
            for header in server.headers.items():
                self.send_header(*header)
            self.end_headers()
        elif fault == "silent":
            server.closing.wait()
        elif fault != "hang-up":
            self.send_file(body, start, set(fault.split()))

    def send_file(self, body, start, faults):
        for fault, other in {"wrong": body[::-1], "long": body * 2, "page": b"no"}.items():
            body = other if fault in faults else body
        is_range = start and "no-range" not in faults
        start = start + ("late" in faults) - ("early" in faults) if is_range else 0
        self.send_response(206 if is_range else 200)
        if is_range and "unlabelled" not in faults:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        sent = body[start : start + 2] if faults & {"cut", "cut-chunk", "stall"} else body[start:]
        if "cut-chunk" in faults:
            self.send_header("Transfer-Encoding", "chunked")
            sent = b"%x\r\n%s" % (len(body) - start, sent)
        elif "no-length" not in faults:
            self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        self.wfile.write(sent)
        if "stall" in faults:
            self.server.closing.wait()

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    """Serves `files[path]`, spoilt by `faults[path]`: one for all requests, or a list of one each.

    `requests` lists the paths asked for, and `starts[path]` the first byte asked for each time.
    `headers` go with a fault that is a status.
    """
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files, server.faults, server.headers = {}, {}, {}
        server.requests, server.starts = [], {}
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def offline():
    """An address that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def measure(content):
    return len(content), hashlib.sha256(content).hexdigest()


@pytest.fixture
def toy_table(server, monkeypatch):
    """Adds a table called `toy` to the catalogue, with the loopback server as its upstream."""
    monkeypatch.delenv("CONFDIFF_MIRROR")
    contents = {"toy.tra": b" 1, 20,B\n 3,  4,A\n", "toy.tes": b"5,6.5,B\n"}
    server.files.update({f"/upstream/{name}": body for name, body in contents.items()})
    files = tuple(File(name, *measure(body)) for name, body in contents.items())
    remotes = tuple(Remote(f"{server.url}/upstream/{name}", *rest) for name, *rest in files)
    monkeypatch.setitem(SOURCES, "toy", Table(files, remotes, ("A", "B"), -1))
    return contents


@pytest.fixture
def toy_images(tmp_path, monkeypatch):
    """Adds images called `toy` to the catalogue, writes their files, and returns their arrays."""
    images = np.random.default_rng(0).integers(256, size=(8, 3, 2), dtype=np.uint8)
    classes = np.array([0, 1, 2, 0, 1, 2, 2, 1], np.uint8)
    (tmp_path / "toy").mkdir()
    files = []
    arrays = images[:5], classes[:5], images[5:], classes[5:]
    for (name, *_), array in zip(SOURCES["mnist"].files, arrays, strict=True):
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (tmp_path / "toy" / name).write_bytes(gzip.compress(header + array.tobytes()))
        files.append(File(name, *measure(header + array.tobytes())))
    toy = Idx("mnist", tuple(files), SOURCES["mnist"].remotes, ("a", "b", "c"))
    monkeypatch.setitem(SOURCES, "toy", toy)
    return images[..., None], classes
