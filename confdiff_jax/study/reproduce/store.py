"""The finished cells in a folder: one small file each, keyed by the cell's whole config."""

from pathlib import Path
from typing import Any

from confdiff_jax import files
from confdiff_jax.errors import InputError
from confdiff_jax.progress import notice
from confdiff_jax.study import identity, presets
from confdiff_jax.study.config import Config
from confdiff_jax.study.result import Result


def settings_of(config: Config) -> dict[str, Any]:
    """Returns a cell's settings. It needs no data, so stored results can be shown anywhere."""
    protocol = presets.protocol_of(config.dataset)
    return identity.settings(presets.resolve(config, protocol.item_shape, protocol.classes))


class Store:
    """Several processes may fill one store at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, settings: dict[str, Any]) -> Path:
        """Returns the file of the cell with these settings."""
        return self.folder / "cells" / f"{identity.name_of(settings)}.json"

    def get(self, settings: dict[str, Any]) -> Result | None:
        """Returns the result of exactly these settings. A damaged file counts as missing."""
        return _read(self.path(settings))

    def nearest(self, settings: dict[str, Any]) -> Result | None:
        """Returns that result, or else the longest run that differs only in seeds and epochs."""
        if exact := self.get(settings):
            return exact
        path, length = self.path(settings), {name: settings[name] for name in ("seeds", "epochs")}
        others = map(_read, sorted(path.parent.glob(f"{path.stem.rpartition('-')[0]}-*.json")))
        alike = [r for r in others if r and self.path({**r.config, **length}) == path]
        return max(alike, key=lambda r: (r.config["epochs"], r.config["seeds"]), default=None)


def _read(path: Path) -> Result | None:
    try:
        return Result.load(path)
    except FileNotFoundError:
        return None
    except files.NewerFormatError:
        raise
    except InputError as error:
        notice(f"{error} It counts as not run.")
        return None
