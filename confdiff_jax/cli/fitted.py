"""What `fit`, `predict` and `evaluate` share: the model's flag, and its figures in words."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax.cli import runtime

if TYPE_CHECKING:
    from confdiff_jax.classifier.estimator import ConfDiffClassifier

module_option = click.option(
    "--model", "module", metavar="my_module:name", help="Your own module, if the fit used one."
)
_SHARES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "agreement": "ranking",
}


def own_module(model: str | None) -> Any:
    """Imports `my_module:name`, and leaves any other name as it is."""
    from flax import linen as nn

    from confdiff_jax.training.plugins import load_object

    return load_object(model, nn.Module) if model and ":" in model else model


def load_classifier(folder: Path, module: str | None) -> "ConfDiffClassifier":
    """Starts JAX, and loads a saved model."""
    runtime.start_jax()
    from confdiff_jax.classifier.estimator import ConfDiffClassifier

    return ConfDiffClassifier.load(folder, own_module(module))


def figure_lines(figures: dict[str, Any]) -> list[str]:
    """Returns a line for each figure that is there, or says that none can be given."""
    if not figures.get("learned", True):
        return [f"{'accuracy':10} not given: nothing was learned that held-out pairs confirm"]
    lines = [f"{'accuracy':10} not given: see the warning"] if figures.get("withheld") else []
    for name, title in _SHARES.items():
        if share := figures.get(name):
            lines.append(
                f"{title:10} {share['value']:.3f}  ({share['low']:.3f} to {share['high']:.3f})"
            )
    low, high = figures.get("prior_interval", (0, 1))
    if high - low < 1:
        lines.append(f"{'prior':10} {figures['prior']:.3f}  ({low:.3f} to {high:.3f})")
    return lines
