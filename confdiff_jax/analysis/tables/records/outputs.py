"""A table of systems' outputs, in the form with a row and an id for each output.

Collections and answers store these ids, so their recipes must never change.
"""

import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa

from confdiff_jax._support.errors import NoRowsError
from confdiff_jax.analysis.tables import cells, frames, origins, roles
from confdiff_jax.analysis.tables.columns import key, listed
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.records import systems

SYSTEM, TEXT = "system", "text"
"""The two columns that take the place of a wide table's systems."""


def system_column(options: Options) -> str | None:
    """Returns which column of the long form names the system, if the items are outputs."""
    return SYSTEM if options.is_wide else next(iter(options.systems or ()), None)


def in_long_form(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Returns a row for each output of `options.systems`.

    An id is the row's id or else a code for its prompt, then a colon and the system. Only a long
    table whose ids are all different keeps them.
    """
    id_name = frames.find(frame, options.col_id, "--col-id", *roles.ID)
    names = _wide_columns(frame, options) if options.is_wide else _found(frame, options)
    if id_name and not (options.is_wide or frame[id_name].duplicated().any()):
        return frame
    others = {name: frame[name] for name in frame if name != id_name and name not in names}
    if id_name:
        stems = cells.ids(frame[id_name])
    elif prompts := [*systems.prompt_columns(frame, names), *others]:
        stems = cells.with_values(frame[prompts[0]], _codes(cells.text(frame[prompts[0]]), "p"))
    else:
        raise frames.missing(frame, "prompt", "Add a column of what the outputs respond to.")
    if options.is_wide:
        rows, own = _stacked(frame, names)
        others = {
            f"{n} of the row" if key(n) in own else n: c.iloc[rows] for n, c in others.items()
        }
        stems, makers = stems.iloc[rows], own[SYSTEM]
    else:
        makers = frame[names[0]]
        others, own = {name: frame[name] for name in frame if name != id_name}, {}
    columns = {id_name or roles.ID[0]: _ids(stems, makers)} | others | own
    return frames.assembled(columns, len(stems), origins.source(frame))


def masked(ids: pd.Series) -> pd.Series:
    """Returns stand-ins for outputs' ids, which do not tell a judge the system."""
    return cells.with_values(ids, _codes(cells.arrow(ids), "o"))


def _found(frame: pd.DataFrame, options: Options) -> list[str]:
    return [str(frames.find(frame, name, "--systems")) for name in options.systems or ()]


def _wide_columns(frame: pd.DataFrame, options: Options) -> list[str]:
    if not options.more_systems:
        return _found(frame, options)
    wanted = roles.keys([*(options.systems or ()), *systems.plain_systems(frame, options)])
    return [name for name in frame if key(name) in wanted]


def _stacked(frame: pd.DataFrame, names: list[str]) -> tuple[np.ndarray, dict[str, pd.Series]]:
    """Returns the row of each cell that is not blank, and those cells' systems and texts."""
    rows, which = np.nonzero(frame[names].notna().to_numpy(bool))
    if not len(rows):
        raise NoRowsError(
            f"{origins.source(frame)} has no outputs; its columns are {listed(frame)}."
        )
    texts = frames.stack(TEXT, [frame[name] for name in names]).iloc[which * len(frame) + rows]
    makers = cells.with_values(texts, pa.array(names, cells.TEXT).take(which))
    return rows, {SYSTEM: makers, TEXT: texts}


def _ids(stems: pd.Series, makers: pd.Series) -> pd.Series:
    """Numbers a system's second and later outputs for one prompt."""
    ids = pd.Series(stems.tolist()) + ":" + pd.Series(cells.text(makers).fill_null("").to_pylist())
    number = ids.groupby(ids).cumcount() + 1
    ids = ids.where(number == 1, ids + ":" + number.astype(str))
    return cells.with_values(stems, pa.array(ids.tolist(), cells.TEXT))


def _codes(texts: pa.Array, letter: str) -> pa.Array:
    """The letter keeps a spreadsheet from taking a code for a number."""

    def code(text: str) -> str:
        content = text.replace("\r\n", "\n").encode()
        return letter + hashlib.blake2b(content, digest_size=6).hexdigest()

    return cells.each_distinct(texts.fill_null(""), code)
