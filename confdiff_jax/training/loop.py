"""The training loop: epochs, progress, checkpoints, and stopping at a NaN or a SIGTERM."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import linen as nn

from confdiff_jax._support import progress, stopping
from confdiff_jax._support.errors import TrainingError
from confdiff_jax.training import checkpoints, hosts
from confdiff_jax.training.cost import cost_of
from confdiff_jax.training.drivers import Resident, Streamed
from confdiff_jax.training.epoch import current_variables
from confdiff_jax.training.layout import Hardware, Layout, plan
from confdiff_jax.training.method import Method
from confdiff_jax.training.program import collect, place, spread
from confdiff_jax.training.recipe import Lane, Recipe, epoch_order, siblings_among, stack_lanes
from confdiff_jax.training.step import Kept, Setup

History = list[dict[str, list[float]]]
SECONDS_BETWEEN_CHECKPOINTS = 20.0


@dataclasses.dataclass(frozen=True)
class Saving:
    """Where checkpoints go, and whether the last epoch gets one."""

    folder: Path
    at_end: bool = True


@dataclasses.dataclass(frozen=True)
class Trained:
    """The outcome of `train`.

    Attributes:
        kept: each lane's model, as host arrays with a first axis over the lanes.
        history: each metric, with shape `(epochs, lanes)`, over the epochs that measured it.
        seconds: the time of the epochs and their evaluation, without compilation or saving.
        last_variables: those of the last epoch, whichever was kept, in the form of `kept`'s.
    """

    kept: Kept
    history: dict[str, np.ndarray]
    seconds: float
    driver: Resident
    last_variables: Any = None

    def score(self, rows: np.ndarray) -> np.ndarray:
        """Returns each lane's scores of its `(lanes, ...)` row numbers. Positive is ≥ 0."""
        variables = place(self.driver.layout, spread(self.driver.layout, self.kept.variables))
        threshold = np.reshape(self.kept.threshold, (-1,) + (1,) * (rows.ndim - 1))
        return self.driver.score(variables, rows.astype(np.int32)) - threshold


def driver_for(
    model: nn.Module,
    method: Method,
    recipe: Recipe,
    items: np.ndarray,
    lanes: Sequence[Lane],
    hardware: Hardware,
) -> Resident:
    """Lays the lanes out on the devices, and returns what runs their epochs."""
    stacked = stack_lanes(lanes)
    steps = stacked.steps_per_epoch(recipe.batch_size)
    layout = plan(
        hardware,
        cost_of(model, items.shape[1:]),
        items,
        lanes=len(lanes),
        steps=steps,
        items_per_step=recipe.batch_size * stacked.train.rows.shape[-1],
        siblings=siblings_among(lanes),
    )
    # A lane sits out the last steps of a longer neighbour, and of a streamed epoch's last piece.
    is_ragged = stacked.train.mask.sum(axis=1).min() <= (steps - 1) * recipe.batch_size
    idles = bool(is_ragged or steps % (layout.streamed_steps or 1))
    setup = Setup(model, method, recipe, items.shape[1:], layout.shards, idles, layout.siblings > 1)
    return (Streamed if layout.streamed_steps else Resident)(setup, layout, stacked, items)


