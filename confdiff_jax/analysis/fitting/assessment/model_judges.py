"""How far a model judge is borne out by people. Only people's answers are ever the test."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from confdiff_jax._support.sample import Sample, quantile
from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.assessment.consistency import judge_agreement
from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.posterior import threads_for
from confdiff_jax.analysis.latent.prior import ITEM_EFFECTS, ScorePrior
from confdiff_jax.analysis.tables import Table, cells
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate

_FEWEST_ANSWERS, _MOST_ANSWERS = 10, 20_000
_DIFFERING_ITEMS = 5


class Difference(NamedTuple):
    """An item's row, and whether people put it higher than the model does."""

    row: int
    is_higher: bool


class ModelCheck(NamedTuple):
    """One model judge. A figure is None if too few of people's answers bear on it.

    Attributes:
        items, compared: the items that it judged, and people's answers about two of those.
        agreement: how often the order that its answers imply is that of a person's, ties aside.
        worth: how many of people's answers would tell as much about these items, features aside.
        first_share: how often it chose the item that was shown first, if it was shown pairs.
        longer: how often it and people put the longer text ahead, and the first less the second.
    """

    name: str
    items: int
    compared: int
    first_share: float | None
    agreement: Estimate | None = None
    between_people: Estimate | None = None
    worth: float | None = None
    longer: tuple[float, float, Estimate] | None = None
    differences: tuple[Difference, ...] = ()


def checks(
    people: Judgments,
    judges: Judges,
    models: Sequence[Judgments],
    items: ItemRows | None,
    rows: np.ndarray,
) -> list[ModelCheck]:
    """Checks each model. The answers are about positions in `rows`, which are rows of `items`."""
    if not models:
        return []
    lengths, people = _lengths(items), people.take(judges.is_unflagged(people))
    lengths, between = None if lengths is None else lengths[rows], judge_agreement(people)
    with threads_for(len(rows)):
        return [_check(people, own, lengths)._replace(between_people=between) for own in models]


def _check(people: Judgments, own: Judgments, lengths: np.ndarray | None) -> ModelCheck:
    """Checks a model's answers. `lengths` has the length of each row's text, if there is any."""
    judge, (rows, place) = int(own.judge[0]), np.unique(own.rows, return_inverse=True)
    signs = np.sign(own.answer[own.answer != 0])
    first_share = own.asked_judges.get(judge, float(np.mean(signs < 0)) if len(signs) else None)
    people = people.take(np.isin(people.rows, rows).all(axis=1) & (people.weight > 0))
    people = people.take(np.random.default_rng(0).permutation(len(people))[:_MOST_ANSWERS])
    people = dataclasses.replace(people, rows=np.searchsorted(rows, people.rows))
    tested = people.take(people.answer != 0).random_sample()
    first_share = None if own.pairs_share_noise else first_share
    found = ModelCheck(str(own.judge_names[judge]), len(rows), len(tested), first_share)
    if len(tested) < _FEWEST_ANSWERS:
        return found

    own = dataclasses.replace(own, rows=place.reshape(-1, 2))
    scores = LatentModel.fit(ScorePrior.of(len(rows), None, 0), own, GRADES).posterior.scores
    scores = (scores - scores.mean()) / (scores.std() + 1e-9)
    theirs, its = np.sign(tested.answer), np.sign(np.diff(scores[tested.rows])[:, 0])
    longer = None
    if lengths is not None and (gaps := np.diff(lengths[rows][tested.rows])[:, 0]).any():
        by_it, by_people = ((1 + each * np.sign(gaps)) / 2 for each in (its, theirs))
        longer = float(by_it.mean()), float(by_people.mean()), _mean(by_it - by_people, tested)
    value, low, high = _mean((1 + its * theirs) / 2, tested)
    joint = LatentModel.fit(ScorePrior.around(scores, 1.0), people, GRADES)
    return found._replace(
        agreement=Estimate(value, max(low, 0), min(high, 1)),
        worth=_worth(joint),
        longer=longer,
        differences=_differences(joint, rows),
    )


def _mean(values: np.ndarray, answers: Judgments) -> Estimate:
    sample = Sample(np.ones(len(values)), answers.rows)
    value, margin = sample.mean(values), sample.margin(sample.variance(values), quantile(0.95))
    return Estimate(value, value - margin, value + margin)


def _worth(joint: LatentModel) -> float:
    """Returns the answers that would add as much precision to each item's score as the model does.

    The model takes a score's variance down to the part that it leaves unexplained. One answer tells
    about two items, each blurred by the doubt about the other.
    """
    fitted, left = joint.posterior, joint.posterior.variance_of(ITEM_EFFECTS)
    explained = max(joint.outside_slopes()[0], 0) ** 2
    gaps = np.diff(fitted.scores[joint.answers.rows])[:, 0]
    from_an_answer = np.mean(1 / (1 / fitted.answers.likelihood.information(gaps) + left))
    return float(len(fitted.scores) * (1 / left - 1 / (left + explained)) / (2 * from_an_answer))


def _differences(joint: LatentModel, rows: np.ndarray) -> tuple[Difference, ...]:
    effects = joint.posterior.coefficients[joint.prior.basis.spans[ITEM_EFFECTS]]
    largest = np.argsort(-np.abs(effects))[:_DIFFERING_ITEMS]
    return tuple(Difference(int(rows[each]), bool(effects[each] > 0)) for each in largest)


def _lengths(items: ItemRows | None) -> np.ndarray | None:
    if not isinstance(items, Table):
        return None
    texts = [c for c in Appearance.of(items, items.columns).texts if cells.is_text(c.values.type)]
    lengths = [pc.utf8_length(column.values).fill_null(0).to_numpy() for column in texts]
    return np.sum(lengths, axis=0) if lengths else None
