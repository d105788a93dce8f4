"""Finding the columns of a pair's two sides, such as `item_a` and `item_b`.

A naming convention is two templates, such as `{}_a` and `{}_b`. What fills the braces is the stem:
`age`, for `age_a` and `age_b`.
"""

import dataclasses
import re
from collections.abc import Iterable
from typing import Self, TypeAlias

import pyarrow.compute as pc

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, roles
from confdiff_jax.analysis.tables.columns import Column, key, quote
from confdiff_jax.analysis.tables.items import Items
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.table import Table

TwoNames: TypeAlias = tuple[str, str]


def _templates(a: str, b: str, *patterns: str) -> tuple[TwoNames, ...]:
    """Returns a convention for each pattern, with the sides' words in place of its `*`."""
    return tuple((pattern.replace("*", a), pattern.replace("*", b)) for pattern in patterns)


_ANYWHERE = ("{}_*", "*_{}", "*.{}")
_CHOSEN, _WINNER = (
    _templates("rejected", "chosen", *_ANYWHERE),
    _templates("loser", "winner", *_ANYWHERE),
)
_NUMBERED = _templates("1", "2", "{}_*", "{}*")
# Names such as q_1 and eye_left often mean something else, so they count only as a last resort.
_FIRST_FORMS = (("{}_a", "{}_b"), *_CHOSEN, *_templates("a", "b", "*_{}", "*.{}"))
_LAST_FORMS = (*_WINNER, *_templates("left", "right", *_ANYWHERE), *_NUMBERED)
_FORMS = (*_FIRST_FORMS, *_LAST_FORMS)
_FIRST_BARE = ("a", "b"), ("rejected", "chosen"), ("notchosen", "chosen"), ("not_chosen", "chosen")
_LAST_BARE = ("loser", "winner"), ("left", "right")
_ID_STEMS = ("id", "item_id", "item", "input.id", "input.item_id", "input.item")
_ROWS_LOOKED_AT = 100
_LONGEST_USUAL_NAME = 25


