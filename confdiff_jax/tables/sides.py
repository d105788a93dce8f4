"""How a file of pairs names its two sides."""

import dataclasses
import re
from typing import Self

import pyarrow.compute as pc

from confdiff_jax.errors import InputError
from confdiff_jax.tables import cells, roles
from confdiff_jax.tables.columns import Column, by_key, key, quote
from confdiff_jax.tables.options import Options
from confdiff_jax.tables.table import Table

_SUFFIXES = ("{}_a", "{}_b")
_PREFIXES = ("a_{}", "b_{}"), ("a.{}", "b.{}")
_PREFERENCES = tuple(
    (form.replace("*", "rejected"), form.replace("*", "chosen"))
    for form in ("{}_*", "*_{}", "*.{}")
)
_BARE = ("a", "b"), ("rejected", "chosen")
_ID_STEMS = ("id", "item_id", "item")


@dataclasses.dataclass(frozen=True)
class Sides:
    """The columns that come in twos. Side a is the rejected one, and b the chosen.

    Attributes:
        ids: the two columns of ids, if there are any.
        inline: for each feature, its two columns.
        forms: the names of a feature's columns, as format strings.
        preference: the file has a chosen and a rejected side, and so is sorted.
    """

    ids: tuple[str, str] | None
    inline: dict[str, tuple[str, str]]
    forms: tuple[str, str]
    preference: bool

    @classmethod
    def find(cls, table: Table, options: Options, *, has_items: bool) -> Self:
        names = by_key(table.columns, table.source)
        a, b = table.find(options.col_a, "--col-a"), table.find(options.col_b, "--col-b")
        if a and a == b:
            raise InputError("--col-a and --col-b name the same column.")
        ids = (a, b) if a and b else None
        others = {k: name for k, name in names.items() if name not in (ids or ())}
        conventions = (_SUFFIXES, *_PREFERENCES, *_PREFIXES)
        forms, inline = max(((f, _twos(others, f)) for f in conventions), key=lambda x: len(x[1]))
        stems = {key(stem): stem for stem in inline}
        is_id = [stems[k] for k in (key(options.col_id or "id"), *_ID_STEMS) if k in stems]
        found = [inline.pop(stem) for stem in is_id[:1]]
        bare = [(others[a], others[b]) for a, b in _BARE if a in others and b in others]
        if bare and not has_items and _is_content(table[bare[-1][1]]):
            inline["text"] = bare.pop()
            forms = inline["text"] if len(inline) == 1 else forms
        ids = next(iter(filter(None, [ids, *found, *bare])), None)
        first = ids or next(iter(inline.values()), None)
        if first is None or (has_items and ids is None):
            advice = "Name the ids with --col-a and --col-b, or give features as age_a, age_b."
            raise table.missing("item_a" if "item_a" not in names else "item_b", advice)
        words = [re.split(r"[_.]", key(name)) for name in first]
        return cls(ids, inline, forms, "rejected" in words[0] and "chosen" in words[1])

    def check_alone(self, table: Table, rest: list[str]) -> None:
        """Refuses `age_a` without `age_b`, which is a slip and not a shared column."""
        for name in rest:
            for this, other in (self.forms, self.forms[::-1]):
                if "{}" in this and (stem := _stem(name, this)):
                    advice = f"It goes with {quote(name)}: add it, or --ignore that one."
                    raise table.missing(other.format(stem), advice)

    def id_columns(self, table: Table | dict[str, Column]) -> list[Column]:
        """Returns the two columns of ids; from a sheet's exact copies where it has them."""
        assert self.ids is not None
        exact = self.inline.get(roles.EXACT_ID)
        columns = [table[name] for name in exact or self.ids]
        if exact:
            for side, column in enumerate(columns):
                ids = pc.replace_substring_regex(cells.text(column), f"^{roles.EXACT_PREFIX}", "")
                columns[side] = column.with_values(ids)
        return columns


def id_names(options: Options) -> list[str]:
    """Returns every name that a column of ids can have in a file of pairs."""
    forms = [form for two in (_SUFFIXES, *_PREFERENCES, *_PREFIXES) for form in two]
    usual = [f.format(stem) for f in forms for stem in roles.keys([*_ID_STEMS, options.col_id])]
    return [*usual, *_BARE[0], *_BARE[1], *roles.keys([options.col_a, options.col_b])]


def _is_content(column: Column) -> bool:
    """Tells the compared things themselves, such as a chatbot's answers, from their ids."""
    texts = cells.text(column.take(slice(100))).drop_null().to_pylist()
    return sum(" " in text or not text.isascii() for text in texts) > len(texts) / 2


def _stem(name: str, form: str) -> str | None:
    pattern = re.escape(form).replace("_", r"[\s_]+").replace(r"\{\}", "(.+?)")
    found = re.fullmatch(pattern, name, re.IGNORECASE | re.DOTALL)
    return found[1] if found else None


def _twos(names: dict[str, str], forms: tuple[str, str]) -> dict[str, tuple[str, str]]:
    return {
        stem: (name, names[other])
        for name in names.values()
        if (stem := _stem(name, forms[0])) and (other := key(forms[1].format(stem))) in names
    }
