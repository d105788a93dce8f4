"""A short cut for one row of plain cells, such as a service scores in each request.

pandas and Arrow take far longer to set up a column than to read one cell. Any row that needs
parsing, has a blank or could be refused goes the usual way, so the result is always the same.
"""

import datetime
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax.analysis.encoders.kinds import Boolean, Category, Date, Kind, Number
from confdiff_jax.analysis.encoders.scaling import standardised
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.tables import cells, roles
from confdiff_jax.analysis.tables.columns import key

_WORDS = re.compile(r"[A-Za-z]([ -~]*[!-~])?")
_ISO_DATE = re.compile(r"(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}")
_EPOCH = datetime.date(1970, 1, 1)


class LoneRow:
    """Encodes a row as these `kinds` would, whose inputs lie at the `spans`."""

    def __init__(self, kinds: Mapping[str, Kind], spans: Mapping[str, slice]) -> None:
        numbers = {name: kind.scaler for name, kind in kinds.items() if isinstance(kind, Number)}
        self._numbers, self._places = list(numbers), [spans[name].start for name in numbers]
        self._statistics = np.hstack([np.empty((4, 0)), *(s.statistics for s in numbers.values())])
        self._others = [(n, kinds[n], span) for n, span in spans.items() if n not in numbers]
        self._is_category = np.zeros(sum(kind.width for kind in kinds.values()), bool)
        for _, kind, span in self._others:
            self._is_category[span] = isinstance(kind, Category)

    def __call__(self, table: pd.DataFrame) -> Features | None:
        """Returns the features of a table with one row, or None if it must go the usual way."""
        row = dict(zip(table.columns.tolist(), table.to_numpy(object)[0], strict=True))
        numbers = [row.get(name) for name in self._numbers]
        if len(row) < table.shape[1] or not all(map(_is_a_number, numbers)):
            return None
        dense = np.zeros((1, len(self._is_category)), np.float32)
        dense[:, self._places] = standardised(np.array(numbers, float), self._statistics)
        if all(_write(n, kind, row.get(n), dense[:, span]) for n, kind, span in self._others):
            return Features(dense, (), self._is_category)
        return None


def _is_a_number(cell: Any) -> bool:
    return type(cell) in (int, float) and abs(cell) < 1e15  # NaN is not.


def _write(name: str, kind: Kind, cell: Any, out: np.ndarray) -> bool:
    """Fills one cell's inputs, which start as zeros, and returns whether it could."""
    text = str(cell) if type(cell) in (str, bool) else ""
    if isinstance(kind, Boolean) and text.lower() in cells.TRUTHS:
        out[:, 0] = 2 * cells.TRUTHS[text.lower()] - 1
    elif isinstance(kind, Category) and _WORDS.fullmatch(text) and text.lower() in kind.levels:
        out[:] = kind.codes[kind.levels.index(text.lower())]
        return not roles.IDENTIFIER.fullmatch(key(name))  # In an id, case counts.
    elif isinstance(kind, Date) and _ISO_DATE.fullmatch(text):
        try:
            days = (datetime.date.fromisoformat(text) - _EPOCH).days
        except ValueError:
            return False
        kind.write_days(np.array([[days]], float), out)
    else:
        return False
    return True
