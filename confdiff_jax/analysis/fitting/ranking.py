"""Fitting a ranking: the latent model's posterior for the judged items, with nothing held out."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.encoders import ItemRows, equality, fit_encoder, take
from confdiff_jax.analysis.encoders.table import NoFeaturesError
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.groups import components
from confdiff_jax.analysis.fitting.model_judges import people_and_models
from confdiff_jax.analysis.latent.intervals import score_variances
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.order import standard_order
from confdiff_jax.analysis.latent.posterior import Hessian, threads_for
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.judgments import Judgments

SEED = 0
_VALUES_AT_ONCE = 2_000_000
_PAIRS_THAT_WOULD_LINK = 2  # For each item.


class RankingFit:
    """The judged items, in the model's own order.

    Attributes:
        rows: each item's row in the user's table.
        scores, errors: centred scores and their standard errors, in the user's `unit`.
        groups: equal for two items if a chain of comparisons links them.
        comparisons: how many of people's answers each item is in.
    """

    def __init__(
        self,
        judgments: Judgments,
        items: ItemRows | None,
        kinds: Mapping[str, str] | None = None,
        encoder: str | None = None,
    ) -> None:
        """Fits the answers. The `items`' features help, if any column is usable."""
        is_about_two = judgments.rows[:, 0] != judgments.rows[:, 1]
        judgments = judgments.take((judgments.weight > 0) & is_about_two)
        if not len(judgments):
            raise InputError("A ranking needs at least one answer about two different items.")
        judged, rows = np.unique(judgments.rows, return_inverse=True)
        judgments, count = dataclasses.replace(judgments, rows=rows.reshape(-1, 2)), len(judged)
        with threads_for(count):
            features, hashes = usable_features(items, judged, kinds, encoder)
            order, answer_order = standard_order(judgments, hashes)
            in_order = judgments.take(answer_order).renumbered(np.argsort(order))
            people, models = people_and_models(in_order)
            prior = ScorePrior.of(count, features and features.take(order), SEED, len(models))
            self.model = LatentModel.fit(prior, people, GRADES, model_answers=models)
            variances = score_variances(self.model.posterior, np.random.default_rng(SEED))
        self.unit, scores = self.model.unit(), self.model.posterior.scores
        self.scores = self.unit * (scores - scores.mean())
        self.errors = self.unit * np.sqrt(variances)
        self.rows, self.groups = judged[order], components(judgments.rows, count)[order]
        answered = people.ratings().item if people.are_from_ratings else people.rows
        self.comparisons = np.bincount(answered.ravel(), minlength=count)

    @property
    def has_features(self) -> bool:
        return bool(self.model.prior.kernels)

    @property
    def comparable(self) -> np.ndarray:
        """A number for each item, equal for those whose order the ranking speaks of.

        Features compare groups that only a lack of answers leaves apart. Groups that stay apart
        despite many answers are meant to be, as topics are.
        """
        is_sparse = len(self.model.answers) < _PAIRS_THAT_WOULD_LINK * len(self.rows)
        return 0 * self.groups if self.has_features and is_sparse else self.groups

    def columns(self) -> dict[str, Any]:
        """Returns the columns that `Ranking.items` describes."""
        margin = quantile(0.95) * self.errors
        return {
            "score": self.scores,
            "low": self.scores - margin,
            "high": self.scores + margin,
            "comparisons": self.comparisons,
            "se": self.errors,
        }

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns `(count, items)` draws of the centred scores from their posterior."""
        posterior = self.model.posterior
        hessian, found = Hessian(posterior), []
        at_once = max(_VALUES_AT_ONCE // max(len(hessian.slope), posterior.basis.width), 8)
        with threads_for(len(self.rows)):
            for start in range(0, count, at_once):
                values = posterior.basis.times(hessian.draws(min(at_once, count - start), rng))
                errors = values[: len(self.rows)].T
                found.append(self.scores + self.unit * (errors - errors.mean(axis=1)[:, None]))
        return np.concatenate(found)


def usable_features(
    items: ItemRows | None, rows: np.ndarray, kinds: Mapping[str, str] | None, encoder: str | None
) -> tuple[Features | None, np.ndarray]:
    """Returns the features of these rows, or None if no column is usable, and their hashes."""
    if items is not None and math.prod(items.shape):
        items = take(items, rows)
        try:
            fitted = fit_encoder(items, kinds, pretrained=encoder)
            return fitted.transform(items), equality.item_hashes(items, fitted)
        except NoFeaturesError:
            if encoder is not None:
                raise
    return None, np.zeros(len(rows), np.uint64)
