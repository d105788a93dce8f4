"""Finding the columns of a pair's two sides, such as `item_a` and `item_b`.

Two names pair up if they differ only in the word for their side. The rest is their stem: `age`,
for `age_a` and `age_b`.
"""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple, Self

import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, frames, roles
from confdiff_jax.analysis.tables.columns import key, named, quote
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.tools import Tool

Two = tuple[str, str]

_OURS = (("a", "b"), ("rejected", "chosen"))
# Names such as q_1 and eye_left often mean something else, so these count only without ours.
_OTHERS = (("left", "right"), ("1", "2"), ("loser", "winner"), ("0", "1"))
_WINNER_SECOND = (("rejected", "chosen"), ("loser", "winner"))
_ID_STEMS = ("id", "item_id", "item")
_ROWS_LOOKED_AT, _LONGEST_NAME, _MOST_COLUMNS_COMPARED = 100, 25, 40


class Sides(NamedTuple):
    """The two columns of ids, if there are any, and each feature's two columns by their stem."""

    ids: Two | None
    features: dict[str, Two]
    words: Two
    winner_is_second: bool

    @classmethod
    def find(cls, frame: pd.DataFrame, options: Options, tool: Tool) -> Self | None:
        """Returns the sides that the flags, the tool or the names give, or None if none do."""
        ids, is_sorted = _given(frame, options, tool)
        asked = roles.asked_for(options)
        unclaimed = [name for name in frame if key(name) not in asked]
        found = {words: _paired(frame, words) for words in _OURS}
        found |= {words: _paired(unclaimed, words) for words in _OTHERS}
        if ids:  # Features follow the ids, even from b to a.
            found |= {w[::-1]: {s: two[::-1] for s, two in found[w].items()} for w in found}
            words = next((w for w in found if ids in found[w].values()), ("", ""))
        elif any(found.values()):
            words = max(found, key=lambda w: (w in _OURS and bool(found[w]), len(found[w])))
            is_sorted = words in _WINNER_SECOND
        else:
            return None
        features = {stem: two for stem, two in found.pop(words, {}).items() if two != ids}
        ids = _pop_ids(features, options, ids)
        if not features:
            others = _WINNER_SECOND if is_sorted else (_OURS[0], *_OTHERS[:2])
            words = next((w for w in others if found.get(w)), words)
            features = dict(found.get(words, {}))
            _pop_ids(features, options, ids)
        return cls(ids, features, words, is_sorted)

    @property
    def shown(self) -> Two:
        """The two columns that best tell the items apart."""
        return self.ids or next(iter(self.features.values()))

    @property
    def names(self) -> list[str]:
        """All the columns that belong to a side."""
        return [*(self.ids or ()), *itertools.chain(*self.features.values())]

    def with_ids_among(
        self, known: pd.Series | None, described: set[str], frame: pd.DataFrame
    ) -> Self:
        """Returns the sides with ids: if no name says so, the columns that hold `known` ids."""

        def holds_ids(name: str) -> bool:
            texts = cells.text(frame[name].head(_ROWS_LOOKED_AT)).drop_null()
            return known is not None and -1 not in cells.lookup(texts, cells.arrow(known))

        if self.ids:
            return self
        stems = [
            stem
            for stem, two in self.features.items()
            if key(stem) not in described and all(map(holds_ids, two))
        ]
        return self._as_ids(stems[0]) if len(stems) == 1 else self

    def without_items(self, frame: pd.DataFrame, *, features_required: bool) -> Self:
        """Returns the sides for a file that has no table of items.

        Columns such as `chosen` and `rejected` may hold ids, or the compared texts themselves.
        """
        if not self.ids:
            (stem, (_, b)), *others = self.features.items()
            is_name = cells.is_text(cells.arrow(frame[b]).type) and not _is_content(frame[b], True)
            return self._as_ids(stem) if is_name and not (others or features_required) else self
        stems = (
            s for w in (*_OURS, *_OTHERS) for way in (w, w[::-1]) for s in _paired(self.ids, way)
        )
        stem = next(stems, "")
        is_named_id = _is_id(stem) or (stem and self.features)
        if is_named_id or not _is_content(frame[self.ids[1]], not features_required):
            return self
        features = self.features | {stem or "text": self.ids}
        return self._replace(ids=None if features_required else self.ids, features=features)

    def _as_ids(self, stem: str) -> Self:
        rest = {other: two for other, two in self.features.items() if other != stem}
        return self._replace(ids=self.features[stem], features=rest)

    def id_columns(self, frame: pd.DataFrame) -> list[pd.Series]:
        """Returns the columns of ids, from a sheet's `exact_id` copies if it has them."""
        if self.ids and (exact := self.features.get(roles.EXACT_ID)):
            return [frame[name].str.removeprefix(roles.EXACT_PREFIX) for name in exact]
        return [frame[name] for name in self.ids or ()]

    def check_alone(self, frame: pd.DataFrame, rest: Iterable[str]) -> None:
        """Refuses a column like `age_a` without `age_b`, which is a mistake and not a context."""
        is_strict = self.words in _OURS and (self.features or not self.winner_is_second)
        for name, (this, other) in itertools.product(rest, (self.words, self.words[::-1])):
            if is_strict and any(around := _around(name, this) or ()):
                advice = f"It goes with {quote(name)}: add it, or --ignore that one."
                raise frames.missing(frame, other.join(around), advice)


