"""`run`: one experiment, kept in a folder so that it can be resumed."""

import time
from pathlib import Path

from confdiff_jax._support import progress
from confdiff_jax.papers import folder, identity
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.papers.result import Result
from confdiff_jax.training import hosts, machine

_LONG_RUN_SECONDS = 2 * 3600


def run(config: Config) -> Result:
    """Runs the experiment: labeller, pairs, all seeds together, and the test accuracy.

    With `config.out`, the same call resumes a run that was cut short, and returns the stored
    result of one that has finished.
    """
    started = time.perf_counter()
    experiment = Experiment.prepare(config)
    return run_prepared(experiment, None if config.out is None else Path(config.out), started)


def run_prepared(
    experiment: Experiment, out: Path | None, started: float, labellers: Path | None = None
) -> Result:
    """Does what `run` does after the data are loaded. `started` is on `time.perf_counter`.

    `labellers` is a folder of them that several runs share.
    """
    if out is None:
        result = _train(experiment, started)
    else:
        result = _in_folder(experiment, out, started, labellers or out / folder.LABELLERS)
    if hosts.is_leader():
        for warning in result.warnings:
            progress.notice(f"Warning: {warning}")
    return result


def _in_folder(experiment: Experiment, out: Path, started: float, labellers: Path) -> Result:
    with folder.claimed(out, identity.settings(experiment.config)):
        if result := folder.finished(out):
            _tell(experiment, f"{out} already holds this run's result.")
            return result
        checkpoints = out / folder.CHECKPOINTS
        result = _train(experiment, started, checkpoints=checkpoints, labellers=labellers)
        hosts.on_leader(lambda: folder.write_outputs(out, result))
        return result


def _train(experiment: Experiment, started: float, **folders: Path) -> Result:
    seconds = experiment.flops() / machine.assumed_flops_per_second()
    # An accelerator's speed is too uncertain to assume, and its first steps soon show it.
    if machine.is_cpu() and seconds > _LONG_RUN_SECONDS:
        advice = "Fewer --epochs, --pairs or --seeds shorten it."
        if experiment.config.preset != "fast":
            advice = "--preset fast takes minutes."
        _tell(
            experiment,
            f"This run will take many hours on this machine: roughly {progress.duration(seconds)}. "
            f"{advice} It goes on as you asked.",
        )
    return experiment.carry_out(experiment.workspace(**folders), started)


def _tell(experiment: Experiment, message: str) -> None:
    if hosts.is_leader() and not experiment.config.quiet:
        progress.notice(message)
