"""Whether a collection's items are something to learn from, or only something to rank."""

import dataclasses

import pyarrow.compute as pc

from confdiff_jax.analysis.tables import Items, cells, pictures
from confdiff_jax.collecting.collection import Collection

_MOST_WORDS_OF_A_NAME, _MOST_LETTERS_OF_A_NAME = 3, 30


def with_purpose(collection: Collection, items: Items, notices: list[str]) -> Collection:
    """Settles the purpose, unless a flag has: a ranking, if there is nothing to learn from."""
    why = _why_only_to_rank(items, collection)
    if why and collection.ranks is None:
        notices.append(f"{why} So they are ranked. For a classifier, pass --no-rank.")
    elif why and not collection.ranks:
        notices.append(f"Warning: {why} So they can be ranked, but a classifier will learn little.")
    ranks = bool(why) if collection.ranks is None else collection.ranks
    return dataclasses.replace(collection, ranks=ranks)


def _why_only_to_rank(items: Items, collection: Collection) -> str | None:
    """Returns why a classifier has nothing to learn from, or None if it has something.

    It tries the encoder, so that a fault in the items shows before the judges spend any time.
    """
    # These are slow to import, and a restart needs neither.
    from confdiff_jax.analysis.encoders import fit_encoder
    from confdiff_jax.analysis.encoders.table import NoFeaturesError

    if not items.features.columns:
        return "The items have only their ids."
    try:
        fit_encoder(items.features, collection.kinds, pretrained=collection.encoder)
    except NoFeaturesError as error:
        return str(error)
    wants_a_model = collection.encoder or collection.kinds or collection.yes_no_question
    return "The items are only names." if _are_names(items) and not wants_a_model else None


def _are_names(items: Items) -> bool:
    """Returns whether the items are one column of short texts, nearly all different."""
    first, *others = (items.features[name] for name in items.features)
    if others or not cells.is_text(first.values.type) or pictures.holds_pictures(first):
        return False
    words = pc.utf8_split_whitespace(first.values.drop_null())
    every = words.flatten()
    return (
        len(every) <= _MOST_WORDS_OF_A_NAME * len(words)
        and pc.mean(pc.utf8_length(first.values)).as_py() <= _MOST_LETTERS_OF_A_NAME
        and len(first.values.unique()) > 0.9 * len(words)
        and pc.match_substring_regex(first.values, r"^[-+\d.,/:% ]+$").true_count <= len(words) / 2
    )
