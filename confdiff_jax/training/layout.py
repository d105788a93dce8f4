"""How lanes and batches are spread over devices. Every choice that depends on the backend."""

import dataclasses
import math
import os
import sys
from pathlib import Path
from typing import Any

import jax

from confdiff_jax.errors import InputError
from confdiff_jax.training.cost import Cost, cpu_cores

_USABLE_SHARE_OF_MEMORY = 0.6
_COPIES_OF_THE_WEIGHTS = 7  # Themselves, their gradient, Adam's two, average, teacher and best.
# A CPU's call cannot be interrupted and shows no progress, so none should run for minutes.
_FLOPS_PER_CPU_CORE_AND_CALL = 1e12
_BYTES_PER_STREAMED_CALL = 32 * 2**20


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hardware:
    """What the user asks of the hardware. None of it changes a result, beyond rounding.

    Attributes:
        devices: how many devices of this host to use; None chooses.
        split: devices share each "batch", or take whole "seeds"; "auto" chooses.
        memory: the bytes that one device may use; None asks the device.
    """

    devices: int | None = None
    split: str = "auto"
    memory: int | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """The plan for one training run.

    Attributes:
        devices: the devices of this host that take part.
        shards: the devices, on all hosts, that share each batch. With 1, each has its own lanes.
        together: how many of a device's lanes `vmap` runs at once. Such groups take turns.
        streamed_steps: None keeps the items on the device, and runs an epoch in one call.
            Otherwise the host feeds this many steps to each call.
        unrolled: the groups take turns in straight-line code, not in a loop.
    """

    devices: tuple[Any, ...]
    shards: int
    together: int
    streamed_steps: int | None = None
    unrolled: bool = False


def plan(
    hardware: Hardware, cost: Cost, items: Any, *, lanes: int, steps: int, items_per_step: int
) -> Layout:
    """Chooses a layout from sizes alone, so that the same command always gets the same one."""
    on_cpu = jax.default_backend() == "cpu"
    memory = _USABLE_SHARE_OF_MEMORY * (hardware.memory or _device_memory())
    lane_bytes = items_per_step * cost.activation_bytes + _COPIES_OF_THE_WEIGHTS * cost.weight_bytes
    fitting = max(1, int(memory / 2 // lane_bytes))  # The other half is for the items.

    devices, shards = _devices(hardware, lanes, fitting, on_cpu)
    sharing_memory = len(devices) if on_cpu else 1
    own_lanes = lanes if shards > 1 else lanes // len(devices)
    at_once = 1 if on_cpu and cost.convolves else max(1, fitting * shards // sharing_memory)

    step_flops = lanes * items_per_step * cost.flops
    most_steps = _FLOPS_PER_CPU_CORE_AND_CALL * cpu_cores() / step_flops if on_cpu else math.inf
    unrolled = on_cpu and cost.plain_convolution
    streamed_steps = None
    if unrolled or steps > most_steps or items.nbytes * sharing_memory > memory / 2:
        step_bytes = lanes * items_per_step * items.nbytes / len(items)
        longest = 1 if unrolled else min(most_steps, _BYTES_PER_STREAMED_CALL / step_bytes)
        streamed_steps = math.ceil(steps / math.ceil(steps / max(1, int(longest))))
    return Layout(
        devices=devices,
        shards=shards,
        together=_largest_divisor(own_lanes, at_once),
        streamed_steps=streamed_steps,
        unrolled=unrolled,
    )


def _devices(
    hardware: Hardware, lanes: int, fitting: int, on_cpu: bool
) -> tuple[tuple[Any, ...], int]:
    """Returns the devices to use, and the number that share each batch."""
    available = tuple(jax.local_devices())
    count = hardware.devices or len(available)
    if count > len(available):
        hint = " On a CPU, set JAX_NUM_CPU_DEVICES before JAX starts." if on_cpu else ""
        raise InputError(f"{count} devices were asked for, but JAX sees {len(available)}.{hint}")
    if jax.process_count() > 1:
        if count < len(available) or hardware.split == "seeds":
            raise InputError(
                "Across hosts, all devices share each batch. Drop --devices and --split."
            )
        return available, jax.device_count()
    if hardware.split == "batch":
        return available[:count], count
    if hardware.split == "seeds" or (on_cpu and hardware.devices is None):
        # CPU devices share their cores and memory: leaving some out costs nothing.
        return available[: _largest_divisor(lanes, min(count, fitting) if on_cpu else count)], 1
    # Whole lanes need no communication, so they win whenever they fill the devices evenly.
    return available[:count], 1 if lanes % count == 0 else count


def _largest_divisor(number: int, most: int) -> int:
    return max(n for n in range(1, min(number, most) + 1) if number % n == 0)


def _device_memory() -> int:
    if statistics := jax.local_devices()[0].memory_stats():
        return statistics["bytes_limit"]
    if sys.platform == "win32":
        return 8 * 2**30
    import resource

    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    cgroup = Path("/sys/fs/cgroup/memory.max")
    container = cgroup.read_text().strip() if cgroup.exists() else ""
    process, _ = resource.getrlimit(resource.RLIMIT_DATA)
    limits = (physical, int(container) if container.isdigit() else 0, process)
    return min(limit for limit in limits if limit > 0)
