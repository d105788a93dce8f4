"""`run`: one experiment, kept in a folder so that it can be resumed."""

import contextlib
import csv
import dataclasses
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from confdiff_jax._support import files, replacing
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import duration, notice
from confdiff_jax.papers import identity, own_settings, presets
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.curves import draw_learning_curves
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.papers.result import RESULT, Result
from confdiff_jax.papers.workspace import OnStageEpoch
from confdiff_jax.training import hosts, machine
from confdiff_jax.training.loop import History

_LONG_RUN_SECONDS = 2 * 3600
CONFIG, EPOCHS, CURVES = "config.json", "epochs.csv", "learning_curves.png"
CHECKPOINTS, LABELLERS, TENSORBOARD = "checkpoints", "labellers", "tensorboard"
_OUTPUTS = (EPOCHS, RESULT, CURVES, CHECKPOINTS)
_EPOCHS_HEADER = r"epoch,seed(,(risk|term_\w+|held_out_loss|test_accuracy|test_recall))+"
_FORMAT, _VERSION = "confdiff-config", 1

OnEpoch = Callable[[dict[str, Any]], object]


def run(config: Config, on_epoch: OnEpoch | None = None) -> Result:
    """Runs the experiment: labeller, pairs, all seeds together, and the test accuracy.

    With `config.out`, the same call resumes a run that was cut short, and returns the stored
    result of one that has finished.

    `on_epoch` gets a dict after each epoch that the method trains: its `stage`, the `epoch` from 1,
    the `seeds`, and each column of `epochs.csv` as a list with a value for each seed.
    """
    started, out = time.perf_counter(), None if config.out is None else Path(config.out)
    if config.tensorboard and out is None:
        raise InputError("tensorboard=True needs a folder to write in. Give one as out.")
    experiment = Experiment.prepare(config)
    introduce(experiment)
    return run_prepared(experiment, out, started, on_epoch=on_epoch)


def introduce(experiment: Experiment) -> None:
    """Says what was chosen for a user's own data."""
    config = experiment.config
    if config.has_own_data:
        _tell(experiment, own_settings.describe(config, config.dataset, experiment.tasks[0]))


def run_prepared(
    experiment: Experiment,
    out: Path | None,
    started: float,
    labellers: Path | None = None,
    on_epoch: OnEpoch | None = None,
) -> Result:
    """Does what `run` does after the data are loaded. `started` is on `time.perf_counter`.

    `labellers` is a folder of them that several runs share.
    """

    def tell_caller(stage: str, history: History) -> None:
        if on_epoch:
            figures = {name: list(values) for name, values in history[-1].items()}
            seeds = list(experiment.config.seed_numbers)
            on_epoch({"stage": stage, "epoch": len(history), "seeds": seeds, **figures})

    if out is None:
        result = _train(experiment, started, on_epoch=tell_caller)
    else:
        result = _in_folder(experiment, out, started, labellers or out / LABELLERS, tell_caller)
    if hosts.is_leader():
        for warning in result.warnings:
            notice(f"Warning: {warning}")
    return result


def _in_folder(
    experiment: Experiment, out: Path, started: float, labellers: Path, on_epoch: OnStageEpoch
) -> Result:
    config = experiment.config
    with _claimed(out, identity.settings(config)), _log_for_tensorboard(config, out) as log:

        def log_and_tell(stage: str, history: History) -> None:
            log(stage, history)
            on_epoch(stage, history)

        if result := _finished(out, presets.model_of(config)):
            _tell(experiment, f"{out} already holds this run's result.")
        else:
            folders = {"checkpoints": out / CHECKPOINTS, "labellers": labellers}
            result = _train(experiment, started, **folders, on_epoch=log_and_tell)
            hosts.on_leader(lambda: _write_outputs(out, result))
        if config.tensorboard and not (out / TENSORBOARD).exists():  # No epoch was left to train.
            epochs = zip(*result.history.values(), strict=True)
            log("method", [dict(zip(result.history, each, strict=True)) for each in epochs])
        return result


def _log_for_tensorboard(
    config: Config, out: Path
) -> contextlib.AbstractContextManager[OnStageEpoch]:
    if not (config.tensorboard and hosts.is_leader()):
        return contextlib.nullcontext(lambda stage, history: None)
    from confdiff_jax.papers import tensorboard

    return tensorboard.writer(out / TENSORBOARD, config.seed_numbers)


