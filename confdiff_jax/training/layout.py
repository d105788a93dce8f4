"""How lanes and batches are spread over devices."""

import dataclasses
import math
from typing import Any

import jax

from confdiff_jax._support.errors import InputError
from confdiff_jax.models.chunks import largest_divisor
from confdiff_jax.training import machine
from confdiff_jax.training.cost import Cost

_USABLE_SHARE_OF_MEMORY = 0.6
_COPIES_OF_THE_WEIGHTS = 7  # Themselves, their gradient, Adam's two, average, teacher and best.
# A CPU's call cannot be interrupted and shows no progress, so none should run for minutes.
_FLOPS_PER_CPU_CORE_AND_CALL = 1e12
_BYTES_PER_STREAMED_CALL = 32 * 2**20
_EXCHANGES_PER_LAYER = 3  # BatchNorm's mean, its variance, and their gradients.
_EXCHANGES_PER_STEP = 3  # The scores, their gradient, and the weights' gradient.
_EFFICIENCY_ON_PART_OF_A_BATCH = 0.8  # Assumed: smaller operations fill a device less well.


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
        lanes: the number of models to train, without any that only pad the last device.
        shards: the devices, on all hosts, that share each batch. With 1, each has its own lanes.
        together: how many of a device's lanes `vmap` runs at once. Such groups take turns.
        siblings: so many neighbours among those see the same batches, which are gathered once.
        streamed_steps: None keeps the items on the device, and runs an epoch in one call.
            Otherwise the host feeds this many steps to each call.
        unrolled: the groups take turns in straight-line code, not in a loop.
    """

    devices: tuple[Any, ...]
    lanes: int
    shards: int
    together: int
    siblings: int = 1
    streamed_steps: int | None = None
    unrolled: bool = False

    def describe(self, lane: str) -> str:
        """Returns the choice of devices in words, where `lane` says what a lane is."""
        available = f"{jax.device_count()} {self.devices[0].platform.upper()} devices"
        if self.shards > 1:
            return f"{self.shards} of {available} share each batch"
        if len(self.devices) == 1:
            return f"1 of {available} trains {'the' if self.lanes == 1 else 'every'} {lane}"
        each = math.ceil(self.lanes / len(self.devices))
        most = "up to " if self.lanes % len(self.devices) else ""
        return f"{len(self.devices)} of {available} train whole {lane}s, {most}{each} each"


def plan(
    hardware: Hardware,
    cost: Cost,
    items: Any,
    *,
    lanes: int,
    steps: int,
    items_per_step: int,
    siblings: int = 1,
) -> Layout:
    """Chooses a layout from sizes alone, so that the same command always gets the same one."""
    on_cpu = machine.is_cpu()
    memory = _USABLE_SHARE_OF_MEMORY * (hardware.memory or machine.device_memory())
    lane_bytes = items_per_step * cost.activation_bytes + _COPIES_OF_THE_WEIGHTS * cost.weight_bytes
    # Half is kept for the items. On a CPU, where each device has a copy, lanes get what they leave.
    for_items = min(memory / 2, items.nbytes * jax.local_device_count()) if on_cpu else memory / 2
    lanes_that_fit = int((memory - for_items) // lane_bytes)

    devices, shards = _devices(hardware, cost, lanes, items_per_step, lanes_that_fit)
    sharing_memory = len(devices) if on_cpu else 1
    own_lanes = lanes if shards > 1 else math.ceil(lanes / len(devices))
    # Under vmap a convolution becomes a grouped one, which is slow on every backend.
    at_once = 1 if cost.convolves else max(1, lanes_that_fit) * shards // sharing_memory

    step_flops = lanes * items_per_step * cost.flops
    call_flops = _FLOPS_PER_CPU_CORE_AND_CALL * machine.cpu_cores()
    most_steps = call_flops / step_flops if on_cpu else math.inf
    unrolled = on_cpu and cost.plain_convolution
    streamed_steps = None
    if unrolled or steps > most_steps or items.nbytes * sharing_memory > memory / 2:
        step_bytes = lanes * items_per_step * items.nbytes / len(items)
        longest = 1 if unrolled else min(most_steps, _BYTES_PER_STREAMED_CALL / step_bytes)
        streamed_steps = math.ceil(steps / math.ceil(steps / max(1, int(longest))))
    together = largest_divisor(own_lanes, at_once)
    return Layout(
        devices=devices,
        lanes=lanes,
        shards=shards,
        together=together,
        siblings=math.gcd(siblings, together),
        streamed_steps=streamed_steps,
        unrolled=unrolled,
    )


def _devices(
    hardware: Hardware, cost: Cost, lanes: int, items_per_step: int, lanes_that_fit: int
) -> tuple[tuple[Any, ...], int]:
    """Returns the devices to use, and the number that share each batch."""
    available, on_cpu = tuple(jax.local_devices()), machine.is_cpu()
    count, split = hardware.devices or len(available), hardware.split
    if count > len(available):
        hint = " On a CPU, set JAX_NUM_CPU_DEVICES before JAX starts." if on_cpu else ""
        raise InputError(f"{count} devices were asked for, but JAX sees {len(available)}.{hint}")
    if jax.process_count() > 1:
        if count < len(available) or split == "seeds":
            raise InputError(
                "Across hosts, all devices share each batch. Drop --devices and --split."
            )
        return available, jax.device_count()

    # A CPU's devices share its memory, so only so many of them can hold a lane of their own.
    with_own_lanes = min(count, max(1, lanes_that_fit)) if on_cpu else count
    if split == "auto" and on_cpu and hardware.devices is None:
        return available[: _cpu_devices(cost, lanes, with_own_lanes)], 1
    if split == "auto":
        shared = _seconds_sharing_batches(cost, lanes, items_per_step, count)
        whole = _seconds_with_whole_lanes(cost, lanes, items_per_step, with_own_lanes)
        split = "batch" if shared < whole or not lanes_that_fit else "seeds"
    if split == "batch":
        return available[:count], count
    lanes_on_each = math.ceil(lanes / with_own_lanes)
    return available[: math.ceil(lanes / lanes_on_each)], 1


def _cpu_devices(cost: Cost, lanes: int, most: int) -> int:
    """Returns how many of a CPU's devices, which share its cores, should train whole lanes."""
    # An unused device costs nothing, but a padding lane does.
    without_padding = largest_divisor(lanes, most)
    if not cost.convolves:
        return without_padding
    # A convolution's products are too small to share out, so a lone device leaves cores idle.
    return max(without_padding, min(2, lanes, most, machine.cpu_cores()))


def _seconds_with_whole_lanes(cost: Cost, lanes: int, items_per_step: int, devices: int) -> float:
    """Estimates a step of all lanes. The device with the most lanes sets the pace."""
    flops = math.ceil(lanes / devices) * items_per_step * cost.flops
    return flops / machine.speeds().flops_per_second


def _seconds_sharing_batches(cost: Cost, lanes: int, items_per_step: int, devices: int) -> float:
    """Estimates a step of all lanes. The work divides evenly, but the devices must communicate."""
    speeds = machine.speeds()
    flops = lanes * items_per_step * cost.flops / devices / _EFFICIENCY_ON_PART_OF_A_BATCH
    turns = lanes if cost.convolves else 1  # Lanes under vmap share their exchanges.
    exchanges = turns * (_EXCHANGES_PER_LAYER * cost.layers + _EXCHANGES_PER_STEP)
    gradient_bytes = lanes * 2 * cost.weight_bytes * (devices - 1) / devices  # A ring all-reduce.
    return (
        flops / speeds.flops_per_second
        + exchanges * speeds.seconds_per_exchange
        + gradient_bytes / speeds.bytes_per_second
    )
