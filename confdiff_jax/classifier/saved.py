"""The saved model: a folder with `model.json` and the plain arrays that it names. No pickle.

No file system replaces two files in one step, so replacing the report is what switches models.
The new weights are written first, under a new name. Then the new record is written as
`model-CHECKSUM.pending`, with the checksum of the new report. Such a record takes the place of
`model.json` as soon as that report is in the folder, so a kill at any moment leaves a model and a
report that belong together. Last, the record is renamed to `model.json`.
"""

import contextlib
import dataclasses
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax._support import archives, files, replacing
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.encoders.encoder import encoder_from_json, with_model_at
from confdiff_jax.analysis.encoders.equality import Sketch
from confdiff_jax.analysis.fitting.calibration import Calibration
from confdiff_jax.analysis.fitting.learners import catalogue
from confdiff_jax.analysis.fitting.learners.catalogue import OWN_MODULE
from confdiff_jax.analysis.fitting.learners.gaussian_process import ProcessScorer
from confdiff_jax.analysis.fitting.learners.learner import Arrays, prefixed, unprefixed
from confdiff_jax.analysis.fitting.model_figures import Summary
from confdiff_jax.analysis.fitting.score_scale import ScoreScale
from confdiff_jax.analysis.latent import judges
from confdiff_jax.classifier import arguments
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.migrations.records import upgraded
from confdiff_jax.migrations.tables import with_origin

RECORD, REPORT, CHECKPOINTS = "model.json", "report.html", "fit-checkpoints"
_FORMAT, VERSION = "confdiff-model", 4
_ERRORS = "score errors"
_WEIGHTS = "weights"
_WEIGHTS_OR_PENDING = re.compile(
    rf"{archives.name_pattern(_WEIGHTS)}|model-[0-9a-f]{{16}}\.pending"
)
_SIGNS_OF_DAMAGE = (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError)
PICKLE_KEY = "_saved_model"  # Where the estimator's state holds the result of `packed`.


def check_destination(folder: Path) -> None:
    """Refuses anything but a new or empty folder, an earlier model, or an unfinished fit."""
    from confdiff_jax.analysis.reporting import pages  # Predicting needs no templates.

    files.check_writable(folder)
    if not folder.exists():
        return
    if (path := _current_record(folder)).exists():
        try:
            files.read_document(path, _FORMAT, VERSION)
        except InputError as error:
            raise InputError(f"{error} It is left as it is: save somewhere else.") from error
        replacing.check_text(folder / REPORT, pages.TITLE)
    elif (folder / CHECKPOINTS).is_dir() and not (folder / REPORT).exists():
        return  # A fit claimed it, and files that were added since are in nobody's way.
    elif not all(_is_left_over(path) for path in folder.iterdir()):
        raise InputError(f"{folder} holds other files, and no model. Choose a new or empty folder.")


def record_of(model: FittedModel) -> dict[str, Any]:
    """Returns all of the model but its arrays, as JSON values."""
    return {
        "parameters": model.parameters,
        "summary": model.summary.to_json(),
        "scorer": model.scorer.kind,
        "calibration": model.calibration._asdict(),
        "scale": {name: v for name, v in vars(model.scale).items() if name != "errors"},
        "judges": json.loads(model.judges.reset_index().to_json(orient="records")),
        "sketch": vars(model.sketch),
        "encoder": model.encoder.to_json(),
    }


def arrays_of(model: FittedModel) -> Arrays:
    """Returns the scorer's arrays, and the draws of its error."""
    errors = model.scale.errors
    return model.scorer.to_arrays() | prefixed(_ERRORS, errors.to_arrays() if errors else {})


def model_of(record: dict[str, Any], arrays: Arrays, module: Any = None) -> FittedModel:
    """Undoes `record_of` and `arrays_of`. `module` is the user's own, if the fit used one."""
    summary, encoder = Summary.from_json(record["summary"]), encoder_from_json(record["encoder"])
    network = module if summary.learner == catalogue.OWN_MODULE else summary.learner
    # An earlier release's judges keep the columns that they had.
    table = pd.DataFrame(record["judges"] or {name: [] for name in ("judge", *judges.COLUMNS)})
    errors = unprefixed(_ERRORS, arrays)
    arrays = {name: array for name, array in arrays.items() if not name.startswith(f"{_ERRORS}/")}
    return FittedModel(
        encoder=encoder,
        scorer=catalogue.open_scorer(record["scorer"], arrays, encoder.blank(), network),
        calibration=Calibration(**{k: float(v) for k, v in record["calibration"].items()}),
        scale=ScoreScale(
            **record["scale"], errors=ProcessScorer.from_arrays(errors) if errors else None
        ),
        judges=table.set_index("judge").astype({"agreement": float, "scale": float}),
        summary=summary,
        sketch=Sketch(**record["sketch"]),
        parameters=dict(record["parameters"]),
    )


