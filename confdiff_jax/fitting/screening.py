"""Reading answers for a fit or a ranking, with the two statistical checks of their columns."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from confdiff_jax import tables
from confdiff_jax.fitting.context import changes_answers
from confdiff_jax.fitting.leaks import find_leaks
from confdiff_jax.tables import Items, Options, PairsFile, roles
from confdiff_jax.tables.columns import key, listed
from confdiff_jax.tables.options import DEFAULTS


def read_pairs(
    paths: Path | Sequence[Path],
    items: Items | None = None,
    options: Options = DEFAULTS,
    *,
    features_required: bool = True,
) -> PairsFile:
    """Does what `tables.read_pairs` does, and also finds context and leaks by their values.

    A column that reproduces the answers is left out if it is named like an answer too. Any other
    may be a real feature, so it stays among the items' `leaks`, for the fit to warn of.
    """
    items, judgments, notices = tables.read_pairs(
        paths, items, options, features_required=features_required, changes_answers=changes_answers
    )
    features, asked = items.features, roles.asked_for(options)
    innocent = [
        n
        for n in features
        if key(n) in roles.keys(options.features)
        or not (features_required or roles.hints_at_answer(n))
    ]
    leaks = find_leaks(features.without(innocent), judgments)
    named = [name for name in leaks if roles.hints_at_answer(name) and key(name) not in asked]
    if named and len(named) < len(features.columns):
        items = items.without(named)
        notices += (
            f"{features.source}: left out {listed(named)}, which reproduces the answers almost "
            "exactly and has a name that suggests an answer. To use it, give its --kind.",
        )
    return PairsFile(dataclasses.replace(items, leaks=leaks), judgments, notices)
