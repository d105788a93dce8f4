"""The estimator's arguments, checked once."""

import dataclasses
import math
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.board.battles import Battles, Control, Split
from confdiff_jax.analysis.fitting.preparation import with_model_judges
from confdiff_jax.analysis.fitting.problem import LabelledRows
from confdiff_jax.analysis.fitting.settings import check_answer_kind
from confdiff_jax.analysis.tables import Options, frames, limits, pictures, read_items
from confdiff_jax.judgments import Judgments, are_systems


class ItemTable:
    """Wraps `items` so that scikit-learn passes it on whole.

    Cross-validation slices every fit argument that is as long as the pairs, which would ruin a
    table that happens to have one row for each pair.
    """

    def __init__(self, items: Any) -> None:
        self.items = items


def as_table(
    items: Any,
    text_column: str | None = None,
    kept: Iterable[str] = (),
    code_page: str | None = None,
) -> ItemRows:
    """Returns named columns as a DataFrame, and anything else as an array with a row an item.

    With `text_column`, a plain list of texts is taken as that column. A file loses its columns
    that may give the answer away, except those that are `kept`.
    """
    if isinstance(items, ItemTable):
        items = items.items
    if isinstance(items, str | Path):
        return read_items(Path(items), Options(features=tuple(kept), encoding=code_page)).features
    column = text_column if text_column and _is_list_of_texts(items) else None
    if column or _is_list_of_pictures(items):
        items = pd.DataFrame({column or pictures.COLUMN: pd.Series(list(items), dtype=object)})
    if isinstance(items, pd.DataFrame):
        return frames.of_caller(pictures.with_plain_cells(items))
    if sparse.issparse(items):  # Centring each column would fill in the zeros anyway.
        limits.SPARSE.check(math.prod(items.shape), "The sparse matrix of items")
        items = items.toarray()
    array = _array("The items", items)
    if array.ndim < 2:
        raise InputError(
            f"The items have shape {array.shape}. Reshape your data to a row of features for each "
            "item: reshape(-1, 1) for one feature, or reshape(1, -1) for one item."
        )
    return array


def _is_list(items: Any) -> bool:
    return isinstance(items, list | tuple) or getattr(items, "ndim", None) == 1


def _is_list_of_texts(items: Any) -> bool:
    return _is_list(items) and all(isinstance(each, str) or pd.isna(each) is True for each in items)


def _is_list_of_pictures(items: Any) -> bool:
    first = next(iter(items), None) if _is_list(items) else None
    if isinstance(first, str | Path):
        return bool(re.search(pictures.FILE_NAME, str(first)))
    return isinstance(first, Image.Image | bytes)


def holds_row_numbers(pairs: Any) -> bool:
    """Returns whether the pairs are `(n, 2)` row numbers, and not `(n, 2, ...)` features."""
    return np.ndim(pairs) == 2


def check_pairs(pairs: Any, items: Any, kept: Iterable[str] = ()) -> tuple[ItemRows, np.ndarray]:
    """Returns the items and `(n, 2)` row numbers into them, in whichever form the pairs came."""
    pairs = _array("The pairs", pairs)
    if pairs.ndim < 2 or pairs.shape[1] != 2 or not len(pairs):
        raise InputError(f"The pairs must have shape (n, 2, ...) or (n, 2), not {pairs.shape}.")
    if holds_row_numbers(pairs) != (items is not None):
        raise InputError(
            f"The pairs have shape {pairs.shape}. "
            "Give (n, 2) row numbers with items=, or (n, 2, ...) features without it."
        )
    if items is None:
        return pairs.reshape(-1, *pairs.shape[2:]), np.arange(2 * len(pairs)).reshape(-1, 2)
    table = as_table(items, kept=kept)
    return table, row_numbers(pairs, len(table), sliced=len(table) == len(pairs))


def check_answers(
    rows: np.ndarray,
    c: Any,
    *,
    kind: Any = None,
    counts: Any = None,
    sample_weight: Any = None,
    judges: Any = None,
    at_random: Any = None,
    model_judges: Any = None,
) -> Judgments:
    """Checks the arguments that have an entry for each pair."""
    check_answer_kind(kind)
    c = _numbers("c", c, len(rows))
    if (outside := np.abs(c) > 1 + 1e-6).any():
        raise InputError(
            f"c must be from -1 to 1, but c[{outside.argmax()}] is {c[outside][0]:g}. "
            "Divide it by the end of your scale, or clip it."
        )
    each = np.repeat(np.arange(len(rows)), 1 if counts is None else _counts(counts, len(rows)))
    weight = None
    if sample_weight is not None:
        weight = _numbers("sample_weight", sample_weight, len(rows))[each]
        if weight.min() < 0 or not weight.any():
            raise InputError("sample_weight must be 0 or more, and not all 0.")
    if at_random is not None:
        at_random = _numbers("at_random", at_random, len(rows))[each]
        if not np.isin(at_random, (0, 1)).all():
            raise InputError("at_random must be True or False for each pair.")
    judge, names = (None, ()) if judges is None else _judges(judges, len(rows), each)
    judgments = Judgments.of(
        rows[each],
        c[each],
        kind=kind,
        weight=None if weight is None else weight / weight[weight > 0].mean(),
        judge=judge,
        judge_names=names,
        at_random=at_random,
        source_row=each,
    )
    models = [] if model_judges is None else np.ravel(model_judges).tolist()
    return with_model_judges(judgments, models)


