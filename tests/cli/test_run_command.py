import json
import signal
import subprocess
import sys
import time

import pytest

from confdiff_jax.cli import main
from tests.cli.scripts import STOPPABLE_COMMAND

SMALL = "run --model linear --epochs 12 --seeds 2 --lr 0.03"


def test_json_is_all_that_stdout_holds(confdiff, tmp_path):
    printed = json.loads(confdiff(f"{SMALL} --json").stdout)
    assert (printed["dataset"], printed["prior"], printed["method"]) == (
        "digits",
        0.5,
        "confdiff-abs",
    )
    assert printed["accuracy"].keys() == {"mean", "std", "per_seed"}
    assert printed["seconds"]["total"] > printed["seconds"]["train"] > 0
    assert (tmp_path / printed["out"] / "result.json").exists()
    assert printed["out"].startswith("runs/digits-p0.5-confdiff-abs-paper-")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--prior 2", "--prior must be"),
        ("--dataset nope", "nope"),
        ("--pairs 9999", "pairs are possible"),
        ("--option alpha", "NAME=NUMBER"),
        ("--method pcomp-teacher --option decay=5", "from 0 to 1"),
        ("--pairs 4 --held-out 0.1 --rescale", "held-out pairs"),
        ("--positive-classes a", "0,2,4"),
        ("--devices 99", "JAX sees 4"),
        ("--processes 2", "go together"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(confdiff, flags, message):
    result = confdiff(f"run {flags}", code=2)
    assert message in result.stderr
    assert not result.stdout


def test_divergence_exits_with_1_and_names_the_seed(confdiff):
    assert "seed 0 in epoch 1" in confdiff(f"{SMALL} --lr 1e38", code=1).stderr


def test_help_has_an_example_for_every_command_and_needs_no_jax():
    script = (
        "import sys; from confdiff_jax.cli import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "assert not {'jax', 'pandas', 'sklearn'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.count("Example") == len(main.commands)


def test_a_run_that_is_interrupted_and_killed_ends_with_the_same_numbers(
    warm_python, confdiff, tmp_path
):
    line = "run --model=linear --epochs=150 --seeds=2 --json"

    def start():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [*warm_python, STOPPABLE_COMMAND, *line.split(), "--out=broken"], **pipes
        )

    def saved():
        return set((tmp_path / "broken").glob("checkpoints/method/*/checkpoint.json"))

    for stop, code in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        before, process = saved(), start()
        while process.poll() is None and not saved() - before:
            time.sleep(0.01)
        process.send_signal(stop)
        _, errors = process.communicate(timeout=120)
        assert process.returncode == code, errors

    resumed, whole = (confdiff(f"{line} --out={name}") for name in ("broken", "whole"))
    assert "resuming after epoch" in resumed.stderr
    assert json.loads(resumed.stdout)["accuracy"] == json.loads(whole.stdout)["accuracy"]
    assert (tmp_path / "broken/epochs.csv").read_text() == (
        tmp_path / "whole/epochs.csv"
    ).read_text()


def test_the_docs_add_a_method_from_a_file_and_compare_it(confdiff, blocks, tmp_path):
    (source,) = blocks("docs/methods.md", "python")
    (tmp_path / "my_methods.py").write_text(source)
    (line,) = [block for block in blocks("docs/methods.md", "sh") if "my_methods" in block]
    line = f"{line.removeprefix('confdiff ')} --model linear --lr 0.03 --json"
    theirs, mine = json.loads(confdiff(line).stdout)["methods"]
    assert (mine["method"], theirs["method"]) == ("confdiff-leaky", "confdiff-abs")
    assert mine["accuracy"]["mean"] == pytest.approx(theirs["accuracy"]["mean"], abs=0.05)

    (tmp_path / "my_methods.py").write_text(source + "# edited\n")
    edited = confdiff(line)
    assert json.loads(edited.stdout)["methods"][1]["out"] != mine["out"]
