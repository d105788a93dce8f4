"""The sheets of pairs that judges fill in, and which judge gets which pairs."""

import hashlib
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.fitting.choosing import Chosen, is_new
from confdiff_jax.analysis.tables import (
    Items,
    cells,
    columns,
    limits,
    media,
    numbers,
    pictures,
    roles,
)
from confdiff_jax.analysis.tables.writing import SEPARATORS, check_destination, write_table
from confdiff_jax.collecting.sheets.workbook import ANSWER, write_workbook
from confdiff_jax.judgments import AnswerKind, Judgments

# Ids that a spreadsheet would turn into a number, a date or a boolean, and save differently.
_REFORMATTED = (
    r"(?i)^([-+($]*[\d.,:/ -]+(e[-+]?\d+|[%)]| ?[ap]m?)?|true|false"
    r"|[\d -]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\d -]*)$"
)
_PLAIN_INTEGER = r"^(0|[1-9]\d{0,10})$"

MOST_THUMBNAILS = 20_000
_OVERLAP = 0.1


def check_sheet(items: Items, path: Path, pairs: int) -> None:
    """Refuses a sheet that could not be written, before work is spent on choosing its pairs."""
    limits.ROWS.check(pairs, "The sheet")
    limits.CELLS.check(2 * pairs * len(items.features.columns), "The sheet")
    thumbnails = 2 * len(pictures.picture_columns(items.features))
    if path.suffix.lower() == ".xlsx" and pairs * thumbnails > MOST_THUMBNAILS:
        raise InputError(
            f"A sheet has room for {MOST_THUMBNAILS:,} thumbnails. Write several, each with its "
            f"own --seed and at most --pairs {MOST_THUMBNAILS // thumbnails}"
        )
    if path.exists():
        raise InputError(f"{path} exists, and may hold judgments. Remove it, or choose a new name.")
    check_destination(path)


def share_out(
    chosen: Chosen, judges: Sequence[str], earlier: Judgments | None, seed: int
) -> list[Chosen]:
    """Returns each judge's pairs: an even share, plus a tenth of the next judge's.

    The overlap measures how well the judges agree. No judge gets a pair twice, or one that they
    answered in `earlier`.
    """
    rng, shares = np.random.default_rng(seed), []
    dealt = [np.arange(first, len(chosen.rows), len(judges)) for first in range(len(judges))]
    for name, own, following in zip(judges, dealt, [*dealt[1:], dealt[0]], strict=True):
        positions = rng.permutation(np.r_[own, following[: math.ceil(_OVERLAP * len(following))]])
        positions = positions[is_new(chosen.rows[positions], _answered_by(name, earlier))]
        rows = rng.permuted(chosen.rows[positions], axis=1)
        shares.append(Chosen(rows, chosen.at_random[positions]))
    return shares


def _answered_by(judge: str, earlier: Judgments | None) -> np.ndarray:
    if earlier is None:
        return np.empty((0, 2), int)
    is_theirs = [str(name).casefold() == judge.casefold() for name in earlier.judge_names]
    return earlier.rows[np.isin(earlier.judge, np.flatnonzero(is_theirs))]


