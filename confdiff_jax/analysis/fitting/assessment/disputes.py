"""How far judges truly differ, and about which items."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax.analysis.latent.effects import FeatureViews, ItemViews
from confdiff_jax.analysis.latent.model import LatentModel

_FEWEST_VIEWS, _CLEAR = 20, 3.0


class Stance(NamedTuple):
    """A judge put an item ahead in `ahead` of their `answers` about it, ties aside."""

    judge: str | int
    ahead: int
    answers: int


class Dispute(NamedTuple):
    """An item, and the judges who are most for it and most against it."""

    item: int
    favours: Stance
    opposes: Stance


def taste_variance(model: LatentModel) -> float | None:
    """Returns the variance of a judge's own view of an item, on the model's scale.

    Returns None unless judges saw items again, since a view is otherwise just more noise.
    """
    posterior = model.posterior
    if posterior.basis.columns(ItemViews).sum() < _FEWEST_VIEWS:
        return None
    of_features = posterior.variance_of(FeatureViews) * model.prior.components.var(axis=0).sum()
    return posterior.variance_of(ItemViews) + float(of_features)


def disputes(model: LatentModel, most: int) -> list[Dispute]:
    """Returns the items on which judges most clearly keep to views of their own."""
    answers = model.judges.turned(model.answers)
    error = answers.answer - model.expected_answers(model.posterior.scores[answers.rows])
    error, won = (np.outer(each, [-1, 1]).ravel() for each in (error, np.sign(answers.answer)))
    is_used = np.repeat((answers.judge >= 0) & (answers.weight > 0), 2)
    columns = {"error": error, "square": error**2, "fourth": error**4}
    columns |= {"ahead": won > 0, "answers": won != 0}
    keys = [answers.rows.ravel()[is_used], np.repeat(answers.judge, 2)[is_used]]
    views = pd.DataFrame(columns)[is_used].groupby(keys).sum()
    # A judge's errors about one item confirm each other only if that judge has a view of it.
    excess = (views.error**2 - views.square).groupby(level=0).sum()
    variance = 2 * (views.square**2 - views.fourth).groupby(level=0).sum()
    clearness = excess / np.sqrt(variance + 1e-6)

    def stance(view: tuple[int, int]) -> Stance:
        return Stance(
            answers.judge_names[view[1]], *map(int, views.loc[view, ["ahead", "answers"]])
        )

    found = []
    for item in clearness[clearness > _CLEAR].nlargest(4 * most).index:
        errors = views.error.loc[[item]]
        favours, opposes = stance(errors.idxmax()), stance(errors.idxmin())
        if 2 * favours.ahead > favours.answers and 2 * opposes.ahead < opposes.answers:
            found.append(Dispute(int(item), favours, opposes))
    return found[:most]
