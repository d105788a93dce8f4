"""Measuring how a text looks, apart from what it says: its length and its Markdown."""

import json
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax.analysis.tables import cells

_CHAT = r'^\[\{.*"role":'
_CODE = r"(?s)```.*?```"  # A comment in code is no header.
_MARKS = {
    "headers": r"(?m)^ {0,3}#{1,6}[ \t]",
    "lists": r"(?m)^[ \t]*([-*+•]|\d{1,3}[.)])[ \t]",
    "bold": r"\*\*[^*\n]+\*\*",
}


def replies(column: pd.Series) -> pd.Series:
    """Returns the texts. Of a chat in JSON, as arenas store one, it keeps the assistant's turns.

    >>> chat = '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]'
    >>> replies(pd.Series([chat, "[{plain}]"])).tolist()
    ['Hello', '[{plain}]']
    """
    if not pc.match_substring_regex(values := cells.arrow(column), _CHAT).true_count:
        return column
    return cells.with_values(column, cells.each_distinct(values, _reply))


def _reply(text: str) -> str:
    try:
        said = [turn["content"] for turn in json.loads(text) if turn["role"] == "assistant"]
        parts = (each if isinstance(each, list) else [{"text": each}] for each in said)
        return "\n\n".join(part.get("text") or "" for each in parts for part in each)
    except (ValueError, TypeError, KeyError, AttributeError):
        return text


def lengths(texts: Sequence[pd.Series]) -> np.ndarray:
    """Returns the number of characters in each row."""
    return _total(pc.utf8_length(cells.arrow(each)) for each in texts)


def marks(texts: Sequence[pd.Series]) -> dict[str, np.ndarray]:
    """Returns how many headers, entries of lists and bold phrases each row has.

    >>> found = marks([pd.Series(["# Plan\\n1. **Mix**\\n2. Bake\\n```\\n# not this\\n```"])])
    >>> {name: counts.tolist() for name, counts in found.items()}
    {'headers': [1], 'lists': [2], 'bold': [1]}
    """
    prose = [pc.replace_substring_regex(cells.arrow(each), _CODE, "") for each in texts]
    return {
        name: _total(pc.count_substring_regex(each, mark) for each in prose)
        for name, mark in _MARKS.items()
    }


def _total(counts: Iterable[pa.Array]) -> np.ndarray:
    return np.sum([each.fill_null(0).to_numpy() for each in counts], axis=0)
