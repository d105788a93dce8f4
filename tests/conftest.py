import gc
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings
from scipy.special import expit

from tests import forked_python

# Workers and the processes that tests start inherit these variables.
os.environ["OMP_NUM_THREADS"] = "1"  # The workers already fill the cores.
os.environ["CONFDIFF_NO_ENCODER"] = "1"  # The tests of the default encoder undo this.

# Compiling takes most of the time, so it is made cheap at the expense of the programs' speed.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
jax.config.update("jax_disable_most_optimizations", True)
if jax.__version_info__[:2] == (0, 10):  # XLA aborts on a flag that its version does not know.
    os.environ.setdefault(
        "XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    )

jax.config.update("jax_num_cpu_devices", 4)
gc.set_threshold(100_000)  # By default, collecting among the libraries' objects takes a tenth.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

_DATA_DIR = os.environ.get("CONFDIFF_DATA_DIR")


def pytest_itemcollected(item):
    if "optimised" in item.fixturenames:
        item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With CONFDIFF_NO_SKIPS, a test or a whole file that is skipped fails."""
    report = yield
    if report.skipped and os.environ.get("CONFDIFF_NO_SKIPS") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"It may not be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return (yield from pytest_runtest_makereport())


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    os.environ["CONFDIFF_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("CONFDIFF_DATA_DIR", None)  # Not on import: xdist's workers must inherit it.


@pytest.fixture(scope="session", autouse=True)
def _shared_compilations(tmp_path_factory):
    """Lets the workers of one run share their programs. Commands have a cache of their own."""
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    jax.config.update("jax_compilation_cache_dir", str(folder / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@pytest.fixture
def optimised(monkeypatch):
    """Optimises the programs, in the tests that train for longer than they compile."""
    monkeypatch.delenv("JAX_DISABLE_MOST_OPTIMIZATIONS")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(scope="session")
def data_dir():
    """The real data sets, which only the tests that ask for them can see."""
    if not _DATA_DIR:
        pytest.skip("set CONFDIFF_DATA_DIR to test on the real data sets")
    return Path(_DATA_DIR)


@pytest.fixture(scope="session")
def real_weights():
    if not os.environ.get("CONFDIFF_TEST_ENCODERS"):
        pytest.skip("set CONFDIFF_TEST_ENCODERS to download models")


@pytest.fixture(scope="session")
def command():
    """The arguments that start `confdiff` in a process of its own."""
    return [sys.executable, "-m", "confdiff_jax"]


@pytest.fixture(scope="session")
def warm_python(tmp_path_factory, _private_folders):
    """Like `python -c`, with the package already imported. JAX has read its variables by then."""
    if sys.platform != "linux":  # Elsewhere, forking after these imports is not safe.
        yield [sys.executable, "-c"]
        return
    with forked_python.serving(tmp_path_factory.mktemp("fork") / "socket") as arguments:
        yield arguments


@pytest.fixture
def confdiff(tmp_path, monkeypatch):
    """Runs a command line in this process, in a scratch folder, and checks its exit code."""
    from click.testing import CliRunner

    from confdiff_jax.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")  # Keeps this process's settings.

    def invoke(line, code=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("install chromium to test the pages in a browser")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture(scope="session")
def blocks():
    """Returns the fenced blocks of one language in a page of the docs."""

    def find(page, language):
        text = (Path(__file__).parents[1] / page).read_text(encoding="utf-8")
        found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        assert found
        return found

    return find


@pytest.fixture
def compilations():
    """Collects the name of each program that XLA is asked to compile."""
    names, listening = [], True

    def listen(event, seconds, fun_name="", **_):
        if listening and event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    listening = False


@pytest.fixture(scope="session")
def world():
    """Draws items on wild scales, their exact posteriors, and judged pairs of them."""

    def draw(items=400, pairs=400, *, slope=4.0, bias=-1.0, seed=0):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=(items, 3))
        posterior = expit(slope * z[:, 0] + bias)
        first = rng.integers(items, size=pairs)
        rows = np.stack([first, (first + rng.integers(1, items, size=pairs)) % items], axis=1)
        return z * [1e6, 1e-4, 1] + [0, 5, 1e3], posterior, rows, np.diff(posterior[rows])[:, 0]

    return draw
