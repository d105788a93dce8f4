"""Stdout is UTF-8, also where the system would choose an encoding that lacks most letters."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from confdiff_jax.cli import main


def printed(*words):
    result = CliRunner(charset="cp1252").invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout_bytes.decode("utf-8")


@pytest.mark.parametrize("command", [[], *([name] for name in main.commands)], ids=str)
def test_every_help_prints(command):
    assert "Usage:" in printed(*command, "--help")


def test_the_experiment_script_prints_its_help():
    script = Path(__file__).parents[2] / "experiments" / "main.py"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "σ" in subprocess.check_output([sys.executable, script, "-h"], env=environment).decode()


def test_ids_paths_and_tables_lose_nothing(confdiff, lines):
    Path("towns.csv").write_text("id,x\nŁódź,1\n東京,2\n", encoding="utf-8")
    Path("picks.csv").write_text("chosen,rejected\nŁódź,東京\n", encoding="utf-8")
    assert "Łódź" in printed("fit", "pairs.csv", "--model=gp", "--out=Łódź")
    for table in (printed("predict", "Łódź", "towns.csv"), printed("rank", "picks.csv")):
        assert [row.split(",")[0] for row in table.splitlines()] == ["id", "Łódź", "東京"]
    table = printed("reproduce", "figure3", "--no-run", "--out=out")
    assert table == Path("out/figure3.md").read_text(encoding="utf-8").rpartition("<!--")[0]
