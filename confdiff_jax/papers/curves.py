"""The pictures of learning curves."""

from pathlib import Path

import numpy as np

from confdiff_jax._support import plotting
from confdiff_jax.papers.result import Result

Curves = list[tuple[str, np.ndarray]]  # Each one's label, and its `(epochs, seeds)` values.


def draw_learning_curves(result: Result, path: Path) -> None:
    """Draws the risk, its terms and the test accuracy of one run."""
    history, config = result.history, result.config
    risks = {"training risk": "risk", "held-out loss": "held_out_loss"}
    terms = {name.removeprefix("term_"): name for name in history if name.startswith("term_")}
    metrics = {"Risk": risks, "Terms of the risk": terms, "Test accuracy": {"": "test_accuracy"}}
    panels = {
        title: [(label, history[name]) for label, name in names.items() if name in history]
        for title, names in metrics.items()
        if names
    }
    title = (
        f"{config['method']} on {config['dataset']}, prior {config['prior']:g}: "
        f"{result.accuracy} over {config['seeds']} seed{'s' * (config['seeds'] > 1)}"
    )
    _draw(panels, title, (4.0, 3.2), path)


def draw_comparison(results: list[Result], path: Path) -> None:
    """Draws each method's test accuracy and risk."""
    config = results[0].config
    panels = {
        "Test accuracy": [(r.config["method"], r.history["test_accuracy"]) for r in results],
        "Training risk, each on its own scale": [("", r.history["risk"]) for r in results],
    }
    title = f"{config['dataset']}, prior {config['prior']:g}, seeds: {config['seeds']}"
    _draw(panels, title, (5.0, 3.6), path)


def _draw(panels: dict[str, Curves], title: str, size: tuple[float, float], path: Path) -> None:
    """Draws each curve's mean over the seeds, in a band from their least to their greatest."""
    figure, axes = plotting.panels(1, len(panels), size)
    for axis, (heading, curves) in zip(axes[0], panels.items(), strict=True):
        for label, runs in curves:
            x = np.arange(1, len(runs) + 1)
            (line,) = axis.plot(x, runs.mean(1), label=label, marker="o" if len(x) < 8 else None)
            axis.fill_between(x, runs.min(1), runs.max(1), color=line.get_color(), alpha=0.2, lw=0)
        axis.set(title=heading, xlabel="epoch")
        axis.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1, nbins=6)
        if axis.get_legend_handles_labels()[1]:
            axis.legend(frameon=False)
    figure.suptitle(title, parse_math=False)  # It holds the name of a user's file.
    plotting.save(figure, path)
