"""The finished cells in a folder: one small file each, keyed by the cell's whole config."""

from pathlib import Path
from typing import Any

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.papers import identity, presets
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.result import Result


def resolved(config: Config) -> Config:
    """Fills in a cell's config. It needs no data, so stored results can be shown anywhere."""
    protocol = presets.protocol_of(config.dataset)
    return presets.resolve(config, protocol.item_shape, protocol.classes)


def settings_of(config: Config) -> dict[str, Any]:
    """Returns the settings that a cell is stored under."""
    return identity.settings(resolved(config))


class Store:
    """Several processes may fill one store at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._reported: set[Path] = set()

    def path(self, settings: dict[str, Any]) -> Path:
        """Returns the file of the cell with these settings."""
        return self.folder / "cells" / f"{identity.name_of(settings)}.json"

    def get(self, settings: dict[str, Any]) -> Result | None:
        """Returns the result of exactly these settings. A damaged file counts as missing."""
        return self._read(self.path(settings))

    def nearest(self, settings: dict[str, Any]) -> Result | None:
        """Returns that result, or else a run that differs only in seeds and epochs.

        One of the same epochs comes first, then the longest, then that with the most seeds.
        """
        if exact := self.get(settings):
            return exact
        path, length = self.path(settings), {name: settings[name] for name in ("seeds", "epochs")}
        others = map(self._read, sorted(path.parent.glob(f"{path.stem.rpartition('-')[0]}-*.json")))
        alike = [r for r in others if r and self.path({**r.config, **length}) == path]

        def rank(result: Result) -> tuple[bool, int, int]:
            epochs = result.config["epochs"]
            return epochs == settings["epochs"], epochs, result.config["seeds"]

        return max(alike, key=rank, default=None)

    def covers(self, settings: dict[str, Any]) -> bool:
        """Says whether the cell is stored, with its seeds or with more."""
        found = self.nearest(settings)
        return (
            found is not None
            and found.config["epochs"] == settings["epochs"]
            and found.config["seeds"] >= settings["seeds"]
        )

    def _read(self, path: Path) -> Result | None:
        try:
            return Result.load(path)
        except FileNotFoundError:
            return None
        except files.NewerFormatError:
            raise
        except InputError as error:
            if path not in self._reported:  # Each of its missing neighbours reads it too.
                self._reported.add(path)
                notice(f"{error} It counts as not run.")
            return None
