import platform
import subprocess
import sys
from pathlib import Path

import pytest

PAGE_FAULTS_OF_A_SECOND_ALLOCATION = """
import resource, sys
from concurrent.futures import ThreadPoolExecutor
from confdiff_jax.cli import runtime

if sys.argv[1] == "kept":
    runtime.keep_freed_memory()

def page_faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    b"x" * int(sys.argv[2])
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with ThreadPoolExecutor(1) as pool:  # XLA allocates in its own threads.
    print([pool.submit(page_faults).result() for _ in range(2)][1])
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="The setting is glibc's.")
def test_freed_memory_is_used_again_without_page_faults():
    def page_faults(memory):
        command = [sys.executable, "-c", PAGE_FAULTS_OF_A_SECOND_ALLOCATION, memory, str(2**28)]
        return int(subprocess.check_output(command))

    assert page_faults("kept") < page_faults("returned") / 10


def test_a_network_predicts_without_writing_to_the_cache(command, tmp_path, monkeypatch):
    stored = Path(__file__).parents[1] / "formats" / "version-1"
    monkeypatch.setenv("CONFDIFF_CACHE_DIR", str(tmp_path / "cache"))
    predict = [*command, "predict", stored / "model", stored / "predictions.csv"]
    subprocess.run(predict, check=True, capture_output=True)
    assert not (tmp_path / "cache").exists()
