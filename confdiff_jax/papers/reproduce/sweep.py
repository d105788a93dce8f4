"""Runs the cells that a store lacks. Each is stored at once, and a failure stops no other."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import filelock

from confdiff_jax._support.progress import duration, notice
from confdiff_jax.papers import labeller, presets
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.experiment import Experiment, expected_flops
from confdiff_jax.papers.reproduce.store import Store, resolved, settings_of
from confdiff_jax.papers.result import Result
from confdiff_jax.training import hosts, machine

_WORK = "work"  # Labellers and the checkpoints of unfinished cells. Safe to delete.


def missing(configs: Sequence[Config], store: Store) -> list[Config]:
    """Returns the configs that have no result yet."""
    return [config for config in configs if not _is_stored(config, store)]


def sweep(configs: Sequence[Config], store: Store) -> dict[str, str]:
    """Fills the store, and returns the error of each cell that failed, by its name."""
    failures, todo = {}, missing(configs, store)
    tell = notice if hosts.is_leader() else lambda message: None
    tell(f"{len(configs) - len(todo)} of {len(configs)} cells are already stored.")
    for number, config in enumerate(todo, 1):
        name = store.path(settings_of(config)).stem
        try:
            outcome = "left to another process"
            if result := _run_cell(config, store, name):
                outcome = "\n  Warning: ".join([str(result.accuracy), *result.warnings])
        except Exception as error:  # A user's own method can raise anything.
            if hosts.is_lost(error):
                raise
            failures[name] = f"{type(error).__name__}: {error}"
            outcome = f"failed with {failures[name]}"
        tell(f"[{number}/{len(todo)}] {name}: {outcome}")
    return failures


def forecast(configs: Sequence[Config], store: Store) -> str:
    """Lists the missing cells, each with a rough time. A shared labeller is counted once."""
    lines, total, labellers, rate = [], 0.0, set(), machine.assumed_flops_per_second()
    for config in missing(configs, store):
        protocol, whole = presets.protocol_of(config.dataset), resolved(config)
        shared = presets.method_of(config).uses_labeller and labeller.name_of(whole)
        flops = expected_flops(
            whole, protocol.item_shape, protocol.split, with_labeller=shared not in labellers
        )
        labellers.add(shared)
        total += flops / rate
        lines.append(f"{duration(flops / rate):>10}  {store.path(settings_of(config)).stem}")
    summary = (
        f"{len(lines)} of {len(configs)} cells to run, in roughly {duration(total)} at an assumed "
        f"{rate / 1e12:.3g} TFLOP/s. A long cell measures its own."
    )
    return "\n".join([*lines, summary])


def _is_stored(config: Config, store: Store) -> bool:
    return hosts.on_leader(lambda: store.covers(settings_of(config)))


def _run_cell(config: Config, store: Store, name: str) -> Result | None:
    work = store.folder / _WORK
    with contextlib.ExitStack() as held:
        is_ours = hosts.on_leader(lambda: _try_lock(held, work / f"{name}.lock"))
        if not is_ours or _is_stored(config, store):
            return None
        experiment = Experiment.prepare(config)
        folders = {"checkpoints": work / name, "labellers": work / "labellers"}
        result = experiment.carry_out(experiment.workspace(**folders, only_result=True))
        hosts.on_leader(lambda: result.save(store.path(result.config)))
        hosts.on_leader(lambda: shutil.rmtree(work / name, ignore_errors=True))
        return result


def _try_lock(held: contextlib.ExitStack, path: Path) -> bool:
    try:
        held.enter_context(filelock.FileLock(path, blocking=False))
    except filelock.Timeout:
        return False
    return True
