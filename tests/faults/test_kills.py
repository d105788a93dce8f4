"""A command that is killed at any moment ends, when it is repeated, as an unbroken one does."""

import os
import random
import shutil

import pytest

from tests.faults.outcome import outcome

KILL_AT_A_WRITE = """
import itertools, os, signal
writes, fsync = itertools.count(), os.fsync
os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL) if next(writes) == {} else fsync(file)
"""


@pytest.fixture
def moments(tmp_path, monkeypatch):
    """Runs an action, and returns a copy of `out` as a kill would leave it before each change."""

    def record(action):
        copies = []

        def copying(change):
            def changed(*arguments, **options):
                if (tmp_path / "out").exists():
                    copies.append(tmp_path / f"moment-{len(copies)}")
                    shutil.copytree(tmp_path / "out", copies[-1])
                return change(*arguments, **options)

            return changed

        with monkeypatch.context() as patch:
            for name in ("replace", "rename", "unlink"):
                patch.setattr(os, name, copying(getattr(os, name)))
            action()
        return copies

    return record


@pytest.mark.parametrize(("name", "count"), [("run", 10), ("sweep", 3)])
def test_what_a_kill_leaves_behind_resumes(confdiff, lines, moments, tmp_path, name, count):
    copies = moments(lambda: confdiff(lines[name]))
    for copy in random.Random(0).sample(copies, count):
        finished = {path: path.stat().st_mtime_ns for path in copy.glob("cells/*.json")}
        confdiff(f"{lines[name]} --out {copy}")
        assert outcome(copy) == outcome(tmp_path / "out")
        assert finished == {path: path.stat().st_mtime_ns for path in finished}


def test_at_every_moment_of_a_refit_one_of_the_models_opens(confdiff, lines, moments, tmp_path):
    confdiff(lines["fit"])
    old, old_report = outcome(tmp_path / "out"), (tmp_path / "out/report.html").read_bytes()
    copies = moments(lambda: confdiff(f"{lines['fit']} --answers picks"))
    new = outcome(tmp_path / "out")
    assert {tuple(outcome(copy)) for copy in copies} == {tuple(old), tuple(new)} != {tuple(old)}
    for report in (copy / "report.html" for copy in copies if outcome(copy) == new):
        assert not report.exists() or report.read_bytes() != old_report


@pytest.mark.parametrize(("name", "writes"), [("run", 6), ("fit", 3), ("sweep", 4)])
def test_a_real_kill_at_a_random_write(confdiff, lines, process, tmp_path, name, writes):
    killed = process(lines[name], KILL_AT_A_WRITE.format(random.Random(name).randrange(writes)))
    errors = killed.communicate(timeout=300)[1]
    assert killed.returncode == -9, errors
    confdiff(lines[name])
    confdiff(f"{lines[name]} --out whole")
    assert outcome(tmp_path / "out") == pytest.approx(outcome(tmp_path / "whole"), abs=1e-4)
