"""The table of items that the pickled estimators of earlier releases hold."""

from collections.abc import Mapping

import pandas as pd

from confdiff_jax.analysis.tables import cells, frames
from confdiff_jax.analysis.tables.origins import Origin


def with_origin(
    frame: pd.DataFrame, source: str, decimals: Mapping[str, str | None]
) -> pd.DataFrame:
    """Returns the stored cells, with the name of their file and each column's decimal mark."""
    if not decimals:  # It was the caller's own.
        return frames.of_caller(frame)
    columns = {
        name: frames.of_arrays(
            {name: cells.arrow(column)}, frame.index, Origin(source, decimals.get(name))
        )[name]
        for name, column in frame.items()
    }
    return frames.assembled(columns, len(frame), source)
