import errno
import os
import subprocess
import sys

import numpy as np
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.papers.datasets import decoding, load


@pytest.fixture
def decodes(monkeypatch):
    calls, decode = [], decoding.decode
    monkeypatch.setattr(decoding, "decode", lambda *args: calls.append(args) or decode(*args))
    return calls


def test_a_second_load_is_the_same_without_decoding(toy_images, tmp_path, decodes):
    first, second = load("toy", data_dir=tmp_path), load("toy", data_dir=tmp_path)
    assert len(decodes) == 1
    np.testing.assert_equal(vars(second), vars(first))
    assert isinstance(second.items.base, np.memmap)
    assert not first.items.flags.writeable


def test_a_changed_source_is_noticed(toy_images, tmp_path):
    load("toy", data_dir=tmp_path)
    path = tmp_path / "toy" / "t10k-labels-idx1-ubyte.gz"
    before = path.stat()
    path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + 1000))
    with pytest.raises(InputError, match=path.name):
        load("toy", data_dir=tmp_path)


@pytest.mark.parametrize(
    ("file", "spoil"),
    [
        ("items.npy", lambda content: content[:-1] + bytes([content[-1] ^ 1])),
        ("items.npy", lambda content: content.replace(b"3, 2", b"2, 3")),
        ("items.npy", lambda content: content[:-5]),
        ("classes.npy", lambda content: b""),
        ("index.json", lambda content: content[:30]),
        ("index.json", lambda content: content.replace(b'"train_size": 5', b'"train_size": 4')),
        ("index.json", lambda content: content.replace(b"about", b"abort")),
    ],
)
def test_a_damaged_cache_is_rebuilt(toy_images, tmp_path, cache_dir, decodes, file, spoil):
    expected = load("toy", data_dir=tmp_path)
    [path] = cache_dir.rglob(file)
    path.write_bytes(spoil(path.read_bytes()))
    for _ in range(2):
        np.testing.assert_equal(vars(load("toy", data_dir=tmp_path)), vars(expected))
    assert len(decodes) == 2


def test_an_unwritable_cache_is_no_failure(toy_images, tmp_path, cache_dir, capsys):
    cache_dir.touch()  # a file in the folder's place stops even root
    assert len(load("toy", data_dir=tmp_path).items) == 8
    assert "Not caching toy" in capsys.readouterr().err


def test_a_full_disk_leaves_no_part_behind(toy_images, tmp_path, cache_dir, monkeypatch):
    def save(stream, *args, **kwargs):
        stream.write(b"\x93NUM")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "save", save)
    assert len(load("toy", data_dir=tmp_path).items) == 8
    assert not list(cache_dir.rglob("*npy*"))


def test_a_cached_load_imports_nothing_heavy():
    load("digits")
    script = (
        "import sys; from confdiff_jax.papers.datasets import load; load('digits'); "
        "print(*{'jax', 'sklearn', 'tensorflow_datasets', 'pyarrow', 'PIL'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script]).split()