@dataclasses.dataclass(frozen=True)
class Sides:
    """A file's paired columns. If it has a chosen and a rejected side, b is the chosen one.

    Attributes:
        ids: the two columns of ids, if there are any.
        inline: for each feature's stem, its two columns.
        forms: the two templates that the features' names follow.
        preference: whether side b is always the chosen item, so that the order is the answer.
    """

    ids: TwoNames | None
    inline: dict[str, TwoNames]
    forms: TwoNames
    preference: bool

    @classmethod
    def find(cls, table: Table, options: Options) -> Self | None:
        """Returns the sides as the columns' names give them, or `None` if there are none."""
        flagged = _named_by_flags(table, options)
        names = {key(name): name for name in table if name not in (flagged or ())}
        is_sorted = bool(flagged and options.col_chosen)
        forms, inline = _commonest_naming(
            names, _templates_like(flagged) if flagged and is_sorted else _FIRST_FORMS
        )
        usual = _pop_ids(inline, options)
        ids = flagged or usual or _bare_ids(names, _FIRST_BARE)
        if not (inline or is_sorted or (ids and _is_preference(ids))):
            names = {k: name for k, name in names.items() if k not in roles.asked_for(options)}
            forms, inline, ids = _last_resort(names, ids, options)
        if not (ids or inline):
            ids = _numbered_from_zero(names)
        if (first := ids or next(iter(inline.values()), None)) is None:
            return None
        preference = is_sorted or _is_preference(first, winners=not flagged)
        return cls(ids, inline, forms, preference)

    def with_ids_from(self, table: Table, items: Items, notices: list[str]) -> Self:
        """Returns the sides with ids, which may have any name, such as `video_a` and `video_b`.

        If no usual name is there, they are the paired columns whose values are all ids in `items`.
        """
        if self.ids:
            return self
        top, described = table.take(slice(_ROWS_LOOKED_AT)), roles.keys(items.features)

        def holds_ids(name: str) -> bool:
            texts = cells.text(top[name]).drop_null()
            return items.ids is not None and -1 not in cells.lookup(texts, items.ids.values)

        stems = [
            s
            for s, both in self.inline.items()
            if key(s) not in described and all(map(holds_ids, both))
        ]
        if len(stems) != 1:
            raise no_sides_error(table)
        a, b = self.inline[stems[0]]
        notices.append(f"{table.source}: took {quote(a)} and {quote(b)} as the items' ids.")
        return self._as_ids(stems[0])

    def without_items(self, table: Table, notices: list[str], *, features_required: bool) -> Self:
        """Returns the sides to use when there is no table of items.

        Columns such as `chosen` and `rejected` may hold ids or the compared texts themselves. This
        decides which from their values.
        """
        if not self.ids:
            is_alone = len(self.inline) == 1 and not features_required
            stem, (_, b) = next(iter(self.inline.items()))
            is_name = cells.is_text(table[b].values.type) and not _is_content(table[b], long=True)
            return self._as_ids(stem) if is_alone and is_name else self
        a, b = self.ids
        stem = next(
            (s for f in _FORMS for form in f if (s := _stem(b, form))),
            "text",
        )
        if key(stem) in _ID_STEMS or not _is_content(table[b], long=not features_required):
            return self
        if self.inline and (key(a), key(b)) not in (*_FIRST_BARE, *_LAST_BARE):
            notices.append(f"{table.source}: {quote(a)} and {quote(b)} are ids, and not features.")
            return self
        ids = None if features_required else self.ids
        return dataclasses.replace(self, ids=ids, inline=self.inline | {stem: self.ids})

    def _as_ids(self, stem: str) -> Self:
        rest = {other: both for other, both in self.inline.items() if other != stem}
        return dataclasses.replace(self, ids=self.inline[stem], inline=rest)

    def check_alone(self, table: Table, rest: Iterable[str]) -> None:
        """Refuses a column like `age_a` without `age_b`, which is a mistake and not a context."""
        is_strict = self.forms in _FIRST_FORMS and (self.inline or not self.preference)
        for name in rest if is_strict else ():
            for this, other in (self.forms, self.forms[::-1]):
                if stem := _stem(name, this):
                    advice = f"It goes with {quote(name)}: add it, or --ignore that one."
                    raise table.missing(other.format(stem), advice)

    def named_by_answers(self, table: Table) -> list[list[Column]]:
        """Returns the pairs of columns whose names or values an answer may repeat."""
        inline = ([table[a], table[b]] for a, b in self.inline.values())
        texts = [columns for columns in inline if cells.is_text(columns[0].values.type)]
        return [self.id_columns(table), *texts] if self.ids else texts

    def id_columns(self, table: Table) -> list[Column]:
        """Returns the two columns of ids, from a sheet's `exact_id` copies if it has them."""
        assert self.ids is not None
        if not (exact := self.inline.get(roles.EXACT_ID)):
            return [table[name] for name in self.ids]
        prefix = f"^{roles.EXACT_PREFIX}"
        columns = [table[name] for name in exact]
        return [
            c.with_values(pc.replace_substring_regex(cells.text(c), prefix, "")) for c in columns
        ]


def no_sides_error(table: Table) -> InputError:
    """Returns the error for a file in which the two sides cannot be found."""
    return table.missing(
        "item_b" if table.match("item_a") else "item_a",
        "Name the two sides with --col-a and --col-b, or --col-chosen and --col-rejected; or give "
        "features as age_a, age_b. For ratings of single items, pass --col-rating. For a survey "
        "with a column for each pair, pass --shown FILE: a table of column, item_a and item_b. "
        "Best-worst sets need item1 to itemN, best and worst.",
    )


def side_id_names(options: Options) -> list[str]:
    """Returns every name that a column of ids can have in a file of pairs."""
    forms = [form for both in _FORMS for form in both]
    usual = [f.format(stem) for f in forms for stem in roles.keys([*_ID_STEMS, options.col_id])]
    flagged = roles.keys([options.col_a, options.col_b, options.col_chosen, options.col_rejected])
    return [*usual, *(name for both in (*_FIRST_BARE, *_LAST_BARE) for name in both), *flagged]


def _named_by_flags(table: Table, options: Options) -> TwoNames | None:
    """Returns the two columns that flags name as the sides, or None if none do."""
    a = table.find(options.col_a, "--col-a") or table.find(options.col_rejected, "--col-rejected")
    b = table.find(options.col_b, "--col-b") or table.find(options.col_chosen, "--col-chosen")
    if a and a == b:
        raise InputError(f"The flags name the same column, {quote(a)}, for both sides.")
    return (a, b) if a and b else None


