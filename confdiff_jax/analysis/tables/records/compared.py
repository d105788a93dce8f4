"""The table of the items that were compared, and each answer's `rows` in it.

`rows` has shape `(n, 2)` for pairs, and `(n, 1)` for ratings.
"""

import dataclasses
import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, frames, origins, roles
from confdiff_jax.analysis.tables.columns import check_distinct, key, listed, named, quote
from confdiff_jax.analysis.tables.distinct import distinct_rows, first_rows, is_constant_within
from confdiff_jax.analysis.tables.layouts.ambiguity import Flags, asking
from confdiff_jax.analysis.tables.options import Options
from confdiff_jax.analysis.tables.records.items import Items, with_ids_as_pictures
from confdiff_jax.analysis.tables.records.responses import Responses
from confdiff_jax.judgments import are_systems


def by_id(part: Responses, items: Items, notices: list[str]) -> np.ndarray:
    """Looks up the ids of each answer's items in a separate table."""
    if not part.ids:
        flags = "--col-id" if part.form == "ratings" else "--col-a and --col-b"
        raise InputError(f"{part.source} has no ids of {items.source}. Name them with {flags}.")
    known = roles.keys([*items.features, *items.ignored])
    if extra := [stem for stem in part.features if key(stem) not in known]:
        notices.append(f"{part.source}: features come from the items, so not {listed(extra)}.")
    return np.stack(cells.in_threads(items.positions, part.ids), axis=1)


def inline(
    parts: Sequence[Responses],
    others: dict[str, pd.Series],
    source: str,
    options: Options,
    notices: list[str],
) -> tuple[Items, np.ndarray]:
    """Builds the items from what is beside the answers, keeping each distinct one once.

    The `others` that describe a rated item become its features. Where items are rated more than
    once, those are the columns that are constant for each item.
    """

    def stacked(name: str, sides_of_parts: list[list[pd.Series]]) -> pd.Series:
        return frames.stack(
            name, [each for side in zip(*sides_of_parts, strict=True) for each in side]
        )

    are_ratings, count = parts[0].form == "ratings", sum(len(part.answers) for part in parts)
    ids = stacked("id", [part.ids for part in parts]) if parts[0].ids else None
    by_key = [{key(stem): two for stem, two in part.features.items()} for part in parts]
    columns = {
        stem: stacked(stem, [each[key(stem)] for each in by_key]) for stem in parts[0].features
    }
    items_recur = are_ratings and ids is not None and ids.duplicated().any()
    for name in list(others) if are_ratings else ():
        describes = (
            is_constant_within(ids, others[name]) if items_recur else not roles.is_bookkeeping(name)
        )
        if describes or key(name) in roles.keys(options.features):
            columns[name] = others.pop(name)

    # Without ids, an item is identified by its features, other than any context.
    context = roles.keys(options.context or ())
    own = [name for name in columns if key(name) not in context] if ids is None else []
    if ids is None:
        identity, first = distinct_rows((columns[n] for n in own), count * (2 - are_ratings))
    else:
        sides = [cells.arrow(ids)[start : start + count] for start in range(0, len(ids), count)]
        coded = pa.chunked_array(cells.in_threads(pc.dictionary_encode, sides))
        identity = coded.combine_chunks().indices.to_numpy()
        first = first_rows(identity)
    codes = identity
    if rest := [column for name, column in columns.items() if name not in own]:
        codes, first = distinct_rows([identity, *rest], len(identity))
    features = frames.assembled(
        {name: c.iloc[first] for name, c in columns.items()}, len(first), source
    )
    ids = None if ids is None else ids.iloc[first]
    items = Items(features, ids, identity=_none_if_all_distinct(identity[first]), judged_only=True)
    items = with_ids_as_pictures(items)
    _check_spelling(items, notices)
    return items, codes.reshape(-1, count).T


