"""Stand-ins for the internal classes that the pickles of 0.1.0 and 0.2.0 name.

`pickle` imports each class by its module and name, before any code of ours sees the state. So an
address below that no longer exists, whether the module or only the name has gone, yields an empty
class that just holds the stored fields. The tables record the past, and never change.

A class that does stay at its address is used instead. It may gain and lose fields if it is a plain
dataclass, but a `NamedTuple` must move or be renamed to change its fields. Its module is imported
with the estimator, so no module at one of these addresses may load JAX.
"""

import importlib
import sys
from types import ModuleType
from typing import Any, Self

_KINDS = ("Skipped", "Number", "Boolean", "Category", "Date", "Text", "Embedding")
OBJECTS = {
    # 0.1.0
    "classifier.features.encoder": ("Encoder",),
    "classifier.features.kinds": _KINDS,
    "classifier.features.scaling": ("Scaler",),
    "classifier.preparation": ("Preparation",),
    # 0.2.0
    "assessment.quality": ("Quality",),
    "classifier.fitted_model": ("FittedModel",),
    "classifier.summary": ("Summary",),
    "encoders.equality": ("Sketch",),
    "encoders.images": ("ImageEncoder",),
    "encoders.kinds": _KINDS,
    "encoders.ngrams": ("Ngrams", "Vocabulary"),
    "encoders.pixels": ("Picture",),
    "encoders.pretrained.encoding": ("Pretrained",),
    "encoders.scaling": ("Scaler",),
    "encoders.table": ("TableEncoder",),
    "learners.gaussian_process": ("ProcessScorer",),
    "learners.kernels": ("Term",),
    "learners.network_scorer": ("NetworkScorer",),
    "learners.trees": ("BlendScorer", "Forest"),
    "tables.table": ("Table",),
}
TUPLES = {
    # 0.1.0
    "classifier.report": ("Details",),
    # 0.2.0
    "fitting.calibration": ("Calibration",),
    "metrics": ("Estimate",),
    "tables.columns": ("InFile", "Selected", "Stacked"),
}


class _Tuple(tuple):
    def __new__(cls, *fields: Any) -> Self:
        return super().__new__(cls, fields)


def install() -> None:
    """Puts a stand-in at each address in the tables that holds no class."""
    for table, base in ((OBJECTS, object), (TUPLES, _Tuple)):
        for address, names in table.items():
            module = _imported_or_made_up(f"confdiff_jax.{address}")
            for name in set(names) - vars(module).keys():
                setattr(module, name, type(name, (base,), {"__module__": module.__name__}))


def _imported_or_made_up(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not name.startswith(str(error.name)):  # It exists, and lacks a library.
            raise
        return sys.modules.setdefault(name, ModuleType(name))
