"""Damage that leaves a file well formed, and the fuzzer."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from confdiff_jax import ConfDiffClassifier, InputError, Result
from tests.faults.outcome import outcome

STORED = Path(__file__).parents[1] / "formats" / "version-1"


def change_a_digit(path, after):
    head, name, tail = path.read_text().partition(after)
    at = tail.index(".") + 1
    path.write_text(head + name + tail[:at] + str((int(tail[at]) + 1) % 10) + tail[at + 1 :])


def test_a_changed_digit_in_a_model_is_noticed_and_other_line_endings_are_not(tmp_path):
    shutil.copytree(STORED / "model", tmp_path, dirs_exist_ok=True)
    record = tmp_path / "model.json"
    record.write_bytes(record.read_bytes().replace(b"\n", b"\r\n"))
    ConfDiffClassifier.load(tmp_path)
    change_a_digit(record, '"centre"')
    with pytest.raises(InputError, match=r"model\.json is damaged"):
        ConfDiffClassifier.load(tmp_path)


def test_a_changed_digit_in_a_result_and_its_checkpoint_is_mended(confdiff, lines, tmp_path):
    confdiff(lines["run"])
    out = tmp_path / "out"
    curves, accuracy = outcome(out), Result.load(out / "result.json").accuracy
    change_a_digit(out / "result.json", '"per_seed"')
    change_a_digit(out / "checkpoints/method/epoch-000003/checkpoint.json", '"risk"')
    errors = confdiff(lines["run"]).stderr
    assert "made again" in errors
    assert "resuming after epoch 2" in errors
    assert (outcome(out), Result.load(out / "result.json").accuracy) == (curves, accuracy)


def test_fuzzed_files_are_read_or_refused_under_a_memory_cap():
    script, rounds = Path(__file__).with_name("fuzz.py"), 80
    done = subprocess.run([sys.executable, script, str(rounds)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    refused = json.loads(done.stdout)
    assert all(refused.values())
    assert refused[".csv"] < rounds
    assert refused["model_values"] < rounds
