"""Columns' names, which match whatever their case and spacing, and users' text in messages."""

import re
import unicodedata
from collections.abc import Iterable

from confdiff_jax._support.errors import InputError


def key(name: object) -> str:
    """Returns a name in the form used to compare names, which ignores case and spacing.

    >>> key(" Item  A "), key("ITEM_A")
    ('item_a', 'item_a')
    """
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", str(name)).casefold().strip())


def named(names: Iterable[str], pattern: str) -> list[str]:
    """Returns the names whose keys match a pattern."""
    return [name for name in names if re.fullmatch(pattern, key(name))]


def check_distinct(names: Iterable[str], source: str, advice: str = "Rename one.") -> None:
    """Refuses two names with one key."""
    seen = set()
    for name in names:
        if key(name) in seen:
            raise InputError(
                f"{source} has two columns named {quote(name)} (case and spaces do not count). "
                + advice
            )
        seen.add(key(name))


def quote(value: object) -> str:
    """Returns a user's text in quotes, shortened and escaped so that it is safe to print."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], most: int = 12) -> str:
    """Returns the first few values, quoted."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + rest
