"""What an experiment gives, and its JSON form. This module does not import JAX."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict

import numpy as np

from confdiff_jax._support import archives, files
from confdiff_jax._support.errors import InputError

if TYPE_CHECKING:
    from flax import linen as nn

    from confdiff_jax.papers.networks import SeedNetwork

_FORMAT, _VERSION = "confdiff-result", 1
_NETWORKS, NETWORKS_VERSION = "networks", 1
RESULT = "result.json"  # Its name in a run's folder.
_TO_GET_NETWORKS = (
    f"For a run in a folder, delete its {RESULT} and repeat the same command, which then starts "
    "from the last checkpoints."
)


class StoredNetworks(TypedDict):
    """Each seed's network, in plain values so that a pickled result names no other class of ours.

    Attributes:
        record: JSON values that say which items the networks take.
        arrays: by name, each with a first axis over the seeds. None if their file is unsound.
        module: what was trained. After loading it is None, unless the user gave it.
    """

    record: dict[str, Any]
    arrays: Any
    module: Any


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
        networks: what `model`, `predict_proba` and `test_rows` read. It may change.
    """

    accuracy: Accuracy
    seconds: Seconds
    config: dict[str, Any]
    diagnostics: dict[str, list[Any]]
    warnings: list[str]
    history: dict[str, np.ndarray] = dataclasses.field(
        default_factory=dict, repr=False, compare=False
    )
    networks: StoredNetworks | None = dataclasses.field(default=None, repr=False, compare=False)

    def predict_proba(self, X: Any, seed: int | None = None) -> np.ndarray:
        """Returns `(n, 2)` probabilities of negative and positive, for items as they were given.

        `seed` is one of the run's, by default the first. Its network is that of the last epoch, or
        of `diagnostics["kept_epoch"]`.
        """
        return self._network(seed).probabilities(X)

    def model(self, seed: int | None = None) -> tuple["nn.Module", dict[str, Any]]:
        """Returns a Flax module and its variables. `module.apply(variables, X)` gives logits.

        The inputs' scaling is inside. Under `jit`, pass `module.as_inputs(X)`, which is an array
        even for a table or for picture files.
        """
        return self._network(seed).for_flax()

    def test_rows(self, seed: int | None = None) -> np.ndarray:
        """Returns the positions, from 0, of the items that a seed was tested on."""
        return self._sound_networks()["arrays"]["test_rows"][self._lane(seed)]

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
        """Writes the result as JSON, atomically, and its networks in an `.npz` file beside it."""
        path, content = _file_at(path), self.to_dict()
        if self.networks and self.networks["arrays"]:
            name, archive = archives.packed(_NETWORKS, self.networks["arrays"])
            files.write_bytes(path.with_name(name), archive)
            content["networks"] = self.networks["record"] | {"file": name}
        files.write_document(path, _FORMAT, _VERSION, content)

    @classmethod
    def load(cls, path: str | Path, model: "nn.Module | None" = None) -> Self:
        """Reads what `save` wrote, or a run's folder. `model` is your own module, if it had one."""
        path = _file_at(path)
        stored = files.read_document(path, _FORMAT, _VERSION)
        try:
            result = cls.from_dict(stored)
            if (record := stored.get("networks")) is None:
                return result
            files.check_version(path, record["version"], NETWORKS_VERSION)
            arrays = _read_arrays(path.parent, record["file"])
        except files.NewerFormatError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error!r}.") from error
        networks = StoredNetworks(record=record, arrays=arrays, module=model)
        return dataclasses.replace(result, networks=networks)

    def _network(self, seed: int | None) -> "SeedNetwork":
        from confdiff_jax.papers.networks import SeedNetwork

        return SeedNetwork.of(self._sound_networks(), self._lane(seed), self.config)

    def _lane(self, seed: int | None) -> int:
        seeds = range(self.config["seed"], self.config["seed"] + self.config["seeds"])
        if seed is not None and seed not in seeds:
            raise InputError(f"This run has no seed {seed!r}, only {', '.join(map(str, seeds))}.")
        return 0 if seed is None else seeds.index(seed)

    def _sound_networks(self) -> StoredNetworks:
        if self.networks is None:
            raise InputError(
                "This result holds no trained networks. Those from 0.3.0 or earlier have none, and "
                f"nor do the cells of `reproduce`. {_TO_GET_NETWORKS}"
            )
        if self.networks["arrays"] is None:
            raise InputError(
                f"The trained networks, {self.networks['record']['file']}, are damaged or are not "
                f"beside the result. {_TO_GET_NETWORKS}"
            )
        return self.networks


def _file_at(path: str | Path) -> Path:
    return Path(path, RESULT) if Path(path).is_dir() else Path(path)


def _read_arrays(folder: Path, name: str) -> dict[str, np.ndarray] | None:
    try:
        return archives.read(folder, _NETWORKS, name)
    except InputError:
        return None  # The figures open without them.
