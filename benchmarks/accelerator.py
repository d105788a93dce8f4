"""Checks a GPU or TPU against the CPU, then times it, in under eight minutes and with no download.

1. Each risk and its gradient, and one training step of an MLP and of a small ResNet, must match the
   CPU's when products have full precision. The error at the default precision is shown beside it.
2. Five seeds of the MLP and of ResNet-34 are timed in float32 and bfloat16. So is a tight PyTorch
   loop, if PyTorch is installed for the same kind of device.

It exits with 1 if a check fails. With no accelerator it rehearses on the CPU, with small batches.
"""

import functools
import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from timed_epochs import SEEDS, SHAPES, Data, Shape, jax_epoch, lane, random_data, seconds_of

from confdiff_jax import models, risk
from confdiff_jax.training import epoch, step
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.recipe import Recipe, stack_lanes

LAST_START_SECONDS = 6 * 60  # No timing starts later, which leaves it two minutes to finish.
RISK_TOLERANCE = 1e-4
STEP_TOLERANCE = 1e-2  # Rounding moves a few activations across ReLU's kink.

CHECKED_MODELS = {"MLP": models.MLP(), "ResNet": models.ResNet((16, 64), (1, 2))}
TIMED = {
    "MLP, Fashion's shape": SHAPES["fashion"]._replace(rounds=3),
    "ResNet-34, five steps": SHAPES["resnet34"]._replace(pairs=640, rounds=2),
}
TIMED_ON_A_CPU = {
    "MLP, Pendigits' shape": SHAPES["pendigits"]._replace(rounds=3),
    "ResNet-34, one step on two pairs": Shape("resnet34", (32, 32, 3), 8, 2, 2, 2, 1),
}


def risks() -> dict[str, Callable[..., jax.Array]]:
    """Returns each risk as a function of two columns of scores and the confidence differences."""
    with_c = (risk.confdiff_unbiased, risk.confdiff_relu, risk.confdiff_abs, risk.confdiff_match)
    ordered = (
        *(risk.pcomp_unbiased, risk.pcomp_relu, risk.pcomp_abs),
        *(risk.noisy_unbiased, risk.rank_pruning),
    )
    return {
        **{f.__name__: lambda a, b, c, f=f: f(a, b, c, 0.3) for f in with_c},
        **{f.__name__: lambda a, b, c, f=f: f(a, b, 0.3) for f in ordered},
        "binary_biased": lambda a, b, c: risk.binary_biased(a, b),
        "pcomp_teacher": lambda a, b, c: risk.pcomp_teacher(a, b, a + c, b - c, 0.3),
        "bradley_terry": lambda a, b, c: risk.bradley_terry(a, b, jax.numpy.sign(c)),
        "ordinal": lambda a, b, c: risk.ordinal(a, b, (2 * c + 2).round(), [-2.0, -0.5, 0.5, 2.0]),
        "pconf": lambda a, b, c: risk.pconf(a, abs(c), 0.3),
        "supervised": lambda a, b, c: risk.supervised(a, abs(c)),
    }


def training_step(model: Any) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """Returns a function that gives a step's risk, gradient and statistics, and its arguments."""
    shape = Shape("", (32, 32, 3), 32, 16, 16, 2, 1)
    data, recipe = random_data(shape), Recipe(batch_size=shape.batch_size)
    setup = step.Setup(model, find_method("confdiff-abs"), recipe, shape.item, 1, False)
    own = jax.tree.map(lambda array: array[0], stack_lanes([lane(0, data)]))
    order = np.arange(shape.pairs)[None]

    def outcome(state: step.State, own: Any, items: jax.Array) -> Any:
        state, sums = epoch.train_steps(setup, state, own, order, own.train.rows[order], items)
        # After one step, Adam's running mean is a tenth of the gradient.
        return sums["risk"], state.optimiser.mu, state.variables["batch_stats"]

    return outcome, (
        jax.device_get(jax.jit(step.init, static_argnums=0)(setup, own)),
        own,
        data.items,
    )


