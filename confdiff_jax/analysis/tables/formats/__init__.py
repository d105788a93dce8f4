"""One module per file format. Each has `blocks(path, options)`, which yields `Block`s."""

import dataclasses

import numpy as np
import pyarrow as pa

from confdiff_jax._support.errors import InputError

BLOCK_CELLS = 2_000_000
BLOCK_BYTES = 32_000_000  # A cell can be a whole picture.


class NoRowsError(InputError):
    """A file or a folder is sound, but has nothing in it."""


@dataclasses.dataclass(frozen=True)
class Block:
    """Consecutive rows of a file."""

    columns: dict[str, pa.Array]
    rows: np.ndarray  # their numbers, as the user sees them
    notices: tuple[str, ...] = ()
    decimal: str | None = None  # The decimal mark, if the numbers do not show it.
    spreadsheet: bool = False  # Text may start with the apostrophe of `formulas.guard`.
