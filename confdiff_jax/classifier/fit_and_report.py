"""Fitting a model and saving it with its report, for `confdiff fit` and `collect` alike."""

import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from confdiff_jax._support import files
from confdiff_jax.analysis.encoders.pretrained import AUTO
from confdiff_jax.analysis.fitting import procedure
from confdiff_jax.analysis.fitting.problem import LabelledRows, Problem
from confdiff_jax.analysis.fitting.settings import Settings
from confdiff_jax.analysis.reporting import classifier_page
from confdiff_jax.analysis.reporting.pages import Source
from confdiff_jax.analysis.tables import Items
from confdiff_jax.classifier import saved
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.classifier.judged import Judged

_STAGE = re.compile(r"[0-9a-f]{20}(\.npz)?")  # A fit's own checkpoints, among any other files.


def problem_of(judged: Judged, **settings: Any) -> Problem:
    """Builds the problem to fit. `settings` are any more fields of `Settings`."""
    items, labelled, anchors = judged.items, judged.labelled, None
    if labelled:
        anchors = LabelledRows(labelled.labels, None, labelled.items.features, labelled.judges)
    whole = Settings(kinds=judged.kinds, encoder=judged.encoder or AUTO, **settings)
    return Problem(whole, items.features, judged.judgments, anchors, items.identity)


def fit_into(
    folder: Path, problem: Problem, items: Items, reading: dict[str, Any], source: Source
) -> tuple[FittedModel, procedure.Fit]:
    """Fits, and saves the model with its report. `reading` has the flags that read its files.

    That report travels with the model, so it names items and does not show them.
    A network keeps checkpoints in the folder meanwhile, so the same call resumes after a kill.
    """
    with _claimed(folder) as checkpoints:
        if problem.learner.is_network:
            problem.learner.checkpoints = checkpoints  # type: ignore[attr-defined]
        fit = procedure.Fit(problem)
        fit.refuse_opposed_labels()
        model = FittedModel.of(fit, reading)
        page = classifier_page.render(model.figures(fit), source, ids=items.ids, shows_items=False)
        saved.write(folder, model, page)
    return model, fit


@contextlib.contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    """Keeps other fits out, and yields a folder for checkpoints, which is removed on success."""
    saved.check_destination(folder)
    checkpoints, is_new = folder / saved.CHECKPOINTS, not folder.exists()
    checkpoints.mkdir(parents=True, exist_ok=True)
    if_taken = f"Another fit is writing to {folder}. Wait for it, or choose another --out."
    try:
        with files.locked(checkpoints / ".lock", if_taken=if_taken):
            yield checkpoints
            with contextlib.suppress(OSError):  # The model is saved, so the fit has not failed.
                files.remove_abandoned(checkpoints)
                for path in checkpoints.iterdir():
                    if _STAGE.fullmatch(path.name):
                        shutil.rmtree(path) if path.is_dir() else path.unlink()
    finally:
        with contextlib.suppress(OSError):  # Each is removed only if it is empty.
            checkpoints.rmdir()
            if is_new:
                folder.rmdir()