def likely_columns(frame: pd.DataFrame) -> Two | None:
    """Returns the two columns that clearly share the most values, yet differ within a row."""
    top = frame.iloc[: 20 * _ROWS_LOOKED_AT, :_MOST_COLUMNS_COMPARED]
    answers = {*roles.ANSWERS, roles.RATING}
    texts = {name: cells.text(top[name]).to_pylist() for name in top if key(name) not in answers}

    def overlap(two: Two) -> float:
        first, second = (set(texts[name]) - {None} for name in two)
        same = sum(a == b for a, b in zip(*(texts[name] for name in two), strict=True))
        has_no_header = set(two) & (first | second)
        is_apart = same <= len(top) / 20 and len(first | second) > 2 and not has_no_header
        return is_apart * len(first & second) / max(1, len(first | second))

    found = sorted(((overlap(two), two) for two in itertools.combinations(texts, 2)), reverse=True)
    best, second, *_ = [share for share, _ in found] + [0, 0]
    return found[0][1] if best > max(0.1, 1.25 * second) else None


def _given(frame: pd.DataFrame, options: Options, tool: Tool) -> tuple[Two | None, bool]:
    """Returns the columns that flags or the tool name, and whether the winner is the second."""
    a = frames.find(frame, options.col_a or options.col_rejected, "the flags for the two sides")
    b = frames.find(frame, options.col_b or options.col_chosen, "the flags for the two sides")
    if a and a == b:
        raise InputError(f"The flags name the same column, {quote(a)}, for both sides.")
    if a and b:
        return (a, b), options.col_chosen is not None
    own = [name for pattern in tool.sides for name in named(frame, pattern)]
    return ((own[0], own[1]), tool.winner_is_second) if len(own) == 2 else (None, False)


def _around(name: str, word: str) -> Two | None:
    """Returns what comes before and after a side's word in a name, or None if it has none."""
    patterns = [rf"(.+[\s_.]|){word}()", rf"(){word}([\s_.].+)"]
    if word.isdigit():  # In the middle, as in Q1_text, a 1 seldom names a side.
        patterns = [r"(.*\D)0(\D.*|)" if word == "0" else rf"(.*\D){word}()"]
    for pattern in patterns:
        if found := re.fullmatch(pattern, name, re.IGNORECASE | re.DOTALL):
            return found[1], found[2]
    return None


def _paired(names: Iterable[str], words: Two) -> dict[str, Two]:
    """Returns {stem: its two columns}, for the names that differ only in these words."""
    by_key, paired = {key(name): name for name in names}, {}
    # q_1 and q_2 are not sides if there is also a q_0 or a q_3.
    beyond = (str(int(words[0]) - 1), str(int(words[1]) + 1)) if words[0].isdigit() else ()
    for name in by_key.values():
        around = _around(name, words[0])
        if not around or any(key(digit.join(around)) in by_key for digit in beyond):
            continue
        if other := by_key.get(key(words[1].join(around))):
            paired[(around[0].rstrip(" _.") + around[1]).strip(" _.")] = name, other
    return paired


def _is_id(stem: str) -> bool:
    return key(stem).rpartition(".")[2] in _ID_STEMS


def _pop_ids(features: dict[str, Two], options: Options, given: Two | None) -> Two | None:
    """Takes the columns of ids out of `features`, and returns them unless others were `given`."""
    wanted = [key(options.col_id or "id"), *_ID_STEMS, ""]
    stems = [stem for name in wanted for stem in features if key(stem).rpartition(".")[2] == name]
    ids = features.pop(stems[0]) if stems else None
    if "" in features:  # Beside ids, bare names such as `chosen` hold the things themselves.
        features["text"] = features.pop("")
    return given or ids


def _is_content(column: pd.Series, must_be_long: bool) -> bool:
    """Returns whether a column holds the compared things themselves, such as texts, not ids."""
    if cells.is_binary(cells.arrow(column).type):
        return True
    texts = cells.text(column.head(_ROWS_LOOKED_AT)).drop_null().to_pylist()
    phrases = [text for text in texts if " " in text or not text.isascii()]
    is_long = sum(map(len, texts)) > _LONGEST_NAME * len(texts)
    return len(phrases) > len(texts) / 2 and (is_long or not must_be_long)
