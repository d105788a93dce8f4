"""Stand-ins for the internal classes that the pickles of 0.1.0 and 0.2.0 name.

`pickle` imports each class by its module and name, before any code of ours sees the state. So an
address below that no longer exists, whether the module or only the name has gone, yields an empty
class that just holds the stored fields. The tables record the past, and never change.

A class that does stay at its address is used instead. It may gain and lose fields if it is a plain
dataclass, but a `NamedTuple` must move or be renamed to change its fields.
"""

import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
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
_PREFIX = "confdiff_jax."
_MODULES = {_PREFIX + module for module in OBJECTS | TUPLES}
_PACKAGES = {module.rpartition(".")[0] for module in _MODULES}


def install() -> None:
    """Makes every address in the tables importable, without importing anything yet."""
    for name in _MODULES & sys.modules.keys():
        _add_stand_ins(sys.modules[name])
    sys.meta_path.insert(0, _Finder())


class _Tuple(tuple):
    def __new__(cls, *fields: Any) -> Self:
        return super().__new__(cls, fields)


def _add_stand_ins(module: ModuleType) -> None:
    """Gives the module a `__getattr__`, which Python calls only for a name that is missing."""
    address = module.__name__.removeprefix(_PREFIX)
    stand_ins = {
        name: type(name, (base,), {"__module__": module.__name__})
        for table, base in ((OBJECTS, object), (TUPLES, _Tuple))
        for name in table.get(address, ())
    }

    def find(name: str) -> type:
        if name not in stand_ins:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return stand_ins[name]

    vars(module).setdefault("__getattr__", find)


class _GoneModule(importlib.abc.Loader):
    def exec_module(self, module: ModuleType) -> None:
        _add_stand_ins(module)


class _RemainingModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_stand_ins(module)


class _Finder(importlib.abc.MetaPathFinder):
    """Finds the tables' modules as usual, and makes up any that is not found."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _MODULES and name not in _PACKAGES:
            return None
        others = (finder for finder in sys.meta_path if type(finder).__module__ != __name__)
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec is None:
            return ModuleSpec(name, _GoneModule(), is_package=True)
        if name in _MODULES and type(spec.loader) is SourceFileLoader:
            spec.loader = _RemainingModule(name, spec.loader.path)
        return spec
