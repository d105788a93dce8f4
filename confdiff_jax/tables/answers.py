"""The judges' answers: differences and weights."""

import numpy as np
import pyarrow.compute as pc

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, numbers
from confdiff_jax.tables.columns import Column, refuse
from confdiff_jax.tables.options import Options

_ROUNDING = 1e-6  # a difference of two float32 probabilities can be this far outside


def differences(column: Column, file: str, options: Options, notices: list[str]) -> np.ndarray:
    """Returns values in [-1, 1], with NaN for a pair that is not judged yet."""
    c = numbers.parse(column, "Leave the cell blank if the pair is not judged yet.")
    values = column.values
    # A percentage carries its own scale.
    is_text = cells.is_text(values.type)
    bare = ~cells.mask(pc.match_substring_regex(values, "[%％]")) if is_text else np.True_
    c = np.where(bare, c / options.scale, c)
    refuse(
        column,
        np.abs(c) > 1 + _ROUNDING,
        f"{{}} is outside -{options.scale:g} to +{options.scale:g}. Correct it, or pass --scale "
        "with the largest possible difference (3 for -3 to +3, 100 for percentages).",
    )
    blank = np.count_nonzero(np.isnan(c))
    if blank == len(c):
        raise InputError(f"{file}: no pair is judged yet; {column.name!r} is blank.")
    if blank:
        notices.append(f"{file}: {blank:,} of {len(c):,} pairs are not judged yet.")
    if options.scale >= 10 and np.nanmax(np.abs(c)) * options.scale <= 1:
        notices.append(f"{file}: no difference is beyond ±1. Check --scale.")
    if set(np.unique(c[~np.isnan(c)])) == {0, 1}:
        notices.append(
            f"{file}: every difference is 0 or 1, and 0 is read as a tie. "
            "If it means that the other side won, write -1."
        )
    return np.clip(c, -1, 1)


def weights(column: Column, file: str) -> np.ndarray:
    """Returns weights that are not negative, and not all zero."""
    values = numbers.parse(column)
    refuse(column, np.isnan(values), "the weight is blank.")
    refuse(column, values < 0, "the weight {} is negative.")
    refuse(column, values > np.finfo(np.float32).max, "the weight {} is too large.")
    if not values.astype(np.float32).any():
        raise InputError(f"{file}: every weight in {column.name!r} is zero.")
    return values.astype(np.float32)
