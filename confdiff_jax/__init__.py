"""Classifiers and rankings from comparisons of pairs, and the ConfDiff method in JAX.

Names load on first use, so that importing the risks, or asking for `--help`, stays light.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from confdiff_jax import losses, metrics, models, pairs, prior, risk
    from confdiff_jax.classifier.arguments import ItemTable
    from confdiff_jax.classifier.choosing import choose_pairs
    from confdiff_jax.classifier.estimator import ConfDiffClassifier
    from confdiff_jax.classifier.folds import ItemKFold
    from confdiff_jax.classifier.ranking import rank
    from confdiff_jax.errors import ConfDiffWarning, InputError, TrainingError
    from confdiff_jax.papers.config import Config
    from confdiff_jax.papers.result import Result
    from confdiff_jax.papers.running import run
    from confdiff_jax.training.method import Context, Method
    from confdiff_jax.training.methods import register_method

__all__ = [
    "ConfDiffClassifier",
    "ConfDiffWarning",
    "Config",
    "Context",
    "InputError",
    "ItemKFold",
    "ItemTable",
    "Method",
    "Result",
    "TrainingError",
    "choose_pairs",
    "losses",
    "metrics",
    "models",
    "pairs",
    "prior",
    "rank",
    "register_method",
    "risk",
    "run",
]

_HOMES = {
    "ConfDiffClassifier": "classifier.estimator",
    "ConfDiffWarning": "errors",
    "Config": "papers.config",
    "Context": "training.method",
    "InputError": "errors",
    "ItemKFold": "classifier.folds",
    "ItemTable": "classifier.arguments",
    "Method": "training.method",
    "Result": "papers.result",
    "TrainingError": "errors",
    "choose_pairs": "classifier.choosing",
    "rank": "classifier.ranking",
    "register_method": "training.methods",
    "run": "papers.running",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