def _train(experiment: Experiment, started: float, **options: Any) -> Result:
    seconds = experiment.flops() / machine.assumed_flops_per_second()
    # An accelerator's speed is too uncertain to assume, and its first steps soon show it.
    if machine.is_cpu() and seconds > _LONG_RUN_SECONDS:
        advice = "Fewer --epochs, --pairs or --seeds shorten it."
        if experiment.config.preset != "fast":
            advice = "--preset fast takes minutes."
        _tell(
            experiment,
            f"This run will take many hours on this machine: roughly {duration(seconds)}. "
            f"{advice} It goes on as you asked.",
        )
    return experiment.carry_out(experiment.workspace(**options), started)


def _tell(experiment: Experiment, message: str) -> None:
    if hosts.is_leader() and not experiment.config.quiet:
        notice(message)


@contextlib.contextmanager
def _claimed(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Holds the folder for one process and one config. The lock dies with its process."""
    if_taken = f"Another process is using {folder}. Wait for it, or choose another --out."

    def claim() -> None:
        files.check_writable(folder)
        held.enter_context(files.locked(folder / ".lock", if_taken=if_taken))
        _record_config(folder, settings)

    with contextlib.ExitStack() as held:
        hosts.on_leader(claim)
        yield


def _finished(folder: Path, model: Any) -> Result | None:
    """Returns the result that the folder holds. A damaged one is made again from the checkpoint."""
    networks = None  # They are too large to share, so of many hosts only the first has them.

    def read() -> Any:
        nonlocal networks
        history = _read_epochs(folder / EPOCHS)
        if history and (folder / RESULT).exists():
            try:
                result = Result.load(folder / RESULT, model)
                networks = result.networks
                return result.to_dict(), history
            except files.NewerFormatError:
                raise
            except InputError as error:
                notice(f"The result in {folder} cannot be read, so it is made again: {error}")
        replacing.check_table(folder / EPOCHS, _EPOCHS_HEADER)
        return None

    if (found := hosts.on_leader(read)) is None:
        return None
    history = {name: np.array(values) for name, values in found[1].items()}
    return dataclasses.replace(Result.from_dict(found[0]), history=history, networks=networks)


def _write_outputs(folder: Path, result: Result) -> None:
    """Writes the result last, since it marks the run as finished."""
    lines = [",".join(["epoch", "seed", *result.history])]
    for epoch, lane in np.ndindex(result.history["risk"].shape):
        values = ",".join(f"{curve[epoch, lane]:.9g}" for curve in result.history.values())
        lines.append(f"{epoch + 1},{result.config['seed'] + lane},{values}")
    files.write_text(folder / EPOCHS, "\n".join(lines) + "\n")
    draw_learning_curves(result, folder / CURVES)
    result.save(folder / RESULT)


def _read_epochs(path: Path) -> dict[str, list[list[float]]]:
    """The file is written whole or not at all, so one that cannot be read was likely edited."""
    if not path.exists() or not path.stat().st_size:
        return {}
    try:
        rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
        seeds = len({int(row["seed"]) for row in rows})
        return {
            name: np.array([row[name] for row in rows], np.float32).reshape(-1, seeds).tolist()
            for name in list(rows[0])[2:]
        }
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} was edited or is damaged. Move or delete it, and it is made again."
        ) from error


def _record_config(folder: Path, settings: dict[str, Any]) -> None:
    path, environments = folder / CONFIG, []
    if path.exists():
        stored = files.read_document(path, _FORMAT, _VERSION)
        _refuse_another_config(folder, stored.get("config", {}), settings)
        environments = stored.get("environments", [])
    elif foreign := [name for name in _OUTPUTS if (folder / name).exists()]:
        raise InputError(f"{folder / foreign[0]} is not from a run of ours. Choose another --out.")
    if (environment := identity.environment()) not in environments:
        content = {"config": settings, "environments": [*environments, environment]}
        files.write_document(path, _FORMAT, _VERSION, content)


def _refuse_another_config(folder: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    old, new = identity.essentials(stored), identity.essentials(wanted)
    changes = [
        f"{name} is {stored.get(name)} there and {wanted.get(name)} here"
        for name in sorted((old.keys() | new.keys()) - {identity.PROCEDURE_VERSION})
        if old.get(name) != new.get(name)
    ]
    if changes:
        raise InputError(
            f"{folder} holds a run with another config: {'; '.join(changes)}. "
            "Choose another --out, or delete that folder."
        )
