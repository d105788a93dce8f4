"""What an experiment gives, and its JSON form. This module does not import JAX."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError

_FORMAT, _VERSION = "confdiff-result", 1


class Accuracy(NamedTuple):
    """Test accuracy over seeds. `std` has ddof = 1, so one seed has none."""

    mean: float
    std: float | None
    per_seed: tuple[float, ...]

    @classmethod
    def of(cls, per_seed: Sequence[float]) -> Self:
        """Summarises each seed's accuracy."""
        values = tuple(float(value) for value in per_seed)
        std = statistics.stdev(values) if len(values) > 1 else None
        return cls(statistics.fmean(values), std, values)

    def __str__(self) -> str:
        return f"{self.mean:.3f}" + ("" if self.std is None else f" ± {self.std:.3f}")


class Seconds(NamedTuple):
    """`train` is all of the method's epochs with their evaluation: no compilation, no labeller.

    After a resume it includes the earlier epochs, while the others count the last process only.
    """

    total: float
    compile: float
    train: float


@dataclasses.dataclass(frozen=True)
class Result:
    """The outcome of `run`.

    Attributes:
        config: every setting that decides the numbers, with the preset filled in.
        diagnostics: further figures, each with one value for each seed.
        history: each metric of each epoch, with shape `(epochs, seeds)`. It is not in the JSON.
    """

    accuracy: Accuracy
    seconds: Seconds
    config: dict[str, Any]
    diagnostics: dict[str, list[Any]]
    warnings: list[str]
    history: dict[str, np.ndarray] = dataclasses.field(
        default_factory=dict, repr=False, compare=False
    )

    def to_dict(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return {
            **{name: self.config[name] for name in ("dataset", "prior", "method")},
            "accuracy": {**self.accuracy._asdict(), "per_seed": list(self.accuracy.per_seed)},
            "seconds": self.seconds._asdict(),
            "diagnostics": self.diagnostics,
            "warnings": self.warnings,
            "config": self.config,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Undoes `to_dict`."""
        accuracy = Accuracy.of(stored["accuracy"]["per_seed"])
        if not math.isclose(accuracy.mean, stored["accuracy"]["mean"]):
            raise ValueError("the mean accuracy is not that of the seeds")
        seconds = Seconds(**stored["seconds"])
        return cls(accuracy, seconds, stored["config"], stored["diagnostics"], stored["warnings"])

    def save(self, path: str | Path) -> None:
        """Writes the result as JSON, atomically."""
        files.write_document(Path(path), _FORMAT, _VERSION, self.to_dict())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Reads what `save` wrote."""
        stored = files.read_document(Path(path), _FORMAT, _VERSION)
        try:
            return cls.from_dict(stored)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error!r}.") from error