def train(
    model: nn.Module,
    method: Method,
    recipe: Recipe,
    items: np.ndarray,
    lanes: Sequence[Lane],
    *,
    hardware: Hardware = Hardware(),  # noqa: B008 (it is frozen)
    saving: Saving | None = None,
    title: str | None = None,
    stop_after: int | None = None,
    patience: int | None = None,
    may_diverge: bool = False,
    tested_epochs: int | None = None,
    on_start: Callable[[Layout], None] = lambda layout: None,
    on_progress: Callable[[float, float], None] = lambda epochs, clock: None,
    on_epoch: Callable[[History], None] = lambda history: None,
) -> Trained:
    """Trains all lanes together, resuming from a checkpoint if there is one.

    Args:
        title: names the progress bar; None shows none.
        stop_after: end after this epoch, before the schedule does.
        patience: end once no lane has kept an epoch for this many, as its held-out loss decides.
        may_diverge: a lane that reaches NaN does not stop the rest, as a grid search needs.
        tested_epochs: score the test items only in so many of the last epochs; None is all.
        on_start: is told the layout before the first step, unless no step is left to take.
        on_progress: after each call to the devices, is told the epochs done, with the fraction
            of the current one, and a clock in seconds that does not count compilation.
        on_epoch: after each epoch, is told the metrics of all so far.
    """
    driver = driver_for(model, method, recipe, items, lanes, hardware)
    layout, epochs = driver.layout, stop_after or lanes[0].epochs
    steps = driver.host_lanes.steps_per_epoch(recipe.batch_size)
    state, history, seconds = jax.block_until_ready(driver.init()), History(), 0.0
    if saving and checkpoints.exists(saving.folder):
        stored, history, seconds = checkpoints.restore(saving.folder, collect(layout, state))
        state = place(layout, spread(layout, stored))
    if len(history) < epochs:
        on_start(layout)
        if history and title:
            progress.notice(f"{title}: resuming after epoch {len(history)}.")

    show = title is not None and hosts.is_leader()
    saved_epochs, last_saved = len(history), time.monotonic()
    with (
        progress.bar(title or "", epochs * steps, done=len(history) * steps, show=show) as update,
        stopping.deferred() as is_asked_to_stop,
    ):

        def clock() -> float:
            return time.perf_counter() - driver.compile_seconds

        def report(steps_done: int) -> None:
            update(len(history) * steps + steps_done, _remark(history, epochs))
            on_progress(len(history) + steps_done / steps, clock())

        def within_epoch(steps_done: int) -> None:
            report(steps_done)
            # An epoch that is too long to wait for is also long enough to have been saved.
            if hosts.on_any_host(is_asked_to_stop()) and hosts.on_leader(
                lambda: not saving or saved_epochs == len(history)
            ):
                raise stopping.Terminated(is_agreed=True)

        while len(history) < epochs:
            started = clock()
            order = epoch_order(driver.host_lanes, len(history), recipe.batch_size, layout.siblings)
            tests = len(history) >= epochs - (tested_epochs or epochs)
            state, metrics = driver.run_epoch(state, order, within_epoch, tests)
            metrics = {k: v for k, v in metrics.items() if tests or not k.startswith("test_")}
            history.append({name: row.tolist() for name, row in collect(layout, metrics).items()})
            seconds += clock() - started
            if not may_diverge:
                _stop_if_diverged(method, history, lanes)
            report(0)
            on_epoch(history)
            if patience and len(history) - collect(layout, state.kept.epoch).max() >= patience:
                break
            must_stop = hosts.on_any_host(is_asked_to_stop())
            is_due = time.monotonic() - last_saved >= SECONDS_BETWEEN_CHECKPOINTS
            if saving and (must_stop or (saving.at_end if len(history) == epochs else is_due)):
                checkpoint = checkpoints.Checkpoint(collect(layout, state), history, seconds)
                checkpoints.save(saving.folder, checkpoint)
                saved_epochs, last_saved = len(history), time.monotonic()
            if must_stop:
                raise stopping.Terminated(is_agreed=True)

    columns = {key: np.array([row[key] for row in history if key in row]) for key in history[-1]}
    kept, last = collect(layout, (state.kept, current_variables(state)))
    return Trained(kept, columns, seconds, driver, last)


def _stop_if_diverged(method: Method, history: History, lanes: Sequence[Lane]) -> None:
    for index, lane in enumerate(lanes):
        for name in ("risk", *history[-1]):
            if not np.isfinite(history[-1][name][index]):
                raise TrainingError(
                    f"The {name} of {method.name} became NaN or infinite for seed {lane.seed} in "
                    f"epoch {len(history)}. Try a lower learning rate, and check the inputs."
                )


def _remark(history: History, epochs: int) -> str:
    last: dict[str, Any] = history[-1] if history else {}
    shown = [name for name in ("risk", "held_out_loss", "test_accuracy") if name in last]
    figures = [f"{name.replace('_', ' ')} {np.mean(last[name]):.4f}" for name in shown]
    return ", ".join([f"epoch {len(history)}/{epochs}", *figures])
