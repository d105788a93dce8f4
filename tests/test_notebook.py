import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "colab_tpu.ipynb"


@pytest.fixture
def notebook():
    return nbformat.read(NOTEBOOK, as_version=4)


@pytest.fixture
def figures_on(notebook, tmp_path, monkeypatch):
    """Runs the notebook. Returns the accuracies of its own loop, its experiment and its fit."""

    def run(devices):
        monkeypatch.setenv("JAX_PLATFORMS", "cpu")
        monkeypatch.setenv("JAX_NUM_CPU_DEVICES", str(devices))
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        printed = "".join(output.get("text", "") for output in outputs)
        assert "ConfDiffWarning" not in printed
        assert any("image/png" in output.get("data", {}) for output in outputs)
        assert (tmp_path / "model" / "report.html").exists()
        starts = rf"{devices} × cpu: .* accuracy", "Test accuracy:", "Accuracy without labels:"
        return [float(re.search(rf"{start} ([\d.]+)", printed)[1]) for start in starts]

    return run


def test_the_notebook_learns_as_it_is(figures_on, optimised):
    assert min(figures_on(devices=1)) > 0.85


def test_the_notebook_learns_on_eight_devices_with_a_smaller_model(notebook, figures_on):
    (cell,) = (cell for cell in notebook.cells if "epochs=30" in cell.source)
    cell.source = cell.source.replace("epochs=30", 'epochs=30, model="linear", lr=0.03')
    own_loop, experiment, fit = figures_on(devices=8)
    assert min(own_loop, fit) > 0.85
    assert experiment > 0.7  # Chance is 0.5.
