"""Two real processes on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest

from confdiff_jax.cli import runtime
from tests.cli.scripts import COMMAND, STOPPABLE_COMMAND

MLP_RUN = "run --model=mlp --pairs=150 --epochs=2 --labeller-epochs=1 --seeds=1 --lr=1e-5 --json"
# Longer than the 30 seconds that XLA allows for a first exchange.
LOAD_SLOWLY = """
import time
from confdiff_jax.papers import datasets
load = datasets.load
datasets.load = lambda *arguments, **options: time.sleep(35) or load(*arguments, **options)
"""
FAIL_TO_LOAD = """
from confdiff_jax.papers import datasets
datasets.load = lambda *arguments, **options: open("no-such-file")
"""


def slurm_variables(address, index):
    return {
        "SLURM_JOB_ID": "1",
        "SLURM_STEP_NODELIST": "127.0.0.1",
        "SLURM_STEP_NUM_NODES": "1",
        "SLURM_NTASKS": "2",
        "SLURM_PROCID": str(index),
        "SLURM_LOCALID": str(index),
        "JAX_COORDINATOR_ADDRESS": address,
        "JAX_COORDINATOR_BIND_ADDRESS": address,
    }


def wait_for_a_checkpoint(leader, folder):
    while leader.poll() is None and not any(folder.glob("host0/checkpoints/m*/*/checkpoint.json")):
        time.sleep(0.01)


@contextlib.contextmanager
def hosts_in(folder, python):
    """Yields a function that starts two hosts. Any that are left are killed at the end."""
    started = []

    def start(flags, *, script=COMMAND, second_first_runs="", under_slurm=False):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        for index in range(2):
            joining = f"--coordinator={address} --processes=2 --process-id={index}"
            env = {**os.environ, "CONFDIFF_CACHE_DIR": str(folder / f"cache{index}")}
            if under_slurm:
                joining, env = "--distributed", env | slurm_variables(address, index)
            words = [*python, f"{second_first_runs * index}\n{script}"]
            words += f"{flags} {joining} --out=host{index}".split()
            started.append(subprocess.Popen(words, cwd=folder, env=env, **options))
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def slow_and_quick(tmp_path_factory):
    """New interpreters, which share no hash seed, as real hosts do not."""
    folder = tmp_path_factory.mktemp("hosts")
    with hosts_in(folder, [sys.executable, "-c"]) as start:
        yield folder, start(MLP_RUN, second_first_runs=LOAD_SLOWLY)


@pytest.fixture
def start_hosts(warm_python, tmp_path, slow_and_quick):
    """It starts the slow pair too, whose wait then passes while the tests before its own run."""
    with hosts_in(tmp_path, warm_python) as start:
        yield start


def test_a_kill_or_a_sigterm_stops_both_hosts_and_the_rerun_resumes(
    start_hosts, confdiff, tmp_path
):
    flags = "run --model=linear --pairs=100 --epochs=150 --labeller-epochs=2 --seeds=1 --json"
    leader, follower = start_hosts(flags, script=STOPPABLE_COMMAND)
    wait_for_a_checkpoint(leader, tmp_path)
    follower.kill()
    _, errors = leader.communicate(timeout=60)
    assert leader.returncode == 1
    assert "Another host stopped" in errors
    assert "Traceback" not in errors

    # Slurm's variables stand in for the flags here, and only one host gets the signal.
    hosts = leader, follower = start_hosts(flags, script=STOPPABLE_COMMAND, under_slurm=True)
    assert any("resuming after epoch" in line for line in leader.stderr)
    resumed_from = max(tmp_path.glob("host0/checkpoints/method/*/checkpoint.json"))
    while max(tmp_path.glob("host0/checkpoints/method/*/checkpoint.json")) == resumed_from:
        assert leader.poll() is None
        time.sleep(0.01)
    follower.send_signal(signal.SIGTERM)
    assert [host.wait(timeout=60) for host in hosts] == [143, 143]
    assert "Stopped by SIGTERM" in leader.stderr.read()

    (resumed, errors), _ = (host.communicate(timeout=300) for host in start_hosts(flags))
    assert "resuming after epoch" in errors
    alone = json.loads(confdiff(flags).stdout)["accuracy"]["mean"]
    assert json.loads(resumed)["accuracy"]["mean"] == pytest.approx(alone, abs=0.004)


def test_a_host_that_cannot_load_the_data_stops_the_other(start_hosts):
    hosts = start_hosts("run --model=linear", second_first_runs=FAIL_TO_LOAD)
    first, second = (host.communicate(timeout=120)[1] for host in hosts)
    assert [host.returncode for host in hosts] == [2, 1]
    assert "Another host could not load digits" in first
    assert "no-such-file" in second


def test_a_slow_and_a_quick_host_equal_one_and_only_the_first_writes(
    slow_and_quick, confdiff, tmp_path
):
    folder, hosts = slow_and_quick
    (first, errors), (second, _) = (host.communicate(timeout=300) for host in hosts)
    assert [host.returncode for host in hosts] == [0, 0], errors
    assert json.loads(first)["dataset"] == "digits"
    assert not second
    assert not (folder / "host1").exists()
    assert "2 of 2 CPU devices share each batch" in errors
    # The first host alone would find its programs there on a resume, and leave the other waiting.
    assert not any(folder.glob("cache*/compiled/*"))
    confdiff(f"{MLP_RUN} --out=alone")
    both, alone = (
        pd.read_csv(out / "epochs.csv") for out in (folder / "host0", tmp_path / "alone")
    )
    pd.testing.assert_frame_equal(
        *(each.filter(regex="risk|term") for each in (both, alone)), atol=1e-3
    )


@pytest.mark.parametrize(("tasks", "gpus"), [("2", [0, 1, 2, 3]), ("8", None)])
def test_slurm_s_only_task_on_a_node_takes_all_its_gpus(monkeypatch, tasks, gpus):
    variables = {"SLURM_NTASKS": tasks, "SLURM_STEP_NUM_NODES": "2", "SLURM_GPUS_ON_NODE": "4"}
    monkeypatch.setattr(os, "environ", os.environ | variables)
    monkeypatch.setattr(runtime, "_keep_stdout_for_results", lambda: None)
    asked = {}
    monkeypatch.setattr("jax.distributed.initialize", lambda **options: asked.update(options))
    runtime.start_jax(distributed=True)
    assert asked["local_device_ids"] == gpus  # With None, JAX gives each task one.
