import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.papers.datasets import load
from confdiff_jax.papers.datasets.catalogue import SOURCES

TRAIN, TEST = "/upstream/toy.tra", "/upstream/toy.tes"
TIMEOUT = 0.5


def downloads(cache_dir):
    paths = (cache_dir / "downloads" / "toy").iterdir()
    return {path.name: path.read_bytes() for path in paths if path.name != ".lock"}


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr("confdiff_jax.papers.datasets.download._TIMEOUT_SECONDS", TIMEOUT)


@pytest.fixture
def part(cache_dir):
    """Where the unfinished download of `TEST` is kept."""
    (cache_dir / "downloads" / "toy").mkdir(parents=True)
    return cache_dir / "downloads" / "toy" / "toy.tes.part"


def test_files_are_downloaded_once_and_stdout_stays_clean(toy_table, server, capsys):
    for _ in range(2):
        data = load("toy")
        expected = np.array([[1, 20], [3, 4], [5, 6.5]], np.float32)
        np.testing.assert_array_equal(data.items, expected, strict=True)
        assert (data.classes.tolist(), data.train_size) == ([1, 0, 1], None)
    assert server.requests == [TRAIN, TEST]
    assert not capsys.readouterr().out


def test_loads_at_the_same_time_share_one_download(toy_table, server):
    with ThreadPoolExecutor(4) as pool:
        assert [len(data.items) for data in pool.map(load, ["toy"] * 4)] == [3] * 4
    assert server.requests == [TRAIN, TEST]


def test_only_missing_files_are_downloaded(toy_table, server, tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "toy.tra").write_bytes(toy_table["toy.tra"])
    load("toy", data_dir=tmp_path)
    assert server.requests == [TEST]


def test_a_mirror_replaces_upstream(toy_table, server, monkeypatch):
    server.files = {f"/mirror/toy/{name}": body for name, body in toy_table.items()}
    monkeypatch.setenv("CONFDIFF_MIRROR", f"{server.url}/mirror/")
    load("toy")
    assert server.requests == list(server.files)


@pytest.mark.parametrize("kept", [0, 3])
def test_a_folder_can_be_the_mirror(toy_table, part, tmp_path, kept):
    (tmp_path / "toy").mkdir()
    for name, body in toy_table.items():
        (tmp_path / "toy" / name).write_bytes(body)
    part.write_bytes(toy_table["toy.tes"][:kept])
    assert len(load("toy", mirror=tmp_path.as_uri()).items) == 3


def test_the_environment_s_proxy_is_used(toy_table, server, offline, monkeypatch):
    server.files = {f"{offline}/toy/{name}": body for name, body in toy_table.items()}
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr("urllib.request._opener", None)  # It remembers the proxies it first saw.
    load("toy", mirror=offline)
    assert server.requests == list(server.files)


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["stall"], [0, 2]),
        (["cut"], [0, 2]),
        (["cut no-length"], [0, 2]),
        (["cut-chunk"], [0, 2]),
        (["silent"], [0, 0]),
        (["hang-up"], [0, 0]),
        ([408, 429, 500, 503], [0] * 5),
        (["cut", "no-range"], [0, 2]),
        (["cut", "cut", "cut no-range"], [0, 2, 4, 4]),
        (["cut", "early"], [0, 2]),
        (["cut", 416], [0, 2, 0]),
        (["cut wrong"], [0, 2, 0]),
        (["long no-length"], [0, 0]),
    ],
    ids=str,
)
@pytest.mark.usefixtures("short_timeout")
def test_a_passing_fault_is_overcome(toy_table, server, cache_dir, faults, starts):
    server.faults[TEST] = list(faults)
    load("toy")
    assert server.starts[TEST] == starts
    assert downloads(cache_dir) == toy_table


def test_a_redirect_keeps_the_range(toy_table, server):
    server.files["/moved"], server.headers["Location"] = toy_table["toy.tes"], "/moved"
    server.faults = {TEST: 302, "/moved": ["cut"]}
    load("toy")
    assert server.starts["/moved"] == [0, 2]


@pytest.mark.parametrize(
    ("fault", "message", "requests", "kept"),
    [
        (404, "answered 404", 1, b""),
        (403, "answered 403", 1, b""),
        (416, "answered 416", 1, b""),
        (503, "answered 503", 8, b""),
        ("silent", f"no answer for {TIMEOUT} s", 3, b""),
        ("cut no-range", "ended after 2 of 8 bytes", 9, b"5,"),
        ("wrong", "SHA-256", 2, b""),
        ("long", "has 16 bytes, not 8", 1, b""),
        ("long no-length", "longer than the expected 8 bytes", 2, b""),
    ],
)
@pytest.mark.usefixtures("short_timeout")
def test_a_lasting_fault_is_explained_and_costs_only_its_file(
    toy_table, server, cache_dir, fault, message, requests, kept
):
    server.faults[TEST] = fault
    with pytest.raises(InputError, match=f"{TEST}: .*{message}"):
        load("toy")
    assert len(server.starts[TEST]) == requests
    left = downloads(cache_dir)
    assert left.pop("toy.tes.part", b"") == kept
    assert left.keys() == {"toy.tra"}
    server.faults.clear()
    load("toy")
    assert server.starts[TRAIN] == [0]


