"""The pictures of learning curves."""

from pathlib import Path

import numpy as np

from confdiff_jax._support import plotting
from confdiff_jax.papers.result import Result


def draw_learning_curves(result: Result, path: Path) -> None:
    """Draws each metric's mean over the seeds, in a band from their least to their greatest."""
    history, config = result.history, result.config
    terms = {
        name.removeprefix("term_"): history[name] for name in history if name.startswith("term_")
    }
    risks = {"training risk": history["risk"]}
    if "held_out_loss" in history:
        risks["held-out loss"] = history["held_out_loss"]
    panels = {
        "Risk": risks,
        "Terms of the risk": terms,
        "Test accuracy": {"": history["test_accuracy"]},
    }
    panels = {title: curves for title, curves in panels.items() if curves}

    figure, axes = plotting.panels(1, len(panels))
    for axis, (title, curves) in zip(axes[0], panels.items(), strict=True):
        for label, curve in curves.items():
            plotting.band(axis, np.arange(1, len(curve) + 1), curve, label)
        plotting.label_epochs(axis, title)
    figure.suptitle(
        f"{config['method']} on {config['dataset']}, prior {config['prior']:g}: "
        f"{result.accuracy} over {config['seeds']} seed{'s' * (config['seeds'] > 1)}"
    )
    plotting.save(figure, path)


def draw_comparison(results: list[Result], path: Path) -> None:
    """Draws each method's test accuracy and risk, in bands as above."""
    figure, ((accuracy, risk),) = plotting.panels(1, 2, (5.0, 3.6))
    for result in results:
        for axis, name in ((accuracy, "test_accuracy"), (risk, "risk")):
            curve = result.history[name]
            label = result.config["method"] if axis is accuracy else ""
            plotting.band(axis, np.arange(1, len(curve) + 1), curve, label)
    plotting.label_epochs(accuracy, "Test accuracy")
    plotting.label_epochs(risk, "Training risk, each on its own scale")
    config = results[0].config
    figure.suptitle(f"{config['dataset']}, prior {config['prior']:g}, seeds: {config['seeds']}")
    plotting.save(figure, path)
