"""Classifiers and rankings from comparisons of pairs, and the ConfDiff method in JAX.

Names load on first use, so that importing the risks, or asking for `--help`, stays light.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `x as x` tells a type checker that x is public.
    from confdiff_jax import losses as losses
    from confdiff_jax import metrics as metrics
    from confdiff_jax import models as models
    from confdiff_jax import pairs as pairs
    from confdiff_jax import prior as prior
    from confdiff_jax import risk as risk
    from confdiff_jax._support.errors import ConfDiffWarning as ConfDiffWarning
    from confdiff_jax._support.errors import InputError as InputError
    from confdiff_jax._support.errors import TrainingError as TrainingError
    from confdiff_jax.classifier.arguments import ItemTable as ItemTable
    from confdiff_jax.classifier.choosing import choose_pairs as choose_pairs
    from confdiff_jax.classifier.estimator import ConfDiffClassifier as ConfDiffClassifier
    from confdiff_jax.classifier.folds import ItemKFold as ItemKFold
    from confdiff_jax.classifier.ranking import rank as rank
    from confdiff_jax.papers.config import Config as Config
    from confdiff_jax.papers.result import Result as Result
    from confdiff_jax.papers.running import run as run
    from confdiff_jax.training.method import Context as Context
    from confdiff_jax.training.method import LabellerView as LabellerView
    from confdiff_jax.training.method import Method as Method
    from confdiff_jax.training.methods import register_method as register_method

_HOMES = {
    "ConfDiffClassifier": "classifier.estimator",
    "ConfDiffWarning": "_support.errors",
    "Config": "papers.config",
    "Context": "training.method",
    "InputError": "_support.errors",
    "ItemKFold": "classifier.folds",
    "ItemTable": "classifier.arguments",
    "LabellerView": "training.method",
    "Method": "training.method",
    "Result": "papers.result",
    "TrainingError": "_support.errors",
    "choose_pairs": "classifier.choosing",
    "rank": "classifier.ranking",
    "register_method": "training.methods",
    "run": "papers.running",
}
__all__ = sorted([*_HOMES, "losses", "metrics", "models", "pairs", "prior", "risk"])


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
