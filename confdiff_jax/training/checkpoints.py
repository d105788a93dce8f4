"""Checkpoints: `epoch-N/` holds the arrays, saved by Orbax, and `checkpoint.json`."""

import shutil
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.training import hosts

_FORMAT, _VERSION = "confdiff-checkpoint", 1
_RECORD = "checkpoint.json"
_METADATA_BYTES = 2**16
_KEPT = 2  # The older one is used if the newest is damaged.


class Checkpoint(NamedTuple):
    """Training after some epochs. The state's first axis is over lanes, whatever the devices."""

    state: Any
    history: list[dict[str, list[float]]]
    seconds: float


def save(folder: Path, checkpoint: Checkpoint) -> None:
    """Adds a checkpoint, and removes old ones. Only one with a `checkpoint.json` is complete."""
    if not hosts.is_leader():
        return
    path = folder.resolve() / f"epoch-{len(checkpoint.history):06d}"
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    arrays = _named_arrays(checkpoint.state)
    # When a write fails, Orbax's other threads print tracebacks.
    files.check_room(path, _METADATA_BYTES + sum(array.nbytes for array in arrays.values()))
    try:
        _checkpointer().save(path / "arrays", arrays)
    except ValueError as error:  # How Orbax reports a full disk.
        raise OSError(f"Cannot write the checkpoint {path}: {error}") from error
    content: dict[str, Any] = {"history": checkpoint.history, "seconds": checkpoint.seconds}
    content |= {"crc32": _checksum(arrays), "files": _file_checksums(path)}
    files.write_document(path / _RECORD, _FORMAT, _VERSION, content, sealed=True)
    for old in set(folder.resolve().glob("epoch-*")) - set(_newest_first(folder)[:_KEPT]):
        shutil.rmtree(old)


def restore(folder: Path, like: Any) -> Checkpoint:
    """Returns the newest sound checkpoint, with a state shaped `like`."""
    state = like

    def read_newest() -> Any:
        nonlocal state
        for path in _newest_first(folder):
            try:
                state, record = _read(path, like)
                return record
            except files.NewerFormatError:
                raise
            except Exception as error:  # Orbax raises many kinds for damaged files.
                notice(f"The checkpoint {path} cannot be used: {str(error)[:300]}")
        raise InputError(f"No checkpoint in {folder} is sound. Delete it to start again.")

    record = hosts.on_leader(read_newest)
    return Checkpoint(hosts.share_arrays(state), record["history"], record["seconds"])


def exists(folder: Path) -> bool:
    """Says whether there is anything to resume from."""
    return hosts.on_leader(lambda: bool(_newest_first(folder)))


def _read(path: Path, like: Any) -> tuple[Any, dict[str, Any]]:
    record = files.read_document(path / _RECORD, _FORMAT, _VERSION, sealed=True)
    # Orbax must not meet a damaged file: when one read fails, its other threads print tracebacks.
    found = _file_checksums(path)
    for name, checksum in record.get("files", {}).items():  # The first release recorded none.
        if found.get(name) != checksum:
            raise InputError(f"its file {name} is {'damaged' if name in found else 'missing'}.")
    expected = _named_arrays(like)
    arrays = _checkpointer().restore(path / "arrays", expected)
    for name, array in expected.items():
        if arrays[name].shape != array.shape:  # Orbax lets this pass.
            raise InputError(f"{name} has shape {arrays[name].shape}, not {array.shape}.")
    if _checksum(arrays) != record["crc32"]:
        raise InputError("its arrays do not match their checksum.")
    leaves = [arrays[name] for name in expected]
    return jax.tree.unflatten(jax.tree.structure(like), leaves), record


def _newest_first(folder: Path) -> list[Path]:
    records = folder.resolve().glob(f"epoch-*/{_RECORD}")
    return sorted((record.parent for record in records), reverse=True)


def _named_arrays(state: Any) -> dict[str, np.ndarray]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), total)
    return total


def _file_checksums(path: Path) -> dict[str, int]:
    return {
        file.relative_to(path).as_posix(): zlib.crc32(file.read_bytes())
        for file in sorted((path / "arrays").rglob("*"))
        if file.is_file()
    }


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # Slow to import, and a short run may never save.

    alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
