"""Where an experiment's stages train and keep their checkpoints, and how long they will take."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from flax import linen as nn

from confdiff_jax._support import files, progress
from confdiff_jax.training import hosts
from confdiff_jax.training.cost import cost_of
from confdiff_jax.training.layout import Hardware, Layout
from confdiff_jax.training.loop import History, Saving, Trained, train
from confdiff_jax.training.method import Method
from confdiff_jax.training.recipe import Lane, Recipe

_FORMAT = ("confdiff-stage", 1)
_SECONDS_TO_MEASURE = 3.0
_SECONDS_WORTH_TELLING = 60.0

OnStageEpoch = Callable[[str, History], None]


class TimeLeft:
    """Says once how long a run of `flops` will take, when its first steps have shown its speed."""

    def __init__(self, flops: float) -> None:
        self._flops_left = flops  # At the start of the current stage.
        self._first: tuple[float, float] | None = None
        self._is_measured = False

    def observe(self, flops_per_epoch: float, epochs: float, clock: float) -> None:
        """Takes the progress of the current stage."""
        # The clock starts after a stage's first call, which also warms the devices up.
        self._first = first_epochs, first_clock = self._first or (epochs, clock)
        if self._is_measured or clock - first_clock < _SECONDS_TO_MEASURE or epochs == first_epochs:
            return
        self._is_measured = True
        rate = (epochs - first_epochs) * flops_per_epoch / (clock - first_clock)
        left = (self._flops_left - epochs * flops_per_epoch) / rate
        if left > _SECONDS_WORTH_TELLING:
            progress.notice(
                f"At the speed of its first steps, {rate / 1e12:.3g} TFLOP/s, the whole run needs "
                f"about {progress.duration(left)} more."
            )

    def end_stage(self, flops: float) -> None:
        """Counts a stage's work as done, whether it was trained or restored."""
        self._flops_left -= flops
        self._first = None


@dataclasses.dataclass
class Workspace:
    """Runs every stage with one model, on the same items and hardware, and adds up their times.

    Attributes:
        time_left: follows the stages, to tell how long the whole experiment will take.
        checkpoints: the folder for this experiment's own stages, or None to save nothing.
        labellers: the folder for stages that other experiments may share.
        only_result: a finished stage of its own is not saved, and test accuracy is measured only
            in the epochs that the result uses.
        on_epoch: after each epoch of the method, is told the stage's name and its metrics so far.
    """

    model: nn.Module
    items: np.ndarray
    hardware: Hardware
    quiet: bool
    time_left: TimeLeft
    checkpoints: Path | None = None
    labellers: Path | None = None
    only_result: bool = False
    on_epoch: OnStageEpoch = lambda stage, history: None
    compile_seconds: float = 0.0
    train_seconds: float = 0.0
    _told_layout: str = ""

    def stage(self, name: str) -> Saving | None:
        """Returns where a stage saves."""
        return Saving(self.checkpoints / name, not self.only_result) if self.checkpoints else None

    @contextlib.contextmanager
    def shared_stage(self, name: str) -> Iterator[Saving | None]:
        """Yields where a shared stage saves, once no other process is at work on it."""
        with contextlib.ExitStack() as stack:
            if self.labellers and hosts.is_leader():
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
        self, method: Method, recipe: Recipe, lanes: Sequence[Lane], title: str, **options: Any
    ) -> Trained:
        """Trains one stage."""
        model, items = self.model, self.items
        items_per_epoch = sum(lane.train.rows[lane.train.mask].size for lane in lanes)
        flops_per_epoch = items_per_epoch * cost_of(model, items.shape[1:]).flops
        if not self.quiet:
            options["title"] = title
        if not self.quiet and hosts.is_leader():
            options["on_start"] = functools.partial(self._tell_layout, lanes)
            options["on_progress"] = functools.partial(self.time_left.observe, flops_per_epoch)
        trained = train(model, method, recipe, items, lanes, hardware=self.hardware, **options)
        self.time_left.end_stage(lanes[0].epochs * flops_per_epoch)
        self.compile_seconds += trained.driver.compile_seconds
        self.train_seconds += trained.seconds
        return trained

    def _tell_layout(self, lanes: Sequence[Lane], layout: Layout) -> None:
        """Says how the devices are used, if there was a choice and it is new."""
        are_seeds = len({lane.seed for lane in lanes}) == len(lanes)
        text = layout.describe("seed" if are_seeds else "fold")
        if jax.device_count() > 1 and text != self._told_layout:
            self._told_layout = text
            progress.notice(f"{text}.")
