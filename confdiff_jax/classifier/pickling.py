"""A fitted model inside a pickle: the record and arrays of its saved form, and none of our classes.

So a pickle outlives any change to those classes, and is upgraded just as a saved model is.
"""

import json
from typing import Any

import numpy as np

from confdiff_jax._support import files
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.learners.catalogue import OWN_MODULE
from confdiff_jax.analysis.tables import Table
from confdiff_jax.classifier import arguments, saved
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.migrations.records import upgraded

KEY = "_saved_model"
"""Where the estimator's state holds the result of `packed`."""


def packed(model: FittedModel) -> dict[str, Any]:
    """Returns the model, with the user's own module. It has none of the items."""
    scorer: Any = model.scorer
    return {
        "record": json.dumps({"version": saved.VERSION, **saved.record_of(model)}),
        "arrays": {name: np.asarray(array) for name, array in saved.arrays_of(model).items()},
        "module": scorer.module if model.summary.learner == OWN_MODULE else None,
    }


def unpacked(packed: dict[str, Any]) -> tuple[FittedModel, ItemRows | None]:
    """Undoes `packed`, of this version or of an earlier one, which also held the fit's items."""
    record, items = json.loads(packed["record"]), packed.get("items")
    if record["version"] > saved.VERSION:
        raise files.NewerFormatError(
            f"The pickled model has format version {record['version']}, and this confdiff-jax "
            f"reads up to {saved.VERSION}. Upgrade confdiff-jax."
        )
    if items is not None:
        items = Table(items, **packed["table"]) if packed["table"] else arguments.as_table(items)
    return saved.model_of(upgraded(record), packed["arrays"], packed["module"]), items
