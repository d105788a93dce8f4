"""A full disk, a read-only folder and a closed pipe."""

import errno
import os
import re
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from confdiff_jax.papers.reproduce.targets import TARGETS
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
    for line, file in ((f"{lines['fit']} --seed 1", r"fit-checkpoints/\S+"), (predict, "risk.csv")):
        errors = message_of(process(line, LIMIT_FILES.format(1_500)), 1)
        assert re.search(rf"Error: \S*out/{file}: File too large.", errors)
        assert before.items() <= contents(tmp_path / "out").items()


def disk_full_at(name):
    """Makes the writing of one file fail, at its very last step."""
    replace = Path.replace

    def failing(path, target):
        if Path(target).name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    return mock.patch.object(Path, "replace", failing)


@pytest.mark.parametrize("stored", ["version-1/model", "version-2/gp"])
def test_a_model_is_replaced_with_its_report_or_not_at_all(confdiff, lines, tmp_path, stored):
    out = shutil.copytree(Path(__file__).parents[1] / "formats" / stored, tmp_path / "out")
    for name in ("report.html", "notes.txt"):
        (out / name).write_text("<title>How far to trust this classifier")
    before, line = contents(out), "fit pairs.csv --model gp --out out"
    with disk_full_at("report.html"):
        assert "out/report.html: No space left" in confdiff(line, code=1).stderr
    assert contents(out) == before
    confdiff(line)
    assert outcome(out)
    assert [path.name for path, _ in contents(out).items() & before.items()] == ["notes.txt"]


def test_every_judge_gets_a_sheet_or_none_does(confdiff, tmp_path):
    (tmp_path / "few.csv").write_text("id,x\n" + "".join(f"p{n},{n / 7}\n" for n in range(20)))
    with disk_full_at("sheet-bo.csv"):
        errors = confdiff("sample few.csv --pairs 9 --judges ann,bo --out sheet.csv", code=1).stderr
    assert "Wrote" not in errors
    assert [path.name for path in tmp_path.iterdir()] == ["few.csv"]


def test_a_target_s_tables_are_not_replaced_if_one_cannot_be(confdiff, tmp_path):
    (tmp_path / "out/cells").mkdir(parents=True)
    (tmp_path / "out/table1.md").write_text(f"{TARGETS['table1'].title}, as it was")
    before = contents(tmp_path / "out")
    with disk_full_at("table1.tex"):
        confdiff("reproduce table1 --no-run --out out", code=1)
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("name", ["run", "fit", "sweep"])
def test_a_read_only_folder_is_refused_before_any_training(lines, process, tmp_path, name):
    launcher = ()
    if os.geteuid() == 0:  # Root may write anywhere, unless it gives that up.
        launcher = ("setpriv", "--bounding-set=-dac_override")
        if not shutil.which("setpriv") or subprocess.run([*launcher, "true"]).returncode:
            pytest.skip("root cannot give up its right to write here")
    (tmp_path / "out").mkdir(mode=0o555)
    errors = message_of(process(lines[name], launcher=launcher), 2)
    assert re.search(r"Error: out .*read-only.*--out.*\n\Z", errors)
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
