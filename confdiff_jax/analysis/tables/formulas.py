"""Preventing formula injection: text that a spreadsheet would run gets a leading apostrophe."""

import pyarrow as pa
import pyarrow.compute as pc

_START = r"\s*[=+\-@]"
_NUMBER = r"^-\d+([.,]\d+)?$"


def guard(values: pa.Array, *, typed: bool) -> pa.Array:
    """Returns the text with an apostrophe before anything that looks like a formula.

    A `typed` cell, as in xlsx, cannot run. It gets one only if `unguard` would remove its own.
    """
    guarded = pc.replace_substring_regex(values, rf"^('{'+' if typed else '*'}{_START})", r"'\1")
    return pc.if_else(pc.match_substring_regex(values, _NUMBER), values, guarded)


def unguard(values: pa.Array) -> pa.Array:
    """Undoes `guard`."""
    if not pc.starts_with(values, "'").true_count:
        return values
    return pc.replace_substring_regex(values, rf"^'('*{_START})", r"\1")
