"""The fit's summary as plain values, and the self-contained HTML page made from it."""

import base64
import io
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from confdiff_jax import files, plotting
from confdiff_jax._held_out import sigmoid
from confdiff_jax.classifier.fitting import Fit, Problem

_DOUBTFUL_PAIRS = 10
_MOST_POINTS = 3_000


class Details(NamedTuple):
    """What the pictures need. It holds the user's judgments, so it is not saved with a model.

    Attributes:
        positions: of the held-out pairs, among those given to `fit`.
        judged, predicted: their differences, as the user's sides and scale had them.
    """

    history: dict[str, np.ndarray]
    positions: np.ndarray
    judged: np.ndarray
    predicted: np.ndarray


def summary_of(
    problem: Problem, fit: Fit, method: str, prior: float | None, notes: dict[str, str]
) -> dict[str, Any]:
    """Returns everything that a report says in words or figures."""
    encoder = problem.preparation.encoder
    return {
        **fit.verdict.to_json(),
        "warnings": {**fit.verdict.warnings, **notes},
        "method": method,
        "prior_given": prior is not None,
        "pairs": problem.pairs.size,
        "items": len(np.unique(problem.identity[problem.pairs.rows])),
        "held_out_pairs": len(fit.pilot.positions),
        "anchors": 0 if problem.anchors is None else problem.anchors.size,
        "context": list(problem.context),
        "shrinkage": float(fit.shrinkage),
        "epochs": len(fit.pilot.history["risk"]),
        "kept_epoch": fit.pilot.kept_epoch,
        "seconds_per_epoch": fit.seconds_per_epoch,
        "features": encoder.columns if encoder else [],
        "columns": problem.preparation.describe(),
    }


def details_of(fit: Fit, given: np.ndarray, c: np.ndarray) -> Details:
    """`given` has the position in `c` of each pair that was fitted."""
    positions = given[fit.pilot.positions]
    if fit.pilot.evidence is None:
        return Details(fit.pilot.history, positions, np.empty(0), np.empty(0))
    s = sigmoid(fit.pilot.evidence.scores)
    predicted = (s[:, 1] - s[:, 0]) * fit.shrinkage
    return Details(fit.pilot.history, positions, c[positions].astype(float), predicted)


def write(
    path: Path, summary: dict[str, Any], details: Details | None, pair_names: Sequence[str] | None
) -> None:
    """Writes the page. A loaded model has no details, so its page has no pictures."""
    pictures, doubtful = {}, []
    if details:
        pictures["curves"] = _curves(details.history, summary["kept_epoch"])
    if details and len(details.positions):
        pictures["differences"] = _differences(details)
        for index in np.argsort(-np.abs(details.judged - details.predicted))[:_DOUBTFUL_PAIRS]:
            position = details.positions[index]
            name = f"pair {position}" if pair_names is None else pair_names[position]
            doubtful.append((name, details.judged[index], details.predicted[index]))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = lambda share: f"{100 * share:.1f}%"
    template = (
        resources.files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    )
    page = environment.from_string(template).render(**summary, pictures=pictures, doubtful=doubtful)
    files.write_text(path, page)


def _curves(history: dict[str, np.ndarray], kept_epoch: int) -> str:
    figure, axes = plotting.panels(1, 1, size=(5.0, 3.8))
    axis, epochs = axes[0, 0], np.arange(1, len(history["risk"]) + 1)
    plotting.band(axis, epochs, history["risk"], "training risk")
    plotting.band(axis, epochs, history["held_out_loss"], "error on held-out pairs")
    axis.axvline(kept_epoch, color="grey", linestyle="--", label="where training stops")
    plotting.label_epochs(axis, "")
    return _as_data_address(figure)


def _differences(details: Details) -> str:
    figure, axes = plotting.panels(1, 1, size=(5.0, 3.8))
    axis, shown = axes[0, 0], slice(None, None, 1 + len(details.judged) // _MOST_POINTS)
    axis.plot([-1, 1], [-1, 1], color="grey", linewidth=1)
    axis.scatter(details.predicted[shown], details.judged[shown], s=12, alpha=0.35, linewidths=0)
    axis.set(xlabel="predicted difference", ylabel="judged difference")
    return _as_data_address(figure)


def _as_data_address(figure: Any) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=150, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
