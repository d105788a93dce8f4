"""Where answers disagree: slips that the others contradict, and items that judges dispute."""

import dataclasses

import numpy as np
import pandas as pd

from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.judgments import Judgments

_FEWEST_OTHER_ANSWERS = 2  # About each of the two items.
_CLEAR_PREDICTION, _LARGE_ERROR = 1.0, 2.0  # As multiples of their root mean squares.
_GROUPS, _CLEAR = 10, 3.0  # The second is in standard errors.

Stance = tuple[str | int, int, int]
"""A judge, who put an item ahead in so many of so many answers, ties aside."""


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


def disputes(model: LatentModel, most: int) -> list[tuple[int, Stance, Stance]]:
    """Returns the items that judges most clearly differ on, with who is most for and against each.

    It goes by the errors, since the fitted views hide those of a judge who gets little weight.
    """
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
    clearness, found = excess / np.sqrt(variance + 1e-6), []
    for item in clearness[clearness > _CLEAR].nlargest(4 * most).index:
        ends = views.loc[item].sort_values("error").iloc[[-1, 0]].itertuples()
        favours, opposes = ((answers.judge_names[v.Index], v.ahead, v.answers) for v in ends)
        if 2 * favours[1] > favours[2] and 2 * opposes[1] < opposes[2]:
            found.append((item, favours, opposes))
    return found[:most]
