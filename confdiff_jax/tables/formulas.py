"""Keeping text from running as a formula: an apostrophe on writing, taken off on reading."""

import pyarrow as pa
import pyarrow.compute as pc

_START = r"\s*[=+\-@]"
_NUMBER = r"^-\d+([.,]\d+)?$"


def guard(values: pa.Array, *, typed: bool) -> pa.Array:
    """Guards text. A `typed` cell cannot run, so it only has to survive `unguard`."""
    guarded = pc.replace_substring_regex(values, rf"^('{'+' if typed else '*'}{_START})", r"'\1")
    return pc.if_else(pc.match_substring_regex(values, _NUMBER), values, guarded)


def unguard(values: pa.Array) -> pa.Array:
    """Undoes `guard`."""
    if not pc.starts_with(values, "'").true_count:
        return values
    return pc.replace_substring_regex(values, rf"^'('*{_START})", r"\1")
