"""A full disk, a read-only folder and a closed pipe."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.faults.outcome import outcome

# Past this limit a write fails as on a full disk, in native code too.
LIMIT_FILES = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def message_of(process, code):
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == code, errors
    assert "Traceback" not in errors
    return errors


@pytest.mark.parametrize(("name", "most_bytes"), [("run", 2_500), ("sweep", 500)])
def test_a_full_disk_is_named_and_the_rerun_ends_well(
    confdiff, lines, process, tmp_path, name, most_bytes
):
    errors = message_of(process(lines[name], LIMIT_FILES.format(most_bytes)), 1)
    assert "out/" in errors.partition("Error: ")[2]
    confdiff(lines[name])
    confdiff(f"{lines[name]} --out whole")
    assert outcome(tmp_path / "out") == pytest.approx(outcome(tmp_path / "whole"), abs=1e-4)


def test_a_full_disk_spares_the_earlier_model_and_predictions(confdiff, lines, process, tmp_path):
    predict = "predict out items.csv --out out/risk.csv"
    confdiff(lines["fit"])
    confdiff(predict)
    before = contents(tmp_path / "out")
    for line, file in ((f"{lines['fit']} --seed 1", "model.json"), (predict, "risk.csv")):
        errors = message_of(process(line, LIMIT_FILES.format(1_500)), 1)
        assert f"Error: out/{file}: File too large." in errors
        assert before.items() <= contents(tmp_path / "out").items()


@pytest.mark.parametrize("name", ["run", "fit", "sweep"])
def test_a_read_only_folder_is_refused_before_any_training(lines, process, tmp_path, name):
    launcher = ()
    if os.geteuid() == 0:  # Root may write anywhere, unless it gives that up.
        launcher = ("setpriv", "--bounding-set=-dac_override")
        if not shutil.which("setpriv") or subprocess.run([*launcher, "true"]).returncode:
            pytest.skip("root cannot give up its right to write here")
    (tmp_path / "out").mkdir(mode=0o555)
    errors = message_of(process(lines[name], launcher=launcher), 2)
    assert errors.endswith("Error: out is read-only. Choose another --out.\n")
    assert "epoch" not in errors


def test_a_closed_pipe_ends_quietly_and_a_full_stdout_does_not(confdiff, lines, process):
    confdiff(lines["fit"])
    head = process("predict out items.csv", stdout=subprocess.PIPE)
    assert head.stdout.readline() == "probability,label\n"
    head.stdout.close()
    errors = head.stderr.read()
    assert head.wait() == 1
    assert "Error" not in errors
    if Path("/dev/full").exists():
        with Path("/dev/full").open("w") as full:
            assert "No space left" in message_of(process("predict out items.csv", stdout=full), 1)


def test_a_run_outlives_the_reader_of_its_progress(lines, process, tmp_path):
    running = process(lines["run"])
    running.stderr.close()
    running.wait(timeout=300)
    assert (tmp_path / "out/result.json").exists()
