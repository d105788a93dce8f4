"""The picture of a run's learning curves."""

from pathlib import Path

import numpy as np

from confdiff_jax import plotting
from confdiff_jax.study.result import Result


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
