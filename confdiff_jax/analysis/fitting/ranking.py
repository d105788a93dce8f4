"""Fitting a ranking: the latent model's posterior for the judged items, with nothing held out."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.preparation import Prepared, usable_encoder
from confdiff_jax.analysis.latent.graph import components
from confdiff_jax.analysis.latent.intervals import cautious, score_variances
from confdiff_jax.analysis.latent.posterior import Hessian, Posterior
from confdiff_jax.analysis.latent.solving import threads_for
from confdiff_jax.judgments import Judgments

SEED = 0
_MEAN_ELO, _ELO_PER_LOG_ODDS = 1_000, 400 / math.log(10)
_VALUES_AT_ONCE = 2_000_000
_PAIRS_THAT_WOULD_LINK = 2  # For each item.


class RankingFit:
    """The judged items, in the model's own order.

    Attributes:
        rows: each item's row in the user's table.
        scores, errors: centred scores and their standard errors, in the user's `unit`.
        unit_error, origin: the unit's relative error, and what `columns` adds to every score.
        best_first: their positions in that order, with equal scores in the table's order.
        groups: equal for two items if a chain of comparisons links them.
        comparisons: how many of people's answers each item is in.
    """

    def __init__(
        self,
        judgments: Judgments,
        items: ItemRows | None,
        kinds: Mapping[str, str] | None = None,
        encoder: str | None = None,
        *,
        elo: bool = False,
    ) -> None:
        """Fits the answers. The `items`' features help, if any column is usable."""
        is_about_two = judgments.rows[:, 0] != judgments.rows[:, 1]
        judgments = judgments.take((judgments.weight > 0) & is_about_two)
        if not len(judgments):
            raise InputError("A ranking needs at least one answer about two different items.")
        with threads_for(int(judgments.rows.max())):
            fitted_encoder = usable_encoder(items, judgments.rows, kinds, encoder)
            prepared = Prepared(judgments, items, fitted_encoder)
            self.model = prepared.fit_ranking()
            variances = sum(
                share**2 * score_variances(posterior, np.random.default_rng(SEED))
                for share, posterior in self.sources_of_error
            )
        people, count = prepared.judgments, len(prepared.item_rows)
        unit = self.model.unit_of_wins if elo else self.model.unit
        self.unit, self.unit_error = unit.factor * (_ELO_PER_LOG_ODDS if elo else 1), unit.error
        self.origin, scores = _MEAN_ELO * elo, self.model.posterior.scores
        self.scores = self.unit * (scores - scores.mean())
        self.errors = np.hypot(self.unit * np.sqrt(variances), self.unit_error * self.scores)
        self.rows = prepared.item_rows
        self.best_first = np.lexsort((self.rows, -self.scores))
        linked = np.concatenate([each.rows for each in (people, *prepared.model_judgments)])
        in_table = np.argsort(self.rows)  # The groups are numbered in the user's order.
        self.groups = pd.factorize(components(linked, count)[in_table])[0][np.argsort(in_table)]
        self.comparisons = np.bincount(people.items_given(), minlength=count)

    @functools.cached_property
    def sources_of_error(self) -> list[tuple[float, Posterior]]:
        """The posteriors to take errors from, each with the factor on its error."""
        sources = [(1.0, self.model.posterior), *self.model.errors_from_models()]
        return [(share, cautious(posterior)) for share, posterior in sources]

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
        scores, margin = self.origin + self.scores, quantile(0.95) * self.errors
        return {
            "score": scores,
            "low": scores - margin,
            "high": scores + margin,
            "comparisons": self.comparisons,
            "se": self.errors,
        }

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns `(count, items)` draws of the centred scores from their posterior."""
        with threads_for(len(self.rows)):
            errors = sum(share * _errors(each, count, rng) for share, each in self.sources_of_error)
        return np.outer(rng.normal(1, self.unit_error, count), self.scores) + self.unit * errors


def _errors(posterior: Posterior, count: int, rng: np.random.Generator) -> np.ndarray:
    hessian, basis, found = Hessian(posterior), posterior.basis, []
    at_once = max(_VALUES_AT_ONCE // max(len(hessian.slope), basis.width), 8)
    for start in range(0, count, at_once):
        errors = basis.times(hessian.draws(min(at_once, count - start), rng))[: basis.items].T
        found.append(errors - errors.mean(axis=1)[:, None])
    return np.concatenate(found)
