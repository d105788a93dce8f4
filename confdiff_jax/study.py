"""The earlier name of `papers`. Programs, and pickles of a `Config` or a `Result`, still use it."""

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

__path__: list[str] = []  # This makes it a package, whose modules the finder supplies.


class _Renamed(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_ours = name.startswith(f"{__name__}.") and importlib.util.find_spec(_new_name(name))
        return ModuleSpec(name, self) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_new_name(module.__name__))


def _new_name(name: str) -> str:
    return name.replace(__name__, "confdiff_jax.papers", 1)


sys.meta_path.insert(0, _Renamed())
