"""Preparing answers and items for the latent model: for a fit, a ranking or a choice of pairs."""

import copy
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders import Encoder, ItemRows, equality, fit_encoder, take
from confdiff_jax.analysis.encoders.pretrained.choosing import names_a_model
from confdiff_jax.analysis.encoders.table import NoFeaturesError
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.order import standard_order
from confdiff_jax.analysis.latent.amounts import Meaning
from confdiff_jax.analysis.latent.effects import USUAL, MatchedPairs
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.observations import Observations
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.analysis.tables.columns import key, listed
from confdiff_jax.judgments import Judgments, infer_kind

MOST_VALUES_TO_COPY = 50_000_000


class Prepared:
    """The items that are needed, encoded, and the answers about them. Both are in a standard order.

    Attributes:
        item_rows: each item's row in the user's table.
        features: a row for each item, with no columns if there is no encoder.
        judgments, model_judgments: people's answers and each model judge's, about those rows.
    """

    def __init__(
        self,
        judgments: Judgments,
        items: ItemRows | None,
        encoder: Encoder | None,
        *,
        also: np.ndarray | None = None,
        hashes: np.ndarray | None = None,
        seed: int = 0,
    ) -> None:
        """`also` has the rows of any more items. `hashes` are all the items', if they are known."""
        judgments, self.seed = judgments.take(judgments.weight > 0), seed
        used = np.unique(judgments.rows if also is None else np.r_[judgments.rows.ravel(), also])
        if hashes is not None:
            hashes = hashes[used]
        elif items is not None and encoder:
            hashes = equality.item_hashes(take(items, used), encoder)
        judgments = _about(used, judgments)
        order, answer_order = standard_order(
            judgments, np.zeros(len(used), np.uint64) if hashes is None else hashes
        )
        self.features = Features(np.empty((len(used), 0), np.float32))
        if items is not None and encoder:
            if len(used) == len(items) and math.prod(items.shape) > MOST_VALUES_TO_COPY:
                order, self.features = used, encoder.transform(items)
            else:
                self.features = encoder.transform(take(items, used[order]))
        self.item_rows = used[order]
        in_order = judgments.take(answer_order).renumbered(np.argsort(order))
        self.judgments, self.model_judgments = people_and_models(in_order)

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Returns where these rows of the user's table are among the prepared items."""
        order = np.argsort(self.item_rows)
        return order[np.searchsorted(self.item_rows, rows, sorter=order)]

    def sample(self, most: int) -> Self:
        """Returns at most this many of people's answers and of each model's, with their items."""
        parts = [each.take(slice(most)) for each in (self.judgments, *self.model_judgments)]
        used, sample = np.unique(np.concatenate([each.rows for each in parts])), copy.copy(self)
        sample.judgments, *sample.model_judgments = (_about(used, each) for each in parts)
        # A network's raw pictures are too many values for kernels.
        features = Features(np.empty((len(self.features), 0))) if self.features.are_images else None
        sample.features = (features or self.features).take(used)
        sample.item_rows = self.item_rows[used]
        return sample

    def score_prior(self) -> ScorePrior:
        return ScorePrior.of(len(self.features), self.features, self.seed, answers=self.judgments)

    def fit(
        self,
        meaning: Meaning | None,
        prior: ScorePrior | None = None,
        on_probabilities: Sequence[Observations] = (),
    ) -> LatentModel:
        """Returns the model for scoring new items. Its arguments are as for `LatentModel.fit`."""
        return LatentModel.fit(
            prior or self.score_prior(),
            self.judgments,
            meaning,
            model_answers=self.model_judgments,
            on_probabilities=on_probabilities,
        )

    def fit_ranking(self) -> LatentModel:
        """Returns the model for scoring these very items, of which the pairing can tell too."""
        matching = MatchedPairs(len(self.features), self.judgments)
        # Features may be useless, and a ranking must then do as well as it would without them.
        prior = ScorePrior.of(len(self.features), self.features, self.seed, USUAL, self.judgments)
        return self.fit(GRADES, prior.plus(matching))


def usable_encoder(
    items: ItemRows | None,
    rows: np.ndarray,
    kinds: Mapping[str, str] | None,
    pretrained: str | None,
) -> Encoder | None:
    """Returns an encoder that is fitted to these rows, or None if no column is usable."""
    if items is None or not math.prod(items.shape):
        return None
    try:
        return fit_encoder(take(items, np.unique(rows)), kinds, pretrained=pretrained)
    except NoFeaturesError:
        if names_a_model(pretrained):
            raise
        return None


def with_model_judges(answers: Judgments, names: Sequence[str | int]) -> Judgments:
    """Returns the answers with these judges marked as models."""
    number = {key(str(name)): n for n, name in enumerate(answers.judge_names)}
    if unknown := [str(name) for name in names if key(str(name)) not in number]:
        everyone = listed(map(str, answers.judge_names))
        known = f"The judges are {everyone}" if number else "No judge is named"
        raise InputError(f"The model judge {listed(unknown)} gave no answer. {known}.")
    models = {*answers.model_judges, *(number[key(str(name))] for name in names)}
    return dataclasses.replace(answers, model_judges=tuple(sorted(models)))


def people_and_models(answers: Judgments) -> tuple[Judgments, list[Judgments]]:
    """Returns people's answers, and those of each model judge. All have unit weights.

    If only models answered, they take the people's place.
    """
    is_model = np.isin(answers.judge, answers.model_judges)
    if is_model.all() or not is_model.any():
        return answers.with_unit_weights(), []

    def own(is_own: np.ndarray) -> Judgments:
        some = answers.take(is_own)
        if some.judge[0] in answers.asked_judges:
            return dataclasses.replace(
                some, kind="amounts", are_from_ratings=False, are_from_sets=False
            )
        some = some.with_unit_weights()
        if some.kind_was_inferred:
            return some.taken_as(*infer_kind(some.rows, some.answer))
        return some

    models = pd.unique(answers.judge[is_model])
    return own(~is_model), [own(answers.judge == model) for model in models]


def _about(rows: np.ndarray, judgments: Judgments) -> Judgments:
    """Returns the answers with each item numbered by its position in the sorted `rows`."""
    return dataclasses.replace(
        judgments, rows=np.searchsorted(rows, judgments.rows).astype(np.int32)
    )
