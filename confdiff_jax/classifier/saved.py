"""The saved model: a folder with `model.json` and the plain arrays that it names. No pickle."""

import contextlib
import hashlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax import files
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.classifier.summary import Summary
from confdiff_jax.classifier.version_1 import upgraded
from confdiff_jax.encoders import encoder_from_json
from confdiff_jax.encoders.equality import Sketch
from confdiff_jax.errors import InputError
from confdiff_jax.fitting import judges
from confdiff_jax.fitting.calibration import Calibration
from confdiff_jax.learners import catalogue
from confdiff_jax.learners.learner import Arrays

RECORD, REPORT = "model.json", "report.html"
_FORMAT, _VERSION = "confdiff-model", 2
_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}\.npz")
_SIGNS_OF_DAMAGE = (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError)


def check_destination(folder: Path) -> None:
    """Refuses anything but a new folder, an empty one, or an earlier model of ours."""
    files.check_writable(folder)
    if not folder.exists():
        return
    if (folder / RECORD).exists():
        try:
            files.read_document(folder / RECORD, _FORMAT, _VERSION)
        except InputError as error:
            raise InputError(f"{error} It is left as it is: save somewhere else.") from error
    elif not all(_is_left_over(path) for path in folder.iterdir()):
        raise InputError(f"{folder} holds other files, and no model. Choose a new or empty folder.")


def write(folder: Path, model: FittedModel) -> None:
    """Saves atomically: the weights get a new name, and replacing the record switches to them."""
    check_destination(folder)
    buffer, arrays = io.BytesIO(), model.scorer.to_arrays()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    name = _name_of(buffer.getvalue())
    with files.atomic_path(folder / name) as partial:
        partial.write_bytes(buffer.getvalue())
    record = {
        "parameters": model.parameters,
        "summary": model.summary.to_json(),
        "scorer": model.scorer.kind,
        "weights": name,
        "calibration": model.calibration._asdict(),
        "judges": json.loads(model.judges.reset_index().to_json(orient="records")),
        "sketch": vars(model.sketch),
        "encoder": model.encoder.to_json(),
    }
    text = files.document_text(_FORMAT, _VERSION, record, sealed=True)
    with files.atomic_path(folder / RECORD) as partial:
        partial.write_text(text, encoding="utf-8")
        (folder / REPORT).unlink(missing_ok=True)  # It describes the model that is being replaced.
    for path in folder.iterdir():
        if _is_left_over(path) and path.name != name:
            path.unlink()


def read_record(folder: Path) -> dict[str, Any]:
    """Returns the content of `model.json`, in today's format whichever it was saved in."""
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {RECORD}.")
    record = files.read_document(folder / RECORD, _FORMAT, _VERSION, sealed=True)
    with _reporting_damage(folder):
        return upgraded(record) if record["version"] == 1 else record


def read(folder: Path, record: dict[str, Any], module: Any = None) -> FittedModel:
    """Opens the model with this record. `module` is the user's own, if the fit used one."""
    with _reporting_damage(folder):
        summary, encoder = (
            Summary.from_json(record["summary"]),
            encoder_from_json(record["encoder"]),
        )
        is_own_module = summary.learner == catalogue.OWN_MODULE
        if is_own_module and module is None:
            raise InputError(f"The model in {folder} is the user's own module. Pass it as model.")
        scorer = catalogue.open_scorer(
            record["scorer"],
            _read_arrays(folder, record["weights"]),
            encoder.blank(),
            module if is_own_module else summary.learner,
        )
        table = pd.DataFrame(record["judges"], columns=["judge", *judges.COLUMNS])
        return FittedModel(
            encoder=encoder,
            scorer=scorer,
            calibration=Calibration(**{k: float(v) for k, v in record["calibration"].items()}),
            judges=table.set_index("judge").astype({"agreement": float}),
            summary=summary,
            sketch=Sketch(**record["sketch"]),
            parameters=dict(record["parameters"]),
        )


@contextlib.contextmanager
def _reporting_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"The model in {folder} is damaged ({error!r:.200}).") from error


def _read_arrays(folder: Path, name: str) -> Arrays:
    path = folder / name
    if not _WEIGHTS.fullmatch(name) or not path.is_file():
        raise InputError(f"The model in {folder} is damaged: its weights, {name!r}, are missing.")
    content = path.read_bytes()
    if _name_of(content) != name:
        raise InputError(f"The model in {folder} is damaged: {name} does not match its checksum.")
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)


def _name_of(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.npz"


def _is_left_over(path: Path) -> bool:
    is_partial = path.name.startswith(".") and path.name.endswith(files.PARTIAL_SUFFIX)
    return is_partial or bool(_WEIGHTS.fullmatch(path.name))