def _check_spelling(items: Items, notices: list[str]) -> None:
    """Refuses ids that differ only in case, spacing or a final full stop, unless features do."""
    if items.ids is None:
        return
    ids = cells.arrow(items.ids)
    loose = pc.utf8_rtrim(pc.replace_substring_regex(pc.utf8_lower(ids), r"[\s\p{Z}]+", " "), " .")
    if not (count := len(ids.unique()) - len(loose.unique())):
        return
    columns = [cells.with_values(items.ids, loose), *dict(items.features.items()).values()]
    alike, first = distinct_rows(columns, len(loose))
    is_respelt = first[alike] != np.arange(len(alike))
    other = quote(ids[first[alike[is_respelt.argmax()]]].as_py())
    advice = "If they are one item, spell them alike. If not, list every id in a table for --items."
    origins.refuse(items.ids, is_respelt, f"{{}} is nearly the id {other}. {advice}")
    notices.append(f"Ids that nearly match another, but have other texts or features: {count:,}.")


def pop_context(
    others: dict[str, pd.Series],
    items: Items,
    rows: np.ndarray,
    source: str,
    options: Options,
    notices: list[str],
) -> dict[str, pd.Series]:
    """Takes the context out of `others`: what a flag names, or else a prompt beside features."""
    other_features = roles.keys(options.features) - roles.keys(items.features)
    asked = roles.keys(options.context or ()) | other_features
    shared = [name for name in others if key(name) in asked]
    if options.each_question and not roles.prompt_columns([*items.features, *shared]):
        prompts = roles.prompt_columns(others)[:1]
        shared += [name for name in prompts if _may_be_systems(items, rows, others[name], options)]
    if options.context is None and rows.shape[1] == 2 and list(items.features):
        usual = [name for name in others if roles.is_context(name) and others[name].notna().any()]
        users = [name for name in usual if not named([name], roles.PROMPT) and name not in shared]
        if users := [name for name in users if len(cells.distinct_texts(others[name])) > 1]:
            readings: dict[str, Flags] = {
                "the answer depends on the user, whom predict will need too": {
                    "context": [*shared, *usual]
                },
                "all users judge by one standard": {"ignore": users},
            }
            for name in named(users, f"({roles.USER})(_?(id|name))?")[:1]:
                rest = [other for other in users if other != name]
                readings["the user is the judge"] = {"col_judge": name, "ignore": rest}
            raise asking(
                f"{source}: {listed(users)} can be used in several ways.", readings.items()
            )
        shared = [name for name in others if name in shared or name in usual]
    if unused := [name for name in others if name not in shared]:
        advice = "To make such a column a feature of both sides, pass --context."
        if options.each_question:
            advice = "If such a column has prompts, pass --within, or for categories --split."
        notices.append(f"{source}: did not use {listed(unused)}. {advice}")
    if shared and not options.each_question:
        notices.append(
            f"{source}: {listed(shared)} is context, a feature of both sides, and is needed "
            f"to predict. To leave it out, pass --ignore {shlex.quote(shared[0])}"
        )
    return {name: others.pop(name) for name in shared}


def _may_be_systems(items: Items, rows: np.ndarray, prompts: pd.Series, options: Options) -> bool:
    """Returns whether systems are compared on these prompts: the items, or a column of theirs."""
    if roles.system_columns(items.features) or roles.keys(options.features) & roles.keys(
        items.features
    ):
        return True
    number = np.broadcast_to(distinct_rows([prompts], len(rows))[0][:, None], rows.shape)
    return are_systems(rows if items.identity is None else items.identity[rows], number)


def in_context(
    items: Items, rows: np.ndarray, shared: dict[str, pd.Series]
) -> tuple[Items, np.ndarray]:
    """Gives an item a row for each context that it appears in, with the context as features."""
    if not shared:
        return items, rows
    check_distinct(
        [*items.features, *shared], f"{items.source}, with the context {listed(shared)},"
    )
    group = np.tile(distinct_rows(shared.values(), len(rows))[0], rows.shape[1])
    codes, first = distinct_rows([rows.T.ravel(), group], rows.size)
    item, answer = rows.T.ravel()[first], first % len(rows)
    columns = dict(items.features.iloc[item].items()) | {
        n: c.iloc[answer] for n, c in shared.items()
    }
    repeated = dataclasses.replace(
        items,
        features=frames.assembled(columns, len(first), items.source),
        ids=None if items.ids is None else items.ids.iloc[item],
        identity=_none_if_all_distinct(item if items.identity is None else items.identity[item]),
        context=tuple(shared),
        judged_only=True,
    )
    return repeated, codes.reshape(rows.shape[1], -1).T


def _none_if_all_distinct(identity: np.ndarray) -> np.ndarray | None:
    return identity if np.bincount(identity).max() > 1 else None
