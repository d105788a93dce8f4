"""Setting JAX up for a command. Only commands do this: the library leaves JAX's settings alone."""

import contextlib
import ctypes
import os
import platform
import signal
import sys
from pathlib import Path

import click

from confdiff_jax._support import files, stopping
from confdiff_jax._support.errors import InputError
from confdiff_jax.cli.flag_groups import together

_MOST_CPU_DEVICES = 16
_HEARTBEAT_SECONDS = 30
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.

HOST_FLAGS = ("distributed", "coordinator", "processes", "process_id")
# The flags that say where an experiment's data are, and on what it runs.
machine_options = together(
    click.option(
        "--data-dir", type=Path, help="One folder for each data set.  [env: CONFDIFF_DATA_DIR]"
    ),
    click.option(
        "--mirror", metavar="URL", help="Download from URL/DATASET/FILE.  [env: CONFDIFF_MIRROR]"
    ),
    click.option("--devices", type=int, help="Devices to use on this host.  [default: all]"),
    click.option(
        "--distributed", is_flag=True, help="Join the other hosts of a Slurm job or TPU pod."
    ),
    click.option(
        "--coordinator", metavar="HOST:PORT", help="Join other hosts at process 0's address."
    ),
    click.option(
        "--processes", type=click.IntRange(1), help="With --coordinator: how many take part."
    ),
    click.option(
        "--process-id", type=click.IntRange(0), help="With --coordinator: which one this is."
    ),
)


def start_jax(
    *,
    lanes: int = 1,
    devices: int | None = None,
    distributed: bool = False,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
) -> None:
    """Chooses the CPU's devices, and turns on the compilation cache or joins other hosts.

    A CPU gets one device for each lane, which keeps its cores busier than threads inside one
    operation do. Settings that the user made in JAX's own variables are left as they are.
    """
    import jax

    if (coordinator, processes, process_id).count(None) not in (0, 3):
        raise InputError("--coordinator, --processes and --process-id go together.")
    if processes is not None and process_id is not None and process_id >= processes:
        raise InputError(f"--process-id counts from 0, so it must be below {processes}.")
    many_hosts = distributed or coordinator is not None

    chosen = jax.config.jax_num_cpu_devices > 0 or "device_count" in os.environ.get("XLA_FLAGS", "")  # type: ignore[attr-defined]
    if not chosen:
        count = devices or (1 if many_hosts else min(lanes, _MOST_CPU_DEVICES))
        # It is too late once a pretrained encoder has run, and one device is only slower.
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", count)
    if many_hosts:
        _join_hosts(coordinator, processes, process_id)
    else:
        # With many hosts, JAX lets only process 0 write the cache. On a resume that one would skip
        # a compilation in which the others wait for it.
        _cache_compilations()


def keep_freed_memory() -> None:
    """Stops glibc from returning freed memory to the kernel. Call it before JAX starts its threads.

    On a CPU, XLA allocates a program's working memory anew in each call. A ResNet needs gigabytes,
    and faulting those pages in again takes a tenth to a third of each step.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
        mallopt(_M_ARENA_MAX, 1)  # Only the main arena can grow past 64 MB.


def _join_hosts(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    import jax

    _keep_stdout_for_results()
    if coordinator:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            # By default it would listen on every interface, and probe for a cloud.
            coordinator_bind_address=coordinator,
            cluster_detection_method="deactivate",
            heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
        )
    else:
        try:
            jax.distributed.initialize(
                local_device_ids=_gpus_of_a_whole_slurm_node(),
                heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
            )
        except ValueError as error:
            raise InputError(
                "--distributed found no Slurm job or TPU pod. Use --coordinator instead."
            ) from error
    # JAX's preemption service has replaced our handler, and would swallow the signal.
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))

    from confdiff_jax.training import hosts

    hosts.on_any_host(False)  # On CPUs, a first exchange fails if hosts reach it 30 seconds apart.


def _gpus_of_a_whole_slurm_node() -> list[int] | None:
    """Returns all of a node's GPUs if it runs one task. JAX would give that task only the first."""
    tasks, nodes = os.environ.get("SLURM_NTASKS"), os.environ.get("SLURM_STEP_NUM_NODES")
    if tasks != nodes or "JAX_LOCAL_DEVICE_IDS" in os.environ:
        return None
    return list(range(int(os.environ.get("SLURM_GPUS_ON_NODE", 0)))) or None


def exit_if_hosts_are_lost(error: Exception) -> None:
    """Ends the process at once. An ordinary exit would wait for a host that is gone, then abort."""
    hosts = sys.modules.get("confdiff_jax.training.hosts")
    if hosts and hosts.is_lost(error):
        click.echo(
            f"Error: Another host stopped, or a device failed ({error!s:.300}). "
            "Run the same command on every host to resume.",
            err=True,
        )
        os._exit(1)


def exit_unless_hosts_agreed(stop: stopping.Terminated) -> None:
    """Ends one of many hosts at once, since an ordinary exit would wait for those that go on."""
    hosts = sys.modules.get("confdiff_jax.training.hosts")
    if hosts and hosts.are_many() and not stop.is_agreed:
        os._exit(stopping.EXIT_CODE)


def _keep_stdout_for_results() -> None:
    """Sends what native code prints to stderr, since the CPU's collectives greet on stdout."""
    sys.stdout.flush()
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding)
    os.dup2(2, 1)


def _cache_compilations() -> None:
    import jax

    folder = files.cache_dir() / "compiled"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # Compiling again is only slower.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
