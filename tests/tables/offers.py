"""Reading files with flags as they are typed, and with those that a refusal offers."""

import re
import shlex

import click
import numpy as np
import pandas as pd
import pytest

from confdiff_jax import InputError
from confdiff_jax.analysis.tables import cells, read_items, read_pairs
from confdiff_jax.cli import fitted, table_flags


@click.command()
@fitted.kind_option
@table_flags.table_flags(*table_flags.ALL_FLAGS)
def _options(kinds, **flags):
    return table_flags.options_of(flags, features=tuple(kinds))


def read(path, flags="", items=None, *, for_fit=False):
    options = _options.main(shlex.split(flags), standalone_mode=False)
    items = items and read_items(items, options)
    return read_pairs(path, items, options, features_required=for_fit)


def offered(message):
    return re.findall(r"^    (--.*)", str(message), re.MULTILINE)


def refusal(path, flags="", **more):
    with pytest.raises(InputError) as raised:
        read(path, flags, **more)
    return str(raised.value)


def order(pairs):
    """Returns the ids by their mean result, the best first, or None if two of them tie."""
    items, answers, _ = pairs
    ids = cells.text(items.features.iloc[:, 0] if items.ids is None else items.ids)
    ids = np.array(ids.to_pylist())
    results = pd.Series(np.outer(answers.answer, [-1, 1]).ravel(), ids[answers.rows].ravel())
    means = results.groupby(level=0).mean().round(6).sort_values(ascending=False)
    return means.index.tolist() if means.is_unique else None


def orders_offered(path, flags="", **more):
    """Returns the order that each flag of the file's refusal gives, when pasted."""
    found = offered(refusal(path, flags, **more))
    return [order(read(path, f"{flags} {each}", **more)) for each in found]
