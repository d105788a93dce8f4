"""Where the stages of an experiment train, and where they keep their checkpoints."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from flax import linen as nn

from confdiff_jax import files
from confdiff_jax.training import hosts
from confdiff_jax.training.layout import Hardware
from confdiff_jax.training.loop import Saving, Trained, train
from confdiff_jax.training.method import Method
from confdiff_jax.training.recipe import Lane, Recipe

_FORMAT = ("confdiff-stage", 1)


@dataclasses.dataclass
class Workspace:
    """Runs every stage with one model on the same hardware, and adds up their times.

    Attributes:
        checkpoints: the folder for this experiment's own stages, or None to save nothing.
        labellers: the folder for stages that other experiments may share.
        keep_models: whether a finished stage of its own is saved too.
        keep_curves: whether test accuracy is measured in epochs that the result does not use.
    """

    model: nn.Module
    hardware: Hardware
    quiet: bool
    checkpoints: Path | None = None
    labellers: Path | None = None
    keep_models: bool = True
    keep_curves: bool = True
    compile_seconds: float = 0.0
    train_seconds: float = 0.0

    def stage(self, name: str) -> Saving | None:
        """Returns where a stage saves."""
        return Saving(self.checkpoints / name, self.keep_models) if self.checkpoints else None

    @contextlib.contextmanager
    def shared_stage(self, name: str) -> Iterator[Saving | None]:
        """Yields where a shared stage saves, once no other process is at work on it."""
        with contextlib.ExitStack() as stack:
            if self.labellers and hosts.is_leader():
                self.labellers.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self.labellers / f"{name}.lock"))
            yield Saving(self.labellers / name) if self.labellers else None

    def remembered(self, name: str, compute: Callable[..., Any], *arguments: Any) -> Any:
        """Returns the JSON value of `compute(*arguments)`, which a resumed run does not repeat."""
        if self.checkpoints is None:
            return compute(*arguments)
        path = self.checkpoints / f"{name}.json"
        if hosts.on_leader(path.exists):
            stored = hosts.on_leader(lambda: files.read_document(path, *_FORMAT, sealed=True))
        else:
            stored = {"value": compute(*arguments)}
            hosts.on_leader(lambda: files.write_document(path, *_FORMAT, stored, sealed=True))
        return stored["value"]

    def train(
        self,
        method: Method,
        recipe: Recipe,
        items: np.ndarray,
        lanes: Sequence[Lane],
        *,
        title: str,
        **options: Any,
    ) -> Trained:
        """Trains one stage."""
        shown = None if self.quiet else title
        trained = train(
            self.model, method, recipe, items, lanes, hardware=self.hardware, title=shown, **options
        )
        self.compile_seconds += trained.driver.compile_seconds
        self.train_seconds += trained.seconds
        return trained
