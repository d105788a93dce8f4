"""What Parquet and JSON share: typed, possibly nested columns."""

import pyarrow as pa

from confdiff_jax.analysis.tables import cells, limits
from confdiff_jax.analysis.tables.columns import by_key


def columns(table: pa.Table, source: str) -> dict[str, pa.Array]:
    """Returns flat columns: `user.age` for a nested field, and text for an unusual type."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    limits.COLUMNS.check(table.num_columns, source)
    names = by_key(table.column_names, source).values()
    return {name.strip(): _simple(table[name].combine_chunks()) for name in names}


def _simple(values: pa.Array) -> pa.Array:
    values.validate(full=True)
    values = cells.decoded(values)
    kind = values.type
    if cells.is_binary(kind):
        if any(cells.is_picture(value.as_py()) for value in values):
            return values.cast(pa.large_binary())
        return pa.array([_from_bytes(v) if v else None for v in values.to_pylist()], cells.TEXT)
    usual = (cells.is_number, cells.is_number_list, cells.is_date, pa.types.is_boolean)
    return values if any(is_usual(kind) for is_usual in usual) else cells.as_text(values)


def _from_bytes(value: bytes) -> str:
    """Returns bytes decoded as UTF-8, or a short stand-in if they are not text."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return cells.short_code(value)
