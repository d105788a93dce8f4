"""Where answers disagree: slips that the others contradict, and items that judges dispute."""

import dataclasses

import numpy as np
import pandas as pd

from confdiff_jax.analysis.latent.effects import ItemViews
from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.judgments import Judgments

_FEWEST_OTHER_ANSWERS = 2  # About each of the two items.
_CLEAR_PREDICTION, _LARGE_ERROR = 1.0, 2.0  # As multiples of their root mean squares.
_GROUPS = 10
_FAR_APART = 2.0  # In standard deviations of a judge's view.


def contradictions(answers: Judgments, judges: Judges) -> np.ndarray:
    """Returns the positions of the contradicted answers, the clearest first.

    Only the other answers are used, and neither the fitted model nor the features. A flagged
    judge's answers are left out, since the judge is reported already.
    """
    others_on_the_items = np.bincount(answers.rows.ravel())[answers.rows].min(axis=1) - 1
    if others_on_the_items.max() < _FEWEST_OTHER_ANSWERS:
        return np.empty(0, int)
    corrected = judges.turned(answers)
    pooled = dataclasses.replace(corrected, judge=np.full(len(answers), -1))
    model = LatentModel.fit(ScorePrior.of(int(answers.rows.max()) + 1), pooled, GRADES)
    predicted = model.expected_answers(model.scores_without(np.arange(len(answers)) % _GROUPS))
    c, (pair, oriented) = answers.answer, corrected.distinct_pairs()
    votes = np.sign(oriented) * (corrected.weight > 0)
    support_on_the_pair = np.bincount(pair, votes)[pair] * votes - 1
    is_unflagged = judges.is_unflagged(answers)
    errors = np.abs(c - predicted)
    is_contradicted = (
        is_unflagged
        & (c * predicted < 0)
        & (np.abs(predicted) > _CLEAR_PREDICTION * np.sqrt(np.mean(predicted**2)))
        & (errors > _LARGE_ERROR * np.sqrt(np.mean(errors[is_unflagged] ** 2)))
        & ((support_on_the_pair < 0) | (np.bincount(pair)[pair] == 1))
        & (others_on_the_items >= _FEWEST_OTHER_ANSWERS)
    )
    found = np.flatnonzero(is_contradicted)
    found = found[np.argsort((c * predicted)[found], kind="stable")]
    found = found[answers.take(found).first_of_each_source()]
    # A row with a count stands for several answers, and is listed once.
    cells = np.c_[answers.source_file, answers.source_row, answers.rows][found]
    return found[np.sort(np.unique(cells, axis=0, return_index=True)[1])]


def disputes(model: LatentModel, most: int) -> list[tuple[int, pd.Series, pd.Series]]:
    """Returns the items of which two judges' views lie furthest apart, with those two.

    Each has a `judge`, who put the item `ahead` in so many of their `answers`, ties aside.
    """
    answers, posterior = model.judges.turned(model.answers), model.posterior
    (views,) = (each for each in posterior.basis.of_answers if isinstance(each, ItemViews))
    own = posterior.split(posterior.coefficients)[views]
    seen = np.transpose([(side * views.values > 0) @ own for side in (-1, 1)]).ravel()
    won = np.outer(np.sign(answers.answer * answers.weight), [-1, 1]).ravel()
    judge = np.array([*answers.judge_names, None])[np.repeat(answers.judge, 2)]
    sides = pd.DataFrame({"item": answers.rows.ravel(), "judge": judge, "view": seen})
    sides = sides.assign(ahead=won > 0, answers=won != 0).groupby(["item", "judge"], sort=False)
    stances = sides.agg({"view": "first", "ahead": "sum", "answers": "sum"}).reset_index("judge")
    favours = stances.query("2 * ahead > answers").sort_values("view").groupby("item").last()
    opposes = stances.query("2 * ahead < answers").sort_values("view").groupby("item").first()
    gaps = (favours.view - opposes.view) / np.sqrt(posterior.variance_of(ItemViews))
    found = gaps[gaps > _FAR_APART].nlargest(most).index
    return [(item, favours.loc[item], opposes.loc[item]) for item in found]
