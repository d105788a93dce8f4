"""The time of an epoch for each seed, beside PyTorch's for the same model and work, on a CPU.

The two are measured in turn, and each figure is the median of the rounds. Run nothing beside it.
It needs the `benchmarks` extra.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import torch_loop

from confdiff_jax import models
from confdiff_jax.cli.runtime import start_jax
from confdiff_jax.pairs import Examples
from confdiff_jax.training.layout import Hardware
from confdiff_jax.training.loop import driver_for
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.recipe import Lane, Recipe, epoch_order

SEEDS = 5


class Shape(NamedTuple):
    model: str
    item: tuple[int, ...]
    items: int
    pairs: int
    batch_size: int
    test_items: int
    rounds: int


SHAPES = {
    "pendigits": Shape("mlp", (16,), 10_992, 2_500, 128, 2_200, 9),
    "fashion": Shape("mlp", (28, 28, 1), 70_000, 15_000, 256, 10_000, 7),
    "resnet32": Shape("resnet32", (32, 32, 3), 1_000, 256, 128, 16, 2),
}


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def jax_epoch(
    shape: Shape, items: np.ndarray, pairs: Examples, test: Examples, precision: str
) -> Callable[[], None]:
    lanes = [
        Lane(seed, pairs, 200, 1e-3, 1e-5, 0.5, {}, scale=1 / 255, test=test)
        for seed in range(SEEDS)
    ]
    model, recipe = (
        models.build(shape.model),
        Recipe(batch_size=shape.batch_size, precision=precision),
    )
    driver = driver_for(model, find_method("confdiff-abs"), recipe, items, lanes, Hardware())
    state = driver.init()

    def epoch() -> None:
        nonlocal state
        order = epoch_order(driver.host_lanes, 0, shape.batch_size)
        state, _ = jax.block_until_ready(driver.run_epoch(state, order, lambda _: None))

    return epoch


def best_matrix_rate() -> float:
    size = 2048
    matrix, square = jax.numpy.ones((size, size)), jax.jit(lambda a: a @ a)
    return (
        2 * size**3 / min(seconds_of(lambda: square(matrix).block_until_ready()) for _ in range(8))
    )


def compare(name: str, shape: Shape) -> None:
    rng = np.random.default_rng(0)
    items = rng.integers(256, size=(shape.items, *shape.item), dtype=np.uint8)
    items = items if len(shape.item) > 1 else items.astype(np.float32)
    pairs = Examples.of(
        rng.integers(shape.items, size=(shape.pairs, 2)), rng.uniform(-1, 1, shape.pairs)
    )
    test = Examples.of(np.arange(shape.test_items), np.arange(shape.test_items) % 2)
    precisions = ("float32", "bfloat16") if shape.model == "mlp" else ("float32",)
    ours = [jax_epoch(shape, items, pairs, test, precision) for precision in precisions]
    theirs = torch_loop.epoch_of(
        shape.model, items, pairs.rows, pairs.target, test.rows[:, 0], shape.batch_size
    )

    def round_of_all() -> list[float]:
        # PyTorch runs an epoch for each seed too, so both pay once for cold caches.
        torch_time = statistics.fmean(seconds_of(theirs) for _ in range(SEEDS))
        return [torch_time, *(seconds_of(epoch) / SEEDS for epoch in ours)]

    _, *rounds = (round_of_all() for _ in range(1 + shape.rounds))
    torch_time, jax_time, *half_time = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{name}: JAX {1e3 * jax_time:.0f} ms, PyTorch {1e3 * torch_time:.0f} ms, "
        f"{torch_time / jax_time:.2f} times as fast"
    )
    if shape.model == "mlp":
        first, hidden = items[0].size * 300, 2 * 300 * 300 + 300
        # The first layer needs no gradient of its input.
        flops = 2 * (
            2 * shape.pairs * (2 * first + 3 * hidden) + shape.test_items * (first + hidden)
        )
        best = best_matrix_rate()
        print(
            f"  {flops / jax_time / best:.0%} of the best matrix rate, {best / 1e9:.0f} GFLOP/s, "
            f"at which it would be {torch_time / (flops / best):.2f} times as fast"
        )
        print(
            f"  bfloat16: {1e3 * half_time[0]:.0f} ms, {jax_time / half_time[0]:.2f} times as fast"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", nargs="*", default=["pendigits", "fashion"], help=", ".join(SHAPES)
    )
    chosen = parser.parse_args().shapes
    start_jax(lanes=SEEDS)
    for name in chosen:
        compare(name, SHAPES[name])
