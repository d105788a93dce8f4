import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

jax.config.update("jax_num_cpu_devices", 4)
# Compiling takes most of the time here. Tests that start a process use the optimised build.
jax.config.update("jax_disable_most_optimizations", True)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

_DATA_DIR = os.environ.pop("CONFDIFF_DATA_DIR", None)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["CONFDIFF_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data_dir():
    """The real data sets, which only the tests that ask for them can see."""
    if not _DATA_DIR:
        pytest.skip("set CONFDIFF_DATA_DIR to test on the real data sets")
    return Path(_DATA_DIR)
