import re
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from sklearn.datasets import load_breast_cancer

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "colab_tpu.ipynb"


@pytest.fixture
def notebook():
    return nbformat.read(NOTEBOOK, as_version=4)


def test_it_learns_from_top_to_bottom_on_eight_devices(notebook, tmp_path, monkeypatch):
    """The experiments get a smaller model here. `make stacks` runs the notebook as it is."""
    for cell in notebook.cells:
        cell.source = cell.source.replace("Config(", 'Config(model="linear", lr=0.03, ')
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "8")
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "Warning" not in printed
    assert any("image/png" in output.get("data", {}) for output in outputs)
    least = {"8 × cpu: .* accuracy": 0.85, "Test accuracy:": 0.7, "Accuracy on your data:": 0.85}
    for start, accuracy in least.items():
        assert float(re.search(rf"{start} ([\d.]+)", printed)[1]) > accuracy
    predicted = pd.read_csv(tmp_path / "predictions.csv").label
    assert (predicted != load_breast_cancer().target).mean() > 0.9
    assert (tmp_path / "model" / "report.html").exists()


@pytest.fixture
def install(notebook, tmp_path, monkeypatch):
    """Runs the first cell on a pretend image, and returns what it asked of pip."""

    def run(jax, url="", upgrades=()):
        versions = {"jax": jax, "jaxlib": jax, "flax": "0.11.2", "blinker": "1.7.0", "numpy": "2"}
        asked = []

        def pip(command, **options):
            asked.extend(command[command.index("--quiet") + 1 :])
            versions.update(dict.fromkeys(["confdiff-jax", *upgrades], "9"))
            return SimpleNamespace(returncode=0)

        def distributions():
            return [SimpleNamespace(name=name, version=v) for name, v in versions.items()]

        monkeypatch.setattr("subprocess.run", pip)
        monkeypatch.setattr("importlib.metadata.distributions", distributions)
        monkeypatch.setattr(
            "importlib.metadata.packages_distributions", lambda: {"numpy": ["numpy"]}
        )
        exec(notebook.cells[1].source.replace('URL = ""', f"URL = {url!r}"), {})
        return asked

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return run


@pytest.mark.parametrize("name", ["confdiff_jax-1-py3-none-any{}.whl", "confdiff-jax-main{}.zip"])
def test_the_first_cell_installs_an_upload_and_keeps_jax(install, name):
    with pytest.raises(RuntimeError, match="URL"):
        install("0.7.2")
    Path(name.format(" (1)")).write_text("package")
    file, *others = install("0.7.2")
    assert (Path(file).name, Path(file).read_text()) == (name.format(""), "package")
    assert others == ["jax==0.7.2", "jaxlib==0.7.2", "blinker==1.7.0"]


@pytest.mark.parametrize(("url", "prefix"), [("file:///a/b.zip", ""), ("file:///a/b", "git+")])
def test_it_takes_a_url_upgrades_flax_for_a_new_jax_and_asks_for_a_restart(install, url, prefix):
    assert install("0.11.1", url, ["flax"])[:3] == [prefix + url, "flax>=0.12.12", "jax==0.11.1"]
    with pytest.raises(RuntimeError, match=r"numpy.*Restart"):
        install("0.11.1", url, ["numpy"])