def test_waits_grow_and_progress_resets_them_and_the_limit(toy_table, server, waits, capsys):
    server.faults[TEST] = [*[503] * 7, "cut"] * 3
    load("toy")
    assert waits == [1, 2, 4, 8, 16, 30, 30, 1] * 3
    assert "503 Service Unavailable. Trying again in 16 s." in capsys.readouterr().err


@pytest.mark.parametrize(("asked", "waited"), [("7", 7), ("0", 1), ("86400", 120), ("soon", 1)])
def test_retry_after_is_obeyed_within_reason(toy_table, server, waits, asked, waited):
    server.faults[TEST], server.headers["Retry-After"] = [429], asked
    load("toy")
    assert waits == [waited]


@pytest.mark.parametrize(
    "fault", ["hang-up", 404, "page", "page no-range no-length", "late", "unlabelled"]
)
def test_the_next_load_carries_on_even_from_a_mirror(toy_table, server, cache_dir, fault):
    server.faults[TEST] = ["cut", *[fault] * 8]
    with pytest.raises(InputError, match=r"2 of its 8 bytes are kept\. Run the command again"):
        load("toy")
    server.files["/toy/toy.tes"] = toy_table["toy.tes"]
    load("toy", mirror=server.url)
    assert server.starts["/toy/toy.tes"] == [2]
    assert downloads(cache_dir) == toy_table


@pytest.mark.parametrize(
    ("kept", "starts"),
    [(b"5,6.5,B\n", None), (b"rot", [3, 0]), (b"8 rotten", [0]), (b"longer than the file", [0])],
)
def test_a_part_is_used_only_if_it_is_right(toy_table, server, cache_dir, part, kept, starts):
    part.write_bytes(kept)
    load("toy")
    assert server.starts.get(TEST) == starts
    assert downloads(cache_dir) == toy_table


def test_a_bad_mirror_is_explained_without_a_retry(toy_table, server, tmp_path, waits):
    for mirror, message in {
        server.url: "answered 404",
        "not-an-address": "unknown url type",
        "htp://127.0.0.1": "unknown url type",
        "http://127.0.0.1:port": "nonnumeric port",
        tmp_path.as_uri(): "No such file",
    }.items():
        with pytest.raises(InputError, match=message):
            load("toy", mirror=mirror)
    assert not waits


def test_a_damaged_download_is_fetched_again(toy_table, server, cache_dir):
    load("toy")
    (cache_dir / "downloads" / "toy" / "toy.tra").write_bytes(b"rot")
    assert len(load("toy").items) == 3
    assert server.requests == [TRAIN, TEST, TRAIN]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_download_is_resumed(toy_table, server, cache_dir, part, stop):
    server.faults[TEST] = ["stall"]
    script = (
        # A test runner in the background may hand down an ignored SIGINT.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from confdiff_jax.papers.datasets import load; "
        "from confdiff_jax.papers.datasets.catalogue import *; "
        f"SOURCES['toy'] = {SOURCES['toy']!r}; load('toy')"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while process.poll() is None and not (part.exists() and part.stat().st_size):
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode == -stop
    assert downloads(cache_dir).keys() == {"toy.tra", "toy.tes.part"}
    load("toy")
    assert server.starts[TEST] == [0, 2]
    assert downloads(cache_dir) == toy_table


def test_nowhere_to_save_names_the_setting(toy_table, cache_dir):
    cache_dir.touch()
    with pytest.raises(InputError, match=r"Cannot save.*CONFDIFF_CACHE_DIR"):
        load("toy")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("pendigits", ["pendigits.tra", "pendigits.tes"]),
        ("kmnist", ["train-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"]),
        ("cifar10", ["cifar-10-binary.tar.gz"]),
    ],
)
def test_offline_says_quickly_which_files_to_put_where(offline, tmp_path, waits, name, files):
    with pytest.raises(InputError) as caught:
        load(name, data_dir=tmp_path, mirror=offline)
    assert waits == [1, 2]
    message = str(caught.value)
    assert f"Put these files in {tmp_path / name}" in message
    for file in files:
        assert f"\n  {file}  from http" in message
    assert ("train*.parquet" in message) == (name == "cifar10")


@pytest.mark.parametrize("has_data_dir", [False, True])
def test_the_error_names_every_other_way(toy_table, server, tmp_path, has_data_dir):
    server.faults[TEST] = 404
    with pytest.raises(InputError) as caught:
        load("toy", data_dir=tmp_path if has_data_dir else None)
    folder = (tmp_path if has_data_dir else Path("DIR")) / "toy"
    for way in (str(folder), "--data-dir", "CONFDIFF_DATA_DIR", "--mirror", "CONFDIFF_MIRROR"):
        assert way in str(caught.value)
    assert "toy.tra" not in str(caught.value)  # It has arrived.
