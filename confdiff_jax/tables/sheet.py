"""The sheet of random pairs that judges fill in."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, columns, limits, numbers, roles
from confdiff_jax.tables.items import Items
from confdiff_jax.tables.writing import SEPARATORS, write_table

# Ids that a spreadsheet would turn into a number, a date or a boolean, and save differently.
_FRAGILE = (
    r"(?i)^([-+($]*[\d.,:/ -]+(e[-+]?\d+|[%)]| ?[ap]m?)?|true|false"
    r"|[\d -]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\d -]*)$"
)
_STURDY = r"^(0|[1-9]\d{0,10})$"


def write_sheet(items: Items, path: Path, *, pairs: int, seed: int = 0) -> None:
    """Writes independent random pairs of two different items, with a blank `diff` to fill in.

    The sheet holds the items' columns side by side, so `read_pairs` needs no other file.
    """
    count = len(items.features)
    if pairs < 1 or count < 2:
        raise InputError(f"A sheet needs at least one pair and two items, not {pairs} and {count}.")
    limits.ROWS.check(pairs, "The sheet")
    limits.CELLS.check(2 * pairs * len(items.features.columns), "The sheet")
    if path.exists():
        raise InputError(f"{path} exists, and may hold judgments. Remove it, or choose a new name.")
    rng = np.random.default_rng(seed)
    a = rng.integers(count, size=pairs)
    b = (a + rng.integers(1, count, size=pairs)) % count

    def both(name: str, values: pa.Array) -> dict[str, pa.Array]:
        return {f"{name}_a": values.take(a), f"{name}_b": values.take(b)}

    ids = None if items.ids is None else items.ids.values
    stem = "id" if roles.keys(items.features) & {"item", "item_id"} else "item"
    sheet = {} if ids is None else both(stem, ids)
    for name in items.features:
        if ids is None or columns.key(name) != "id":  # It would pass for the sheet's ids.
            sheet |= both(name, numbers.portable(items.features[name]))
    sheet["diff"] = pa.nulls(pairs, pa.float64())
    if ids is not None and path.suffix.lower() in SEPARATORS and _is_fragile(ids):
        exact = pc.replace_substring_regex(ids, "^(.)", rf"{roles.EXACT_PREFIX}\1")
        sheet |= both(roles.EXACT_ID, exact)
    texts = [pa.array(list(sheet)), *(v for v in sheet.values() if cells.is_text(v.type))]
    accents = any(pc.string_is_ascii(values).false_count for values in texts)
    frame = pd.DataFrame({name: cells.for_pandas(values) for name, values in sheet.items()})
    write_table(frame, path, bom=accents)


def _is_fragile(ids: pa.Array) -> bool:
    fragile, sturdy = (pc.match_substring_regex(ids, form) for form in (_FRAGILE, _STURDY))
    return pc.and_not(fragile, sturdy).true_count > 0
