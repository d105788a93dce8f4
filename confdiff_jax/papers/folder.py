"""A run's output folder: claiming it, and the files that it ends up with."""

import contextlib
import csv
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from confdiff_jax._support import files, replacing
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.papers import identity
from confdiff_jax.papers.curves import draw_learning_curves
from confdiff_jax.papers.result import Result
from confdiff_jax.training import hosts

CONFIG, EPOCHS, RESULT, CURVES = "config.json", "epochs.csv", "result.json", "learning_curves.png"
CHECKPOINTS, LABELLERS = "checkpoints", "labellers"
_OUTPUTS = (EPOCHS, RESULT, CURVES, CHECKPOINTS)
_EPOCHS_HEADER = r"epoch,seed(,(risk|term_\w+|held_out_loss|test_accuracy|test_recall))+"
_FORMAT, _VERSION = "confdiff-config", 1


@contextlib.contextmanager
def claimed(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Holds the folder for one process and one config. The lock dies with its process."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)

    def claim() -> None:
        files.check_writable(folder)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another process is using {folder}. Wait for it, or choose another --out."
            ) from None
        _record_config(folder, settings)

    try:
        hosts.on_leader(claim)
        yield
    finally:
        lock.release()


def finished(folder: Path) -> Result | None:
    """Returns the result that the folder holds. A damaged one is made again from the checkpoint."""

    def read() -> Any:
        history = _read_epochs(folder / EPOCHS)
        if history and (folder / RESULT).exists():
            try:
                return Result.load(folder / RESULT).to_dict(), history
            except files.NewerFormatError:
                raise
            except InputError as error:
                notice(f"The result in {folder} cannot be read, so it is made again: {error}")
        replacing.check_table(folder / EPOCHS, _EPOCHS_HEADER)
        return None

    if (found := hosts.on_leader(read)) is None:
        return None
    history = {name: np.array(values) for name, values in found[1].items()}
    return dataclasses.replace(Result.from_dict(found[0]), history=history)


def write_outputs(folder: Path, result: Result) -> None:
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