def _templates_like(flagged: TwoNames) -> Iterable[TwoNames]:
    """Returns the conventions that a rejected and a chosen column follow, in that order."""
    either_way = (both for forms in _FORMS for both in (forms, forms[::-1]))
    names = {key(name): name for name in flagged}
    return [f for f in either_way if flagged in _paired_columns(names, f).values()] or (
        *_CHOSEN,
        *_WINNER,
    )


def _last_resort(
    names: dict[str, str], ids: TwoNames | None, options: Options
) -> tuple[TwoNames, dict[str, TwoNames], TwoNames | None]:
    """Returns the templates, features and ids under the less certain conventions.

    If ids are already known, `winner` and `loser` columns describe the answer, and are not sides.
    """
    forms, inline = _commonest_naming(names, [f for f in _LAST_FORMS if not (ids and f in _WINNER)])
    if not inline:
        return _FIRST_FORMS[0], inline, ids or _bare_ids(names, _LAST_BARE)
    bare = ("loser", "winner") if forms in _WINNER else ("left", "right")
    return forms, inline, ids or _pop_ids(inline, options) or _bare_ids(names, [bare])


def _commonest_naming(
    names: dict[str, str], conventions: Iterable[TwoNames]
) -> tuple[TwoNames, dict[str, TwoNames]]:
    """Returns the convention that pairs up the most columns, and those columns by stem."""
    return max(
        ((f, _paired_columns(names, f)) for f in conventions), key=lambda found: len(found[1])
    )


def _pop_ids(inline: dict[str, TwoNames], options: Options) -> TwoNames | None:
    """Removes the paired columns of ids from `inline` and returns them, if it has any."""
    stems = {key(stem): stem for stem in inline}
    stem = next((stems[k] for k in (key(options.col_id or "id"), *_ID_STEMS) if k in stems), None)
    return inline.pop(stem) if stem else None


def _bare_ids(names: dict[str, str], usual: Iterable[TwoNames]) -> TwoNames | None:
    """Returns the first of the `usual` names without a stem, like `a` and `b`, that are there."""
    return next(((names[a], names[b]) for a, b in usual if a in names and b in names), None)


def _numbered_from_zero(names: dict[str, str]) -> TwoNames | None:
    """Returns two columns such as `image_0_id` and `image_1_id`, if they are the only such."""
    numbered = ([re.sub(r"(?<!\d)0(?!\d)", digit, k) for digit in "012"] for k in names)
    found = [
        (names[a], names[b]) for a, b, c in numbered if a != b and b in names and c not in names
    ]
    return found[0] if len(found) == 1 else None


def _is_preference(both: TwoNames, *, winners: bool = False) -> bool:
    a, b = (re.split(r"[_.]", key(name)) for name in both)
    is_rejected = bool({"rejected", "notchosen"} & set(a)) or a == ["not", "chosen"]
    return (is_rejected and "chosen" in b) or (winners and "loser" in a and "winner" in b)


def _is_content(column: Column, *, long: bool) -> bool:
    """Returns whether a column holds the compared things themselves, such as texts, not ids."""
    if cells.is_binary(column.values.type):
        return True
    texts = cells.text(column.take(slice(_ROWS_LOOKED_AT))).drop_null().to_pylist()
    phrases = [text for text in texts if " " in text or not text.isascii()]
    is_long = sum(map(len, texts)) > _LONGEST_USUAL_NAME * len(texts)
    return len(phrases) > len(texts) / 2 and (is_long or not long)


def _stem(name: str, form: str) -> str | None:
    """Returns what fills the template's braces in a name, or None if the name does not match."""
    pattern = re.escape(form).replace("_", r"[\s_]+").replace(r"\{\}", "(.+?)")
    found = re.fullmatch(pattern, name, re.IGNORECASE | re.DOTALL)
    return found[1] if found else None


def _paired_columns(names: dict[str, str], forms: TwoNames) -> dict[str, TwoNames]:
    """Returns {stem: its two columns}, for the columns that follow this convention."""
    paired = {
        stem: (name, names[other])
        for name in names.values()
        if (stem := _stem(name, forms[0])) and (other := key(forms[1].format(stem))) in names
    }
    if forms in _NUMBERED:  # q_1 and q_2 are not sides if there is also a q_3 or a q_0.
        others = [forms[0].replace("1", digit) for digit in "03"]
        return {
            s: t for s, t in paired.items() if not any(key(f.format(s)) in names for f in others)
        }
    return paired