def check_battles(
    answers: Judgments, pairs: int, within: Any, controls: Any, split: Any
) -> Battles:
    """Checks a leaderboard's arguments, which have an entry for each of the caller's `pairs`."""

    def numbered(name: str, values: Any) -> tuple[np.ndarray, Any]:
        if np.shape(values) != (pairs,):
            raise InputError(f"{name} must have shape ({pairs},), not {np.shape(values)}.")
        number, distinct = pd.factorize(pd.Series(values))
        if number.min() < 0:
            raise InputError(f"{name} is missing at position {number.argmin()}.")
        return number[answers.source_row], distinct

    if not isinstance(controls, Mapping | None):
        raise InputError('controls must be a dict, such as {"length": differences}.')
    categories = None
    if split is not None:
        number, names = numbered("split", split)
        categories = Split("category", tuple(map(str, names)), number)
    if within is not None:
        prompts = np.repeat(numbered("within", within)[0][:, None], 2, axis=1)
        if not prompts.any():
            raise InputError(
                "within has only one prompt, which cannot show how systems do on others."
            )
        if are_systems(answers.rows, prompts):
            outputs = pd.factorize((prompts << 32 | answers.rows).ravel())[0].reshape(-1, 2)
            answers = dataclasses.replace(answers, prompts=prompts, outputs=outputs)
    differences = [
        Control(str(name), _numbers(f"controls[{name!r}]", values, pairs)[answers.source_row])
        for name, values in (controls or {}).items()
    ]
    return Battles(answers, differences, split=categories)


def check_item_ids(item_ids: Any, count: int) -> np.ndarray | None:
    """Returns a number for each item, which is the same for items with the same id."""
    if item_ids is None:
        return None
    if np.shape(item_ids) != (count,):
        raise InputError(f"item_ids must have one entry for each of the {count:,} items.")
    return pd.factorize(np.asarray(item_ids), use_na_sentinel=False)[0]


def row_numbers(rows: np.ndarray, count: int, *, sliced: bool = False) -> np.ndarray:
    """Checks positions in a table of `count` items."""
    if rows.dtype.kind not in "iu":
        raise InputError(f"Row numbers must be integers, not {rows.dtype}.")
    if (outside := (rows < 0) | (rows >= count)).any():
        hint = " If scikit-learn sliced the items, pass items=ItemTable(X)." if sliced else ""
        raise InputError(f"There is no row {rows[outside][0]} among {count:,} items.{hint}")
    return rows


def check_anchors(anchors: Any, count: int) -> LabelledRows | None:
    """Accepts `(features, labels)`, or `(row numbers, labels)` into a table of `count` items."""
    if anchors is None:
        return None
    if not isinstance(anchors, tuple | list) or len(anchors) != 2:
        raise InputError("anchors must be (items, labels), or (row numbers, labels).")
    which, labels = anchors
    by_row = (
        not (isinstance(which, pd.DataFrame) or _is_list_of_pictures(which)) and np.ndim(which) == 1
    )
    which = row_numbers(np.asarray(which), count) if by_row else as_table(which)
    labels = _numbers("The anchors' labels", labels, len(which))
    if not len(labels) or not (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
        raise InputError("The anchors' labels must be 0 and 1, or -1 and +1, and at least one.")
    values = (labels > 0).astype(np.float32)
    return LabelledRows(values, np.asarray(which)) if by_row else LabelledRows(values, items=which)


def _counts(counts: Any, pairs: int) -> np.ndarray:
    values = _numbers("counts", counts, pairs)
    if (bad := (values < 0) | (values % 1 != 0)).any():
        raise InputError(
            f"counts must be whole numbers from 0, but counts[{bad.argmax()}] is "
            f"{values[bad][0]:g}. To say how much an answer matters, pass sample_weight."
        )
    if not values.any():
        raise InputError("counts are all 0, so there are no answers.")
    limits.COUNTED.check(values.sum(), "The sum of counts")
    return values.astype(np.int64)


def _judges(judges: Any, count: int, kept: np.ndarray) -> tuple[np.ndarray, tuple[str | int, ...]]:
    """Returns each `kept` answer's judge as a number, and their names. A blank name gets -1."""
    names = np.asarray(judges, object)
    if names.shape != (count,):
        raise InputError(f"judges must have shape ({count},), not {names.shape}.")
    judge, distinct = pd.factorize(pd.Series(names[kept]).replace("", None))
    is_whole = [isinstance(name, numbers.Real) and float(name).is_integer() for name in distinct]
    return judge, tuple(
        int(n) if whole else str(n) for n, whole in zip(distinct, is_whole, strict=True)
    )


def _array(name: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} are not a regular array: {error}") from error
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported. {name} must be real numbers.")
    return array


def _numbers(name: str, values: Any, count: int) -> np.ndarray:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from error
    if array.shape != (count,):
        raise InputError(f"{name} must have shape ({count},), not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} is NaN or infinite at position {np.isfinite(array).argmin()}.")
    return array


def check_names(names: Sequence[Any], count: int) -> pd.Series:
    """Returns the items' names as a column of text, which must reach row number `count` - 1."""
    if isinstance(names, str) or len(names) < count:
        raise InputError(f"names needs a name for each of the {count:,} row numbers.")
    return frames.of_caller(pd.DataFrame({"name": [str(name) for name in names]}))["name"]
