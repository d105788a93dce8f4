"""Two real processes on loopback."""

import json
import socket
import subprocess
import time

import pandas as pd
import pytest


@pytest.fixture
def start_hosts(eager_command, tmp_path):
    started = []

    def start(flags):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            joining = f"--coordinator=127.0.0.1:{probe.getsockname()[1]} --processes=2"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        for index in range(2):
            words = f"{flags} {joining} --process-id={index} --out=host{index}".split()
            started.append(subprocess.Popen([*eager_command, *words], cwd=tmp_path, **pipes))
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_two_hosts_equal_one_and_only_the_first_writes(start_hosts, confdiff, tmp_path):
    flags = "run --model=mlp --pairs=150 --epochs=2 --labeller-epochs=1 --seeds=1 --lr=1e-5 --json"
    hosts = start_hosts(flags)
    (first, errors), (second, _) = (host.communicate(timeout=300) for host in hosts)
    assert [host.returncode for host in hosts] == [0, 0], errors
    assert json.loads(first)["dataset"] == "digits"
    assert not second
    assert not (tmp_path / "host1").exists()
    confdiff(f"{flags} --out=alone")
    both, alone = (pd.read_csv(tmp_path / name / "epochs.csv") for name in ("host0", "alone"))
    pd.testing.assert_frame_equal(
        *(each.filter(regex="risk|term") for each in (both, alone)), atol=1e-3
    )


def test_a_killed_host_stops_the_other_and_the_rerun_resumes(start_hosts, confdiff, tmp_path):
    flags = "run --model=linear --pairs=100 --epochs=400 --seeds=1 --json"
    leader, follower = start_hosts(flags)
    while leader.poll() is None and not any(tmp_path.glob("host0/checkpoints/*/*/checkpoint.json")):
        time.sleep(0.01)
    follower.kill()
    _, errors = leader.communicate(timeout=60)
    assert leader.returncode == 1
    assert "Another host stopped" in errors
    assert "Traceback" not in errors

    (resumed, errors), _ = (host.communicate(timeout=300) for host in start_hosts(flags))
    assert "resuming after epoch" in errors
    alone = json.loads(confdiff(flags).stdout)["accuracy"]["mean"]
    assert json.loads(resumed)["accuracy"]["mean"] == pytest.approx(alone, abs=0.004)
