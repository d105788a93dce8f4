"""A function of one lane, compiled for all of them: `pmap` over devices of `vmap` over lanes."""

import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from confdiff_jax.models.batch_norm import BATCH_AXIS
from confdiff_jax.training.layout import Layout
from confdiff_jax.training.step import SIBLING_AXIS, Setup


def _axis_name(layout: Layout) -> str:
    # BatchNorm reduces over BATCH_AXIS wherever it is bound, which whole lanes must not do.
    return BATCH_AXIS if layout.shards > 1 else "lanes"


def spread(layout: Layout, tree: Any) -> Any:
    """Turns host arrays of shape `(lanes, ...)` into `(devices, lanes on each, ...)`.

    Where whole lanes do not divide evenly, copies of the last one fill the last device.
    """
    count = len(layout.devices)
    if layout.shards > 1:
        return jax.tree.map(lambda array: np.broadcast_to(array, (count, *array.shape)), tree)
    if padding := -layout.lanes % count:
        tree = jax.tree.map(lambda array: np.concatenate([array, *[array[-1:]] * padding]), tree)
    return jax.tree.map(lambda array: array.reshape(count, -1, *array.shape[1:]), tree)


def collect(layout: Layout, tree: Any) -> Any:
    """Undoes `spread`, and copies to the host."""
    if layout.shards > 1:
        return jax.tree.map(lambda array: np.array(array)[0], tree)
    return jax.tree.map(lambda array: np.concatenate(np.asarray(array))[: layout.lanes], tree)


def place(layout: Layout, tree: Any, *, shared: bool = False) -> Any:
    """Puts what `spread` returned on the devices, or, if `shared`, the same arrays on each."""
    name = _axis_name(layout)
    spec = PartitionSpec() if shared else PartitionSpec(name)
    return jax.device_put(tree, NamedSharding(Mesh(layout.devices, (name,)), spec))


class Program:
    """Runs `function(setup, *arguments)` for every lane, and times its own compilation.

    Arguments come from `spread`, except the last `shared` ones, which all lanes see whole.
    With `donate`, the first argument's buffers are reused for the result.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        setup: Setup,
        layout: Layout,
        *,
        shared: int = 0,
        donate: bool = False,
    ) -> None:
        def on_one_device(first: Any, rest: tuple[Any, ...], common: tuple[Any, ...]) -> Any:
            return _over_lanes(lambda lane: function(setup, *lane, *common), (first, *rest), layout)

        on_one_device.__name__ = function.__name__  # Names the program in profiles and logs.
        self.mapped = jax.pmap(
            on_one_device,
            _axis_name(layout),
            in_axes=(0, 0, None),
            donate_argnums=(0,) if donate else (),
            devices=layout.devices if jax.process_count() == 1 else None,
        )
        self.compile_seconds = 0.0
        self._shared = shared
        self._compiled: set[Any] = set()

    def __call__(self, first: Any, *others: Any) -> Any:
        split = len(others) - self._shared
        arguments = (first, others[:split], others[split:])
        leaves, structure = jax.tree.flatten(arguments)
        signature = (structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves))
        if signature in self._compiled:
            return self.mapped(*arguments)
        # Dispatch is asynchronous, so the first call returns when compilation ends.
        jax.block_until_ready(arguments)
        started = time.perf_counter()
        result = self.mapped(*arguments)
        self.compile_seconds += time.perf_counter() - started
        self._compiled.add(signature)
        return result


program = functools.lru_cache(maxsize=64)(Program)
"""Returns the same `Program` for the same arguments, so that runs share compilations."""


def _over_lanes(function: Callable[[Any], Any], lanes: Any, layout: Layout) -> Any:
    if layout.siblings == 1:
        return _in_turns(function, lanes, layout.together, layout.unrolled)
    runs = jax.tree.map(lambda array: array.reshape(-1, layout.siblings, *array.shape[1:]), lanes)
    over_siblings = jax.vmap(function, axis_name=SIBLING_AXIS)
    results = _in_turns(over_siblings, runs, layout.together // layout.siblings, layout.unrolled)
    return jax.tree.map(lambda array: jax.lax.collapse(array, 0, 2), results)


def _in_turns(function: Callable[[Any], Any], lanes: Any, together: int, unrolled: bool) -> Any:
    count = len(jax.tree.leaves(lanes)[0])
    if together == count > 1:
        return jax.vmap(function)(lanes)
    if together > 1:
        return jax.lax.map(function, lanes, batch_size=together)
    # One at a time, without vmap, which would turn a convolution into a grouped one.
    return jax.lax.scan(lambda _, lane: (None, function(lane)), None, lanes, unroll=unrolled)[1]
