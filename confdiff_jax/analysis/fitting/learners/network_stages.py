"""Resuming a network's fit, which trains in stages: the held-out fits, and the final one.

A stage is stored under a hash of all that decides its outcome, so it is never taken for another.
`HASH/` has the checkpoints of a stage in training, and `HASH.npz` the outcome of a finished one.
"""

import dataclasses
import hashlib
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np
from flax import linen as nn

from confdiff_jax._support import files
from confdiff_jax._support.progress import notice
from confdiff_jax._support.version import version
from confdiff_jax.analysis.fitting.learners.learner import Learned, Training, prefixed, unprefixed
from confdiff_jax.analysis.fitting.learners.network_scoring import NetworkScorer
from confdiff_jax.training import network
from confdiff_jax.training.loop import Saving
from confdiff_jax.training.method import Method
from confdiff_jax.training.plugins import source_digest
from confdiff_jax.training.recipe import Lane, Recipe

_VERSION = 1

Train = Callable[["Stage", str | None, Saving], Learned]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Stage:
    """The arguments of one call of `training.loop.train` that decide its outcome."""

    model: nn.Module
    method: Method
    recipe: Recipe
    items: np.ndarray
    lanes: Sequence[Lane]
    stop_after: int | None
    patience: int | None

    def key(self) -> str:
        """Returns a hash of every field, of this package's version, and of any user's code."""
        method, (leaves, structure) = self.method, jax.tree.flatten(list(self.lanes))
        hooks = (method.risk, method.init, method.after_step, method.finalize)
        settings = (
            (_VERSION, version()),
            (method.name, method.version, source_digest(*hooks)),
            _describe(self.model, self.items.shape[1:]),
            (self.recipe, self.stop_after, self.patience, str(structure)),
        )
        digest = hashlib.sha256(repr(settings).encode())
        for array in map(np.ascontiguousarray, (self.items, *leaves)):
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(array.data)
        return digest.hexdigest()[:20]


def resumed(stage: Stage, folder: Path, title: str | None, train: Train) -> Learned:
    """Returns the stage's stored outcome, or else trains from its last checkpoint and stores it."""
    checkpoints = folder / stage.key()
    outcome = checkpoints.with_suffix(".npz")
    if outcome.exists():
        try:
            learned = read(outcome, stage.model, stage.items.shape[1:])
        except Exception as error:  # NumPy and zipfile raise many kinds for a damaged file.
            notice(f"{outcome} cannot be used, so its stage is trained again: {error!s:.300}")
        else:
            if title:
                notice(f"{title}: finished before the interruption, so not repeated.")
            return learned
    # The outcome is stored without Orbax, which a short fit therefore never has to import.
    learned = train(stage, title, Saving(checkpoints, at_end=False))
    write(outcome, learned)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return learned


def write(path: Path, learned: Learned) -> None:
    """Stores a finished stage as plain arrays. The archive has a checksum for each."""
    figures = {"version": _VERSION, "lanes": len(learned.scorers), **learned.training._asdict()}
    arrays = {name: np.asarray(value) for name, value in figures.items()}
    for lane, scorer in enumerate(learned.scorers):
        arrays |= prefixed(str(lane), scorer.to_arrays())
    with files.atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read(path: Path, module: nn.Module, item_shape: tuple[int, ...]) -> Learned:
    """Reads what `write` stored."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    if arrays["version"] != _VERSION:
        raise ValueError(f"it has format version {arrays['version']}, not {_VERSION}")
    training = Training(*(arrays[name].item() for name in Training._fields))
    scorers = [
        NetworkScorer.from_arrays(unprefixed(str(lane), arrays), module, item_shape)
        for lane in range(int(arrays["lanes"]))
    ]
    return Learned(scorers, training.kept_epoch, training)


def _describe(module: nn.Module, item_shape: tuple[int, ...]) -> str:
    """Returns text that changes whenever the module comes to compute something else."""
    if type(module).__module__.startswith("confdiff_jax."):
        return re.sub(r" at 0x\w+", "", repr(module))

    # A user's module may take code and constants from anywhere, and its program shows them all.
    def both_modes(key: jax.Array, x: jax.Array) -> tuple[object, ...]:
        variables = network.initial_variables(module, key, item_shape)
        return tuple(network.apply(module, variables, x, key=each) for each in (key, None))

    x = jax.ShapeDtypeStruct((2, *item_shape), np.float32)
    program = jax.jit(both_modes).lower(jax.random.key(0), x).as_text()
    return f"{source_digest(type(module))} {program}"