def write_sheet(
    items: Items,
    path: Path,
    rows: np.ndarray,
    *,
    answers: AnswerKind = "amounts",
    question: str | None = None,
    at_random: np.ndarray | None = None,
    judge: Sequence[str] | np.ndarray | None = None,
    hides_ids: bool = False,
    hides_paths: bool = False,
) -> None:
    """Writes the pairs of items at these `(n, 2)` positions, with a blank `diff` to fill in.

    The sheet holds the items' columns side by side, so `read_pairs` needs no other table. It holds
    a picture as its path from the sheet. `at_random` and `judge` have an entry for each pair.
    `hides_ids` folds their columns away, which only xlsx can do. `hides_paths` refers to copies of
    the pictures and recordings, whose names say nothing.
    """
    check_sheet(items, path, len(rows))

    def both(name: str, values: pa.Array) -> dict[str, pa.Array]:
        return {f"{name}_a": values.take(rows[:, 0]), f"{name}_b": values.take(rows[:, 1])}

    ids = None if items.ids is None else cells.arrow(items.ids)
    stem = "id" if roles.keys(items.features) & {"item", "item_id"} else "item"
    sheet = {} if ids is None else both(stem, ids)
    folded = [roles.AT_RANDOM, *(sheet if hides_ids else ())]
    shown: dict[str, pd.Series] = {}
    for name in items.features:
        column = items.features[name]
        if ids is not None and columns.key(name) == "id":  # It would be mistaken for the ids.
            continue
        if pictures.holds_pictures(column):
            sheet |= both(name, _paths(column, np.unique(rows), path, hides_paths))
            shown |= {f"{name}_a": column.iloc[rows[:, 0]], f"{name}_b": column.iloc[rows[:, 1]]}
        elif media.holds_media(column):
            sheet |= both(name, _paths(column, np.unique(rows), path, hides_paths))
        else:
            sheet |= both(name, numbers.portable(column))
    if question:
        sheet[roles.ASKED] = pa.repeat(pa.scalar(cells.whole_text(question), cells.TEXT), len(rows))
    sheet[ANSWER] = pa.nulls(len(rows), pa.float64() if answers == "amounts" else cells.TEXT)
    if judge is not None:
        sheet["judge"] = pa.array(map(cells.spell, judge), cells.TEXT)
    if at_random is not None:
        sheet[roles.AT_RANDOM] = pa.array(np.asarray(at_random, bool))
    if path.suffix.lower() == ".xlsx":
        write_workbook(pa.table(sheet), path, shown, answers, folded)
        return
    if ids is not None and path.suffix.lower() in SEPARATORS and _would_be_reformatted(ids):
        exact = pc.replace_substring_regex(ids, "^(.)", rf"{roles.EXACT_PREFIX}\1")
        sheet |= both(roles.EXACT_ID, exact)
    texts = [pa.array(list(sheet)), *(v for v in sheet.values() if cells.is_text(v.type))]
    accents = any(pc.string_is_ascii(values).false_count for values in texts)
    frame = pd.DataFrame({name: cells.for_pandas(values) for name, values in sheet.items()})
    write_table(frame, path, bom=accents)


def _paths(column: pd.Series, used: np.ndarray, sheet: Path, copies: bool) -> pa.Array:
    """Returns each used file's path relative to the sheet. Embedded pictures are saved first."""
    paths: list[str | None] = [None] * len(column)
    home = sheet.parent.resolve()
    for position in used[cells.mask(cells.arrow(column).is_valid())[used]].tolist():
        if cells.is_binary(cells.arrow(column).type):
            file = _saved(column, position, home / f"{sheet.stem}-pictures")
        elif copies:
            file = _copied(pictures.path_of(column, position), home / f"{sheet.stem}-files")
        else:
            file = pictures.path_of(column, position)
        # Folders are resolved, since `..` from a linked one leads elsewhere.
        relative = Path(os.path.relpath(file.parent.resolve() / file.name, home)).as_posix()
        paths[position] = f"./{relative}" if relative[0].isspace() else relative
    return pa.array(paths, cells.TEXT)


def _saved(column: pd.Series, position: int, folder: Path) -> Path:
    """Saves a picture and returns its path. It is named by its hash, so it replaces no other."""
    content = cells.at(column, position)
    file = folder / f"{pictures.digest(column, position).hex()[:16]}.{pictures.suffix_of(content)}"
    files.write_bytes(file, content)
    return file


def _copied(file: Path, folder: Path) -> Path:
    """Copies a file under its hash, and returns the copy's path."""
    content = file.read_bytes()
    copy = folder / f"{hashlib.sha256(content).hexdigest()[:16]}{file.suffix}"
    files.write_bytes(copy, content)
    return copy


def _would_be_reformatted(ids: pa.Array) -> bool:
    """Returns whether a spreadsheet would change any of these ids on saving the file."""
    reformatted, plain = (
        pc.match_substring_regex(ids, form) for form in (_REFORMATTED, _PLAIN_INTEGER)
    )
    return pc.and_not(reformatted, plain).true_count > 0
