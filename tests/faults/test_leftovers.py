"""The temporary files of a writer that is killed, or told to stop."""

import errno
import os
import signal
import subprocess
import sys

import filelock
import pytest

from confdiff_jax._support import files

WRITER = """
import pathlib, sys
from confdiff_jax._support import files
with files.atomic_path(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("theirs")
    print(flush=True)
    input()
"""


def writing(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writer = subprocess.Popen([sys.executable, "-c", WRITER, path], **pipes)
    assert writer.stdout.readline()
    return writer


def test_the_next_write_clears_a_killed_writer_s_files_and_spares_a_live_one_s(tmp_path):
    path = tmp_path / "risk [1].csv"
    with writing(path) as live, writing(path) as killed:
        killed.kill()
        killed.wait()
        (tmp_path / f".{path.name}.0123abcd.partial").touch()  # As the first release left them.
        (tmp_path / ".mine.partial").touch()
        files.write_text(path, "ours")
        assert path.read_text() == "ours"
        live.communicate(b"\n")
    assert (live.returncode, path.read_text()) == (0, "theirs")
    assert {each.name for each in tmp_path.iterdir()} == {path.name, ".mine.partial"}


def test_a_disk_without_locks_is_written_to_and_no_writer_is_presumed_dead(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    with files.atomic_path(tmp_path / "out") as partial:
        partial.write_text("slow")
        files.write_text(tmp_path / "out", "quick")
    assert (tmp_path / "out").read_text() == "slow"


@pytest.mark.parametrize(
    "line",
    [
        "predict model items.csv --out new.csv",
        "rank pairs.csv --out new.csv",
        "sample items.csv --pairs 5 --out new.csv",
        "fit pairs.csv --model gp --out new",
    ],
    ids=lambda line: line.split()[0],
)
def test_sigterm_leaves_nothing_behind(confdiff, lines, tmp_path, monkeypatch, line):
    if "predict" in line:
        confdiff("fit pairs.csv --model gp --out model")
    before = set(tmp_path.iterdir())
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    usual = signal.signal(signal.SIGTERM, lambda *_: pytest.fail("The process would have died."))
    try:
        confdiff(line, code=143)
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert set(tmp_path.iterdir()) == before
