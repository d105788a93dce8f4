"""`rank`: a score and an interval for each judged item, from its answers and any features."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax._held_out import quantile
from confdiff_jax.assessment import judge_warnings
from confdiff_jax.assessment.warnings import Warnings
from confdiff_jax.classifier import arguments
from confdiff_jax.encoders import ItemRows, equality, fit_encoder, take
from confdiff_jax.encoders.table import NoFeaturesError
from confdiff_jax.errors import ConfDiffWarning, InputError
from confdiff_jax.features import Features
from confdiff_jax.fitting import roster
from confdiff_jax.fitting.groups import components
from confdiff_jax.judgments import AnswerKind, Judgments
from confdiff_jax.latent.intervals import score_variances
from confdiff_jax.latent.model import GRADES, LatentModel
from confdiff_jax.latent.order import standard_order
from confdiff_jax.latent.posterior import threads_for
from confdiff_jax.latent.prior import ScorePrior

_SEED = 0
_FEWEST_TO_LOOK_SORTED = 10


@dataclasses.dataclass(frozen=True, eq=False)
class Ranking:
    """What `rank` returns.

    Attributes:
        items: `score`, its 95% interval from `low` to `high`, and `comparisons`, indexed by the row
            number of each judged item. Scores average 0. For picks, the difference of two is the
            log-odds that the higher is picked. For amounts, it is the answer to expect.
        judges: as `ConfDiffClassifier.judges_`.
        groups: a group number for each item. Two items are in one group if a chain of comparisons
            links them.
        answers: "picks" or "amounts".
        warnings: messages for the user, keyed by a short name for each cause.
    """

    items: pd.DataFrame
    judges: pd.DataFrame
    groups: pd.Series
    answers: AnswerKind
    warnings: Warnings


def rank(
    rows: Any,
    c: Any,
    items: Any = None,
    judges: Any = None,
    answers: str | None = None,
    *,
    sample_weight: Any = None,
    encoder: str | None = None,
    model_judges: Sequence[str] | None = None,
) -> Ranking:
    """Returns a score and a 95% interval for each judged item, and a table of the judges.

    For picks with no features or judges, this is Bradley and Terry's model with a normal prior, so
    an item that won every time still gets a finite score.

    Args:
        rows: `(n, 2)` row numbers of the two items of each pair.
        c: `(n,)` answers from -1 to 1. A positive one puts the second item ahead.
        items: an array or a DataFrame of features, which help items that have few answers.
        judges: `(n,)` the name of each answer's judge.
        answers: "picks" or "amounts". None infers it, and the result says which.
        sample_weight: `(n,)` weights.
        encoder: a pretrained model for the items' text or pictures, as for the estimator.
        model_judges: the names of the judges that are models. They inform the score as far as
            people's answers bear them out.

    >>> ranking = rank([[0, 1], [1, 2], [0, 2]], [1, 1, 1])
    >>> ranking.items.sort_values("score", ascending=False).index.tolist()
    [2, 1, 0]
    """
    # Without features, any row number will do.
    anything = np.empty((np.iinfo(np.int32).max, 0))
    table, rows = arguments.check_pairs(rows, anything if items is None else items)
    judgments = arguments.check_answers(
        rows, c, kind=answers, sample_weight=sample_weight, judges=judges, model_judges=model_judges
    )
    ranking = rank_items(judgments, None if items is None else table, encoder=encoder)
    for text in ranking.warnings.values():
        warnings.warn(text, ConfDiffWarning, stacklevel=2)
    return ranking


def rank_items(
    judgments: Judgments,
    items: ItemRows | None,
    kinds: Mapping[str, str] | None = None,
    encoder: str | None = None,
) -> Ranking:
    """Returns each judged item's posterior score and interval, under the one model."""
    judgments = judgments.take(
        (judgments.weight > 0) & (judgments.rows[:, 0] != judgments.rows[:, 1])
    )
    if not len(judgments):
        raise InputError("A ranking needs at least one answer about two different items.")
    judged, rows = np.unique(judgments.rows, return_inverse=True)
    judgments, count = dataclasses.replace(judgments, rows=rows.reshape(-1, 2)), len(judged)
    with threads_for(count):
        features, hashes = _features(items, judged, kinds, encoder)
        item_order, answer_order = standard_order(judgments, hashes)
        place = np.argsort(item_order)
        people, models = roster.split(judgments.take(answer_order).renumbered(place))
        prior = ScorePrior.of(count, features and features.take(item_order), _SEED, len(models))
        model = LatentModel.fit(prior, people, GRADES, model_answers=models)
        variances = score_variances(model.posterior, np.random.default_rng(_SEED))

    unit, scores = model.unit(), model.posterior.scores
    score, error = unit * (scores - scores.mean())[place], unit * np.sqrt(variances)[place]
    answered = judgments.ratings().item if judgments.are_from_ratings else judgments.rows
    columns = {
        "score": score,
        "low": score - quantile(0.95) * error,
        "high": score + quantile(0.95) * error,
        "comparisons": np.bincount(answered.ravel(), minlength=count),
    }
    index, groups = pd.Index(judged, name="row"), components(judgments.rows, count)
    judges = roster.of(model).table
    return Ranking(
        pd.DataFrame(columns, index),
        judges,
        pd.Series(groups, index, name="group"),
        people.kind,
        _all_alike_warning(people)
        | _unconnected_warning(groups, has_features=bool(prior.kernels))
        | judge_warnings.of(judges, only_models=people.are_only_models),
    )


def _features(
    items: ItemRows | None, rows: np.ndarray, kinds: Mapping[str, str] | None, encoder: str | None
) -> tuple[Features | None, np.ndarray]:
    """Returns the features of these rows, or None if no column is usable, and their hashes."""
    if items is not None:
        items = take(items, rows)
        try:
            fitted = fit_encoder(items, kinds, pretrained=encoder)
            return fitted.transform(items), equality.item_hashes(items, fitted)
        except NoFeaturesError:
            if encoder is not None:
                raise
    return None, np.zeros(len(rows), np.uint64)


def _all_alike_warning(answers: Judgments) -> Warnings:
    """Returns a warning if every answer is a tie, or if one side always wins."""
    signs = np.unique(np.sign(answers.answer))
    if not signs.any():
        return {"no signal": "Every answer is a tie, so nothing puts the items in any order."}
    if len(signs) > 1 or len(answers) < _FEWEST_TO_LOOK_SORTED or answers.winner_is_second:
        return {}
    side = "b" if signs[0] > 0 else "a"
    return {
        "sorted pairs": f"Side {side} is ahead in every pair. That is fine if the winner was "
        "always put there. If the judges just kept to that side, the order means nothing."
    }


def _unconnected_warning(groups: np.ndarray, *, has_features: bool) -> Warnings:
    """Returns a warning if the items are in several groups, and otherwise nothing."""
    sizes = np.bincount(groups)
    if len(sizes) == 1:
        return {}
    consequence = (
        "Only the items' features say how the groups compare."
        if has_features
        else "Scores compare only within a group: each group's are centred on 0."
    )
    return {
        "unconnected": f"The comparisons fall into {len(sizes):,} unconnected groups, of which the "
        f"largest has {sizes.max():,} of the {len(groups):,} items. {consequence} Add pairs that "
        "cross the groups."
    }
