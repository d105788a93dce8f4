"""Telling the item itself from the facts about it, such as who wrote it, that would sway judges."""

import re
from collections.abc import Collection

import pandas as pd
import pyarrow.compute as pc

from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.tables import cells, frames, roles
from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.analysis.tables.records import outputs, systems

# Columns' names, as lower-case words joined by underscores.
_MAKER = re.compile(
    r"(.+_)?(model|system|author|llm|generator|writer|translator|checkpoint)(_(name|id|version))?"
    r"|system_(prompt|message)|(generated|written|created)_by"
)
_TEXT = re.compile(r"(.+_)?(text|body|output|answer|response|reply|completion|summary|translation)")
_HEADING = re.compile(r"title|headline|subject")
_PROMPT = re.compile(r"(user_)?(prompt|question|query|instruction|input|context)(_text)?")
_REMARK = re.compile(
    r"(.+_)?(note|comment|remark|reason|rationale|explanation|feedback|critique)s?"
)
_LABEL = re.compile(r"(.+_)?(name|address)")

_WORDS_OF_A_SENTENCE, _WORDS_OF_A_PARAGRAPH, _CELLS_LOOKED_AT = 4, 12, 2_000


def kept_from_judges(looks: Appearance, shared: Collection[str]) -> set[str]:
    """Returns the columns to hide by default. `shared` are the same throughout each group.

    Beside a text, a picture or a recording, those are all but its title, its prompt and what its
    group shares. A table of values is shown whole.
    """
    readable = looks.texts + looks.values
    files = looks.pictures + looks.media
    makers = {c.name for c in readable if _is_named(c, _MAKER) and not _is_named(c, _TEXT)}
    own = [c for c in readable if c.name not in makers and c.name not in shared]
    has_files = any(column.name not in shared for column in files)
    texts = [column for column in own if is_text(column, has_maker=bool(makers))]
    # A remark on an item is no part of it. But where nearly all have one, those may be the items.
    comments = [] if has_files else [c for c in texts if cells.arrow(c).null_count < len(c) / 10]
    texts = [c for c in texts if not _is_named(c, _REMARK)] or comments
    if not (texts or has_files):
        has_prompt = files or any(_is_named(column, _PROMPT) for column in readable)
        are_outputs = has_prompt or len(own) == 1 or (shared and not own)
        return makers if are_outputs else set()  # Else, a car's model is a value.
    beside = {column.name for column in own if not _introduces(column)}
    return makers | beside - {column.name for column in texts}


def kept_from_a_wide_table(table: pd.DataFrame, within: str | None) -> set[str]:
    """Returns all but the output and what it responds to. Any other column may be about a system.

    `table` is in the long form.
    """
    makers = roles.keys(cells.distinct_texts(table[outputs.SYSTEM]))
    prompts = [name for name in systems.prompt_columns(table) if _words(table[name])[1] > 1]
    wanted = [*prompts, *filter(systems.is_background, table)]
    wanted = [n for n in wanted if not any(f"_{maker}_" in f"_{key(n)}_" for maker in makers)]
    return {name for name in table if key(name) not in roles.keys([outputs.TEXT, within, *wanted])}


def naming_a_system(table: pd.DataFrame, by: str) -> set[str]:
    """Returns the column of systems, and any other whose cells are mostly their names."""
    if (column := frames.match(table, by)) is None:
        return set()
    names, found = cells.distinct_texts(table[column]), {column}
    for name in (name for name in table if cells.is_text(cells.arrow(table[name]).type)):
        written = cells.text(table[name]).drop_null()
        if (cells.lookup(written, names) >= 0).sum() > len(written) / 2:
            found.add(name)
    return found


def is_text(column: pd.Series, *, has_maker: bool) -> bool:
    """Short ones count too, if the column's name says so, or another column says who made them."""
    if has_maker and _is_named(column, _TEXT):
        return True
    usual, most = _words(column)
    if _is_named(column, _TEXT):
        return usual >= _WORDS_OF_A_SENTENCE or (usual > 1 and _is_varied(column))
    is_prose = usual >= _WORDS_OF_A_SENTENCE or most >= _WORDS_OF_A_PARAGRAPH
    is_written = is_prose or (has_maker and usual > 1)
    return is_written and _is_varied(column) and not _is_named(column, _LABEL)


def _introduces(column: pd.Series) -> bool:
    """Returns whether a column has titles or prompts, and not codes such as `v2` for them."""
    if _is_named(column, _HEADING):
        return _is_varied(column)
    return _is_named(column, _PROMPT) and _words(column)[1] > 1


def _is_named(column: pd.Series, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.fullmatch("_".join(roles.words(column.name))))


def _is_varied(column: pd.Series) -> bool:
    """Returns whether most items have a value of their own, unlike a category's."""
    return len(cells.arrow(column).drop_null().unique()) > len(column) / 2


def _words(column: pd.Series) -> tuple[float, int]:
    """Returns the mean and the largest number of words in a cell."""
    some = cells.as_text(cells.arrow(column).drop_null()[:: 1 + len(column) // _CELLS_LOOKED_AT])
    if pc.match_substring_regex(some, r"\pL{2}").true_count <= len(some) / 2:
        return 0, 0  # They are numbers or dates.
    counts = pc.count_substring_regex(some, cells.WORD)
    return pc.mean(counts).as_py(), pc.max(counts).as_py()
