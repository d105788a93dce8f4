"""Noticing that a table to predict for is broken, or unlike the one that a model was fitted on."""

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders.encoder import Encoder
from confdiff_jax.analysis.encoders.kinds import Category, Kind, Number
from confdiff_jax.analysis.encoders.scaling import sample
from confdiff_jax.analysis.encoders.table import TableEncoder
from confdiff_jax.analysis.tables import cells, frames, numbers, origins
from confdiff_jax.analysis.tables.columns import key, listed
from confdiff_jax.analysis.tables.files import TOTALS

_ROWS_LOOKED_AT = 500
_FEW_ROWS = 10
# In units of `Scaler.spread`. Three quarters of the fitted values lie within one of the centre.
_FAR, _FAR_FOR_FEW_ROWS, _NARROW = 4, 10, 1 / 20


class DriftChecks:
    """Compares new items with the fitted ones. Call `see` on each chunk, and then the rest."""

    def __init__(self, encoder: Encoder) -> None:
        kinds = encoder.kinds if isinstance(encoder, TableEncoder) else {}
        self._kinds = {name: kinds[name] for name in encoder.columns if name in kinds}
        self._blank = list(self._kinds)
        self._unlike: dict[str, list[bool]] = {name: [] for name in self._kinds}
        self._chunks = self._rows = 0
        self._last: pd.DataFrame | None = None

    def see(self, chunk: pd.DataFrame) -> None:
        """Takes note of a chunk that the encoder has accepted."""
        if not all(frames.match(chunk, name) for name in self._kinds):
            return  # The columns stand for an array, by position.
        self._chunks, self._last = self._chunks + 1, chunk
        self._rows += len(chunk)
        self._blank = [n for n in self._blank if _is_blank(_column(chunk, n), self._kinds[n])]
        # Only chunks 1, 2, 4, 8 and so on, to keep a long file fast.
        if self._chunks.bit_count() == 1:
            some = chunk.iloc[sample(len(chunk), _ROWS_LOOKED_AT)]
            for name, kind in self._kinds.items():
                self._unlike[name].append(_is_unlike_the_fit(_column(some, name), kind))

    def check_units(self) -> None:
        """Refuses numbers that seem to be in other units. A few rows may just be unusual ones."""
        far = self._mostly_unlike(Number)
        if far and self._last is not None and self._rows >= _FEW_ROWS:
            raise InputError(
                f"{origins.source(self._last)}: the values in {listed(far, 4)} are far from "
                "the fit's, as if in other units. Convert them, or if they are right, pass "
                "--extrapolate."
            )

    def warning(self) -> str | None:
        """Returns one line on all that looks wrong, or `None`."""
        if self._last is None:
            return None
        unseen, far = self._mostly_unlike(Category), self._mostly_unlike(Number)
        faults = {
            "every cell is blank in {}": self._blank,
            "most values in {} are categories that the fit never saw": unseen,
            "the values in {} are far from the fit's, as if in other units": far,
        }
        found = [fault.format(listed(names, 4)) for fault, names in faults.items() if names]
        if self._ends_in_totals(self._last, far):
            found.append(f"row {self._last.index[-1]} looks like a row of totals")
        return f"Check {origins.source(self._last)}: {'; '.join(found)}." if found else None

    def _mostly_unlike(self, kind: type) -> list[str]:
        names = (name for name in self._kinds if isinstance(self._kinds[name], kind))
        return [name for name in names if 2 * sum(self._unlike[name]) > len(self._unlike[name])]

    def _ends_in_totals(self, chunk: pd.DataFrame, far: list[str]) -> bool:
        """Returns whether the last row has a word such as Total, or mostly extreme numbers."""
        last = chunk.tail(1)
        if any(key(cell) in TOTALS for cell in last.iloc[0, :2]):
            return True
        distances = [
            _distances(_column(last, name), kind)[0]
            for name, kind in self._kinds.items()
            if isinstance(kind, Number) and name not in far
        ]
        is_far = np.abs(distances) > _FAR_FOR_FEW_ROWS
        return bool(len(chunk) >= _FEW_ROWS and is_far.sum() > len(distances) / 2)


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    return table[frames.match(table, name) or name]


def _is_blank(column: pd.Series, kind: Kind) -> bool:
    values = cells.arrow(column)
    if cells.is_text(values.type) and not isinstance(kind, Category):  # where NA can be a level
        parts = (cells.without_missing_words(some) for some in (values[:_FEW_ROWS], values))
        return all(part.null_count == len(part) for part in parts)
    return values.null_count == len(values)


def _distances(column: pd.Series, kind: Number) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (numbers.parse(column) - kind.scaler.centre[0]) / kind.scaler.spread[0]


def _is_unlike_the_fit(column: pd.Series, kind: Kind) -> bool:
    """Returns whether most categories are unseen, or the numbers seem to be in other units."""
    filled = column.iloc[cells.mask(cells.arrow(column).is_valid())]
    if isinstance(kind, Category) and len(filled):
        inputs = np.empty((len(filled), kind.width), np.float32)
        kind.write(filled, inputs)
        return bool(inputs.any(axis=1).mean() < 0.5)
    distances = _distances(filled, kind) if isinstance(kind, Number) else np.empty(0)
    if len(known := distances[~np.isnan(distances)]):
        limit = _FAR if len(known) >= _FEW_ROWS else _FAR_FOR_FEW_ROWS
        # Fractions in place of percentages are not far from the centre, but bunch at one value.
        is_narrow = len(np.unique(known)) >= _FEW_ROWS and np.ptp(known) < _NARROW
        is_off_centre = abs(np.median(known)) > 1 / 2
        return bool(np.median(np.abs(known)) > limit or (is_narrow and is_off_centre))
    return False
