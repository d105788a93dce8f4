"""The labels of a user's data: their classes, which of those are positive, and their split."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, origins
from confdiff_jax.analysis.tables.columns import key, listed, quote
from confdiff_jax.dataset import OwnDataset

TRAIN, TEST, VALIDATION = range(3)
_SPLITS = {"train(ing)?": TRAIN, "test(ing)?": TEST, "val|valid|validation|dev|eval": VALIDATION}
_NO_LABEL = set(cells.MISSING_WORDS) - {"none", "-"}  # Those two are usual names of a class.
_YES_AND_NO = (
    *(("1", "0"), ("1", "-1"), ("+1", "-1"), ("+", "-")),
    *(("yes", "no"), ("y", "n"), ("true", "false"), ("t", "f")),
    *(("positive", "negative"), ("pos", "neg")),
)


def numbered(labels: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Returns each item's class, and the classes' names in order. Case does not count."""
    classes, names = cells.numbered(cells.text(labels))
    unknown = [-1, *(number for number, name in enumerate(names) if key(name) in _NO_LABEL)]
    if (is_missing := np.isin(classes, unknown)).any():
        raise InputError(
            f"{origins.where(labels, int(is_missing.argmax()))}: the label is missing "
            f"({is_missing.sum():,} of {len(classes):,} are). A run simulates its judges from true "
            "labels, so fill them in or remove those rows."
        )
    if len(names) < 2:
        source = origins.source(labels)
        raise InputError(f"{source} has only one class, {listed(names)}. A run needs two or more.")
    order = sorted(range(len(names)), key=lambda number: _sort_key(names[number]))
    return np.argsort(order).astype(np.int32)[classes], tuple(names[number] for number in order)


def positive_names(data: OwnDataset, given: Sequence[object] | None, prior: float) -> list[str]:
    """Returns the names of the classes that are `given`, or else of the one that means yes."""
    names = {key(name): name for name in data.class_names}
    classes = f"{data} has the classes {listed(data.class_names)}"
    if given is None:
        for yes, no in _YES_AND_NO:
            if names.keys() == {yes, no}:
                return [names[yes]]
        if len(names) == 2 and prior == 0.5:  # The task is then the same both ways round.
            return [data.class_names[1]]
        raise InputError(f"{classes}. Name the positive ones with --positive-classes.")
    wanted = {key(cells.spell(each)) for each in np.ravel(np.array(given, object))}
    if unknown := wanted - names.keys():
        raise InputError(f"--positive-classes names {quote(min(unknown))}, but {classes}.")
    if not 0 < len(wanted) < len(names):
        raise InputError(f"{classes}. --positive-classes must name some, but not all.")
    return [name for name in data.class_names if key(name) in wanted]


def split_named(name: str) -> int | None:
    """Returns the split that a word such as `train` names, if any."""
    return next((s for words, s in _SPLITS.items() if re.fullmatch(words, key(name))), None)


def split_rows(
    splits: np.ndarray, source: str, notices: list[str]
) -> tuple[np.ndarray, int | None]:
    """Returns the rows to use, training rows first, and how many those are if some are to test.

    Validation rows are the test rows if there are no others, and are otherwise left out.
    """
    train, test, validation = (np.flatnonzero(splits == each) for each in (TRAIN, TEST, VALIDATION))
    if not len(train):
        raise InputError(f"{source} has a test split, but no training split.")
    if len(test) and len(validation):
        notices.append(f"{source}: its {len(validation):,} validation items are not used.")
    test = test if len(test) else validation
    return np.concatenate([train, test]), len(train) if len(test) else None


def check_seen_in_training(data: OwnDataset) -> None:
    """Refuses a class that only test items have, which is likely another spelling of one."""
    if unseen := set(data.classes) - set(data.classes[: data.train_size]):
        names = listed(data.class_names[number] for number in sorted(unseen))
        raise InputError(
            f"{data}: only test items are of the class {names}. Rename or remove them."
        )


def _sort_key(name: str) -> tuple[float, str]:
    """Puts numbers first, in their order."""
    return (float(name) if re.fullmatch(r"[+-]?\d+(\.\d+)?", name) else np.inf), key(name)