def write(folder: Path, model: FittedModel, report: str | None = None) -> None:
    """Replaces the model and its report together. With no `report`, the old one is removed."""
    check_destination(folder)
    name, weights = archives.packed(_WEIGHTS, arrays_of(model))
    record, page = record_of(model) | {"weights": name}, (report or "").encode()
    pending = folder / _pending_name(page)
    _tidy(folder)
    try:
        files.write_bytes(folder / name, weights)
        if page:
            with files.atomic_path(folder / REPORT) as partial:
                partial.write_bytes(page)
                files.write_document(pending, _FORMAT, VERSION, record, sealed=True)
        else:
            files.write_document(pending, _FORMAT, VERSION, record, sealed=True)
            (folder / REPORT).unlink(missing_ok=True)
    finally:
        with contextlib.suppress(OSError):  # The model opens without this.
            _tidy(folder)


def read(folder: Path, module: Any = None, encoder: str | Path | None = None) -> FittedModel:
    """Opens a model of any version of the format.

    `module` is the user's own, if the fit used one, and `encoder` a pretrained one's new place.
    """
    if not (path := _current_record(folder)).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {RECORD}.")
    try:
        record = upgraded(files.read_document(path, _FORMAT, VERSION, sealed=True))
        if record["summary"]["learner"] == catalogue.OWN_MODULE and module is None:
            raise InputError(f"The model in {folder} is the user's own module. Pass it as model.")
        model = model_of(record, _read_arrays(folder, record["weights"]), module)
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"The model in {folder} is damaged ({error!r:.200}).") from error
    if encoder is None:
        return model
    return dataclasses.replace(model, encoder=with_model_at(model.encoder, str(encoder)))


def packed(model: FittedModel) -> dict[str, Any]:
    """Returns the model for a pickle, with the user's own module and none of the items.

    It holds none of our classes, so it outlives any change to them, and is upgraded like a folder.
    """
    scorer: Any = model.scorer
    return {
        "record": json.dumps({"version": VERSION, **record_of(model)}),
        "arrays": {name: np.asarray(array) for name, array in arrays_of(model).items()},
        "module": scorer.module if model.summary.learner == OWN_MODULE else None,
    }


def unpacked(packed: dict[str, Any]) -> tuple[FittedModel, ItemRows | None]:
    """Undoes `packed`, of this version or of an earlier one, which also held the fit's items."""
    record, items = json.loads(packed["record"]), packed.get("items")
    files.check_version("The pickled model", record["version"], VERSION)
    if items is not None:
        items = (
            with_origin(items, **packed["table"]) if packed["table"] else arguments.as_table(items)
        )
    return model_of(upgraded(record), packed["arrays"], packed["module"]), items


def _read_arrays(folder: Path, name: str) -> Arrays:
    try:
        return archives.read(folder, _WEIGHTS, name)
    except InputError as error:
        raise InputError(f"The model in {folder} is damaged: {error}") from error


def _pending_name(report: bytes) -> str:
    return f"model-{hashlib.sha256(report).hexdigest()[:16]}.pending"


def _current_record(folder: Path) -> Path:
    """Returns the pending record that belongs with the folder's report, or else `model.json`."""
    if any(folder.glob("model-*.pending")):
        report = (folder / REPORT).read_bytes() if (folder / REPORT).is_file() else b""
        if (pending := folder / _pending_name(report)).is_file():
            return pending
    return folder / RECORD


def _tidy(folder: Path) -> None:
    """Gives the current record its usual name, and removes what belongs to any other model."""
    if not folder.is_dir():
        return
    record, weights = _current_record(folder), None
    if record.exists():
        weights = files.read_document(record, _FORMAT, VERSION).get("weights")
        if record.name != RECORD:
            record.replace(folder / RECORD)
    for path in folder.iterdir():
        if _WEIGHTS_OR_PENDING.fullmatch(path.name) and path.name != weights:
            path.unlink()
    files.remove_abandoned(folder)


def _is_left_over(path: Path) -> bool:
    """Returns whether a save that was cut short may have left this behind."""
    is_partial = path.name.startswith(".") and path.name.endswith(files.PARTIAL_SUFFIX)
    return is_partial or bool(_WEIGHTS_OR_PENDING.fullmatch(path.name))
