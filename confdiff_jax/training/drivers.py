"""Two ways to feed the same step: items resident on the devices, or streamed from the host."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from confdiff_jax.training import epoch, step
from confdiff_jax.training.layout import Layout
from confdiff_jax.training.program import collect, place, program, spread
from confdiff_jax.training.recipe import Lane
from confdiff_jax.training.step import Setup, State

Advance = Callable[[int], None]
"""Told the number of steps of this epoch that are done."""


class Resident:
    """Keeps the items on the devices, and runs each epoch, evaluation included, in one call."""

    def __init__(self, setup: Setup, layout: Layout, lanes: Lane, items: np.ndarray) -> None:
        self.setup, self.layout, self.host_lanes = setup, layout, lanes
        self.lanes = place(layout, spread(layout, lanes))
        self.items = items
        if not layout.streamed_steps:
            self.items = place(layout, np.asarray(items), shared=True)
        self.compile_seconds = 0.0

    def init(self) -> State:
        """Returns every lane's first state, on the devices."""
        return self._call(step.init, self.lanes)

    def run_epoch(
        self, state: State, order: np.ndarray, advance: Advance, tests: bool = True
    ) -> tuple[State, Any]:
        """Trains for an epoch in this order. The state passed in is used up."""
        arguments = state, self.lanes, spread(self.layout, order), self.items, np.asarray(tests)
        return self._call(epoch.whole_epoch, *arguments, shared=2, donate=True)

    def score(self, variables: Any, rows: np.ndarray) -> np.ndarray:
        """Returns each lane's scores of its `(lanes, ...)` row numbers."""
        arguments = variables, self.lanes, spread(self.layout, rows), self.items
        return collect(self.layout, self._call(epoch.score_rows, *arguments, shared=1))

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Runs the function for every lane. The `options` are those of `Program`."""
        compiled = program(function, self.setup, self.layout, **options)
        before = compiled.compile_seconds
        result = compiled(*arguments)
        self.compile_seconds += compiled.compile_seconds - before
        return result


class Streamed(Resident):
    """Leaves the items on the host, perhaps memory-mapped, and sends a few steps' worth at a time.

    Each lane gets its items already gathered, so its row numbers are simply 0, 1, 2...
    """

    def run_epoch(
        self, state: State, order: np.ndarray, advance: Advance, tests: bool = True
    ) -> tuple[State, Any]:
        layout, size = self.layout, self.layout.streamed_steps or 1
        steps = order.shape[1]
        order = np.pad(order, [(0, 0), (0, -steps % size), (0, 0)], constant_values=-1)
        pieces = np.split(order, order.shape[1] // size, axis=1)
        lane_numbers = np.arange(len(order))[:, None, None]
        rows = (self.host_lanes.train.rows[lane_numbers, piece] for piece in pieces)

        sums = []
        for piece, gathered in zip(pieces, self._prefetched(rows), strict=True):
            arguments = state, self.lanes, spread(layout, piece), *gathered
            state, piece_sums = self._call(epoch.train_steps, *arguments, donate=True)
            sums.append(collect(layout, piece_sums))  # Waiting here bounds the memory in flight.
            advance(min(len(sums) * size, steps))

        totals = jax.tree.map(lambda *parts: np.sum(parts, axis=0), *sums)
        scores = {
            name: self.score(epoch.current_variables(state), examples.rows)
            if tests or name != "test"
            else np.zeros(examples.rows.shape, np.float32)
            for name, examples in epoch.evaluated_splits(self.setup, self.host_lanes).items()
        }
        sums_and_scores = spread(layout, (totals, scores))
        return self._call(epoch.close_epoch, state, self.lanes, *sums_and_scores, donate=True)

    def score(self, variables: Any, rows: np.ndarray) -> np.ndarray:
        flat = rows.reshape(len(rows), -1)
        count = flat.shape[1]
        size = min(count, (self.layout.streamed_steps or 1) * self.setup.recipe.batch_size)
        flat = np.pad(flat, [(0, 0), (0, -count % size)])
        scores = [
            collect(self.layout, self._call(epoch.score_rows, variables, self.lanes, *gathered))
            for gathered in self._prefetched(np.split(flat, flat.shape[1] // size, axis=1))
        ]
        return np.concatenate(scores, axis=1)[:, :count].reshape(rows.shape)

    def _prefetched(self, pieces: Iterable[np.ndarray]) -> Iterator[tuple[Any, Any]]:
        """Yields each piece's new row numbers and its items, while a thread fetches the next."""

        def fetch(rows: np.ndarray) -> tuple[Any, Any]:
            flat = rows.reshape(len(rows), -1)
            renumbered = np.arange(flat.shape[1], dtype=np.int32).reshape(rows.shape[1:])
            gathered = np.broadcast_to(renumbered, rows.shape), np.asarray(self.items[flat])
            return place(self.layout, spread(self.layout, gathered))

        with ThreadPoolExecutor(1) as thread:
            waiting = None
            for piece in pieces:
                ready, waiting = waiting, thread.submit(fetch, piece)
                if ready:
                    yield ready.result()
            if waiting:
                yield waiting.result()
