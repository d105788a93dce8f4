"""Two real processes on loopback."""

import json
import socket
import subprocess

import pytest

FLAGS = [
    "run",
    "--model=mlp",
    "--pairs=150",
    "--epochs=2",
    "--labeller-epochs=1",
    "--seeds=1",
    "--json",
]


def test_two_hosts_equal_one_and_only_the_first_writes(command, confdiff, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        joining = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--processes=2"]
    hosts = [
        subprocess.Popen(
            [*command, *FLAGS, *joining, f"--process-id={index}", f"--out={tmp_path / str(index)}"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for index in range(2)
    ]
    try:
        (first, errors), (second, _) = (host.communicate(timeout=300) for host in hosts)
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0], errors
    assert not second
    assert not (tmp_path / "1").exists()
    alone = json.loads(confdiff(" ".join(FLAGS)).stdout)
    assert json.loads(first)["accuracy"]["mean"] == pytest.approx(
        alone["accuracy"]["mean"], abs=0.01
    )