def computed_on(device: Any, function: Callable[..., Any], arguments: Any, precision: Any) -> Any:
    with jax.default_matmul_precision(precision):
        return jax.device_get(jax.jit(function)(*jax.device_put(arguments, device)))


def relative_error(found: Any, expected: Any) -> float:
    """Returns the largest relative error among the parts of a result, or NaN."""
    parts = (
        [ravel_pytree(part)[0] for part in parts] for parts in zip(found, expected, strict=True)
    )
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in parts]))


def checks() -> Iterator[tuple[str, Callable[..., Any], Any, float]]:
    columns = tuple(np.random.default_rng(0).uniform(-1, 1, (3, 256)).astype(np.float32))
    for name, function in risks().items():
        yield name, jax.value_and_grad(function, (0, 1)), columns, RISK_TOLERANCE
    for name, model in CHECKED_MODELS.items():
        yield f"a step of the {name}", *training_step(model), STEP_TOLERANCE


def matches_the_cpu() -> bool:
    device, cpu, failures = jax.devices()[0], jax.devices("cpu")[0], 0
    print(f"\n{'Relative error against the CPU':34}{'full precision':>16}{'default':>10}")
    for name, function, arguments, tolerance in checks():
        expected = computed_on(cpu, function, arguments, "highest")
        exact, usual = (
            relative_error(computed_on(device, function, arguments, precision), expected)
            for precision in ("highest", None)
        )
        passes = exact <= tolerance and np.isfinite(usual)
        failures += not passes
        print(f"{name:34}{exact:16.1e}{usual:10.1e}  {'ok' if passes else 'FAILED'}", flush=True)
    return not failures


def torch_device() -> str | None:
    """Returns PyTorch's name for the device that JAX uses, or None if it cannot use that."""
    if importlib.util.find_spec("torch") is None:
        return None
    import torch

    backend = jax.default_backend()
    return "cuda" if backend == "gpu" and torch.cuda.is_available() else {"cpu": "cpu"}.get(backend)


def median_seconds(action: Callable[[], None], rounds: int) -> float:
    action()  # Compiles, and lets the libraries choose their kernels.
    return statistics.median(seconds_of(action) for _ in range(rounds))


def timing(shape: Shape, data: Data, precision: str) -> str:
    ours = median_seconds(jax_epoch(shape, data, precision), shape.rounds) / SEEDS
    if (device := torch_device()) is None:
        return f"{1e3 * ours:9.1f} ms   (no PyTorch for this device)"
    import torch_loop

    theirs = median_seconds(torch_loop.epoch_of(shape, data, device, precision), shape.rounds)
    return (
        f"{1e3 * ours:9.1f} ms   PyTorch {1e3 * theirs:9.1f} ms   {theirs / ours:.2f} times as fast"
    )


def main() -> int:
    started = time.monotonic()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leaves room for PyTorch.
    on_cpu = jax.default_backend() == "cpu"
    print(f"JAX {jax.__version__} on {jax.device_count()} × {jax.devices()[0].device_kind}")
    if on_cpu:
        print("No accelerator was found. This rehearsal compares the CPU with itself.")
    is_right = matches_the_cpu()

    print(f"\nThe time for each of {SEEDS} seeds. JAX uses every device, and PyTorch one.")
    for name, shape in (TIMED_ON_A_CPU if on_cpu else TIMED).items():
        measure = functools.partial(timing, shape, random_data(shape))
        for precision in ("float32", "bfloat16"):
            is_late = time.monotonic() - started > LAST_START_SECONDS
            figures = "skipped: out of time" if is_late else measure(precision)
            print(f"{name:34}{precision:10}{figures}", flush=True)
    print(f"\n{'All checks passed' if is_right else 'A check FAILED'}", end="")
    print(f", in {time.monotonic() - started:.0f} s.")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
