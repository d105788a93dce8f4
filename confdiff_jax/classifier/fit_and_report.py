"""From what was read to a saved model and its report, for `confdiff fit` and `collect` alike."""

from pathlib import Path
from typing import Any

from confdiff_jax import files
from confdiff_jax.classifier import report, saved
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.fitting import procedure
from confdiff_jax.fitting.problem import LabelledRows, Problem, build_problem
from confdiff_jax.fitting.settings import Settings
from confdiff_jax.judgments import Judgments
from confdiff_jax.tables import Items, LabelledItems


def problem_of(
    settings: Settings, items: Items, judgments: Judgments, labelled: LabelledItems | None
) -> Problem:
    """Returns `build_problem` of the records that the readers give."""
    anchors = LabelledRows(labelled.labels, items=labelled.items.features) if labelled else None
    return build_problem(settings, items.features, judgments, anchors, items.identity)


def fit_into(
    folder: Path, problem: Problem, settings: Settings, items: Items, reading: dict[str, Any]
) -> tuple[FittedModel, procedure.Fit]:
    """Fits, and saves the model with its report. `reading` has the flags that read its files."""
    fit = procedure.fit(problem)
    model = FittedModel.of(fit, settings, reading)
    page = report.render(model, fit, ids=items.ids)
    saved.write(folder, model)
    files.write_text(folder / saved.REPORT, page)
    return model, fit
