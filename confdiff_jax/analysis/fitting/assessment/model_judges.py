"""How far a model judge is borne out by people. Only people's answers are ever the test."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from confdiff_jax._support.sample import Sample, quantile
from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.assessment.consistency import judge_agreement
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.analysis.tables import Table, cells
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import Judgments, pair_keys
from confdiff_jax.metrics import Estimate

_FEWEST_ANSWERS, _FEWEST_ON_SHARED_PAIRS = 10, 30
_DIFFERING_ITEMS = 5
_MOST_EXPLAINED = 0.9  # Of what people share. Near 1, a little noise would give any worth.
_STRONG_LEAN, _CLEAR = 0.15, 3.0  # A share of the answers, and standard errors.


class Difference(NamedTuple):
    """An item's row, and whether people put it higher than the model does."""

    row: int
    is_higher: bool


class ModelCheck(NamedTuple):
    """One model judge. A figure is None if too few of people's answers bear on it.

    Attributes:
        items, pairs, compared: what it judged, and people's answers about two of those items.
        first_share: how often it chose the item that was shown first, if it was shown pairs.
        by_answers: how often its answer is in the order of a person's to that pair, ties aside.
        by_ranking: the same for the ranking that all its answers give, which evens out its slips.
        worth: how many of people's answers would tell as much about these items, features aside.
        longer: how often it and people put the longer text ahead, and the first less the second.
    """

    name: str
    items: int
    pairs: int
    compared: int
    first_share: float | None
    by_answers: Estimate | None = None
    by_ranking: Estimate | None = None
    between_people: Estimate | None = None
    worth: float | None = None
    longer: tuple[float, float, Estimate] | None = None
    differences: tuple[Difference, ...] = ()

    @property
    def agreement(self) -> Estimate | None:
        """The figure that is most like `between_people`."""
        return self.by_answers or self.by_ranking


def checks(model: LatentModel, items: ItemRows | None, rows: np.ndarray) -> list[ModelCheck]:
    """Checks each model judge. The answers are about positions in `rows`, rows of `items`."""
    if not model.models:
        return []
    people = model.answers.take(model.judges.is_unflagged(model.answers))
    lengths, between = _lengths(items), judge_agreement(people)
    people = people.take(people.answer != 0).random_sample()
    lengths = None if lengths is None else lengths[rows]
    return [_check(people, each, lengths, between) for each in model.models]


def lean_warning(people: Judgments, models: Sequence[Judgments]) -> Warnings:
    """Warns of models that keep to one side. `confdiff ask` cancels that, by asking both ways."""
    usual, said = _first_share(people) or 0.5, []
    for own in models:
        if own.judge[0] in own.asked_judges or (first := _first_share(own)) is None:
            continue
        lean = min(abs(first - 0.5), abs(first - usual))  # The better item may favour a side.
        if lean > max(_STRONG_LEAN, _CLEAR * 0.5 / math.sqrt(len(own))):
            said.append(
                f"The model judge {quote(str(own.judge_names[own.judge[0]]))} chose the item that "
                f"it was shown {'first' if first > 0.5 else 'second'} {max(first, 1 - first):.0%} "
                "of the time."
            )
    remedy = "Such a lean cancels only if each pair is asked in both orders."
    return {"model leans": " ".join([*said, remedy])} if said else {}


def _check(
    people: Judgments, model: LatentModel, lengths: np.ndarray | None, between: Estimate | None
) -> ModelCheck:
    own, scores = model.answers, model.posterior.scores
    judge, rows, pairs = int(own.judge[0]), np.unique(own.rows), len(np.unique(pair_keys(own.rows)))
    people = people.take(np.logical_and(*np.isin(people.rows, rows).T))
    first_share = own.asked_judges.get(judge, _first_share(own))
    found = ModelCheck(str(own.judge_names[judge]), len(rows), pairs, len(people), first_share)
    if len(people) < _FEWEST_ANSWERS:
        return found
    theirs, gaps = np.sign(people.answer), np.diff(scores[people.rows])[:, 0]
    its, longer = np.sign(gaps), None
    if lengths is not None and (by_length := np.sign(np.diff(lengths[people.rows])[:, 0])).any():
        by_it, by_people = ((1 + each * by_length) / 2 for each in (its, theirs))
        longer = float(by_it.mean()), float(by_people.mean()), _mean(by_it - by_people, people.rows)
    slope = gaps @ theirs / (gaps @ gaps + 1e-12)
    return found._replace(
        by_answers=None if first_share is None else _on_shared_pairs(people, own),
        by_ranking=_mean((1 + its * theirs) / 2, people.rows).as_share(),
        between_people=between,
        worth=_worth(max(slope, 0) ** 2 * np.mean(gaps**2), between, len(rows), pairs),
        longer=longer,
        differences=_differences(theirs - np.clip(slope * gaps, -1, 1), people.rows),
    )


def _first_share(answers: Judgments) -> float | None:
    """Returns None unless the sides are as the judge saw them."""
    signs = np.sign(answers.answer[answers.answer != 0])
    is_known = len(signs) and not (answers.pairs_share_noise or answers.winner_is_second)
    return float(np.mean(signs < 0)) if is_known else None


def _on_shared_pairs(people: Judgments, own: Judgments) -> Estimate | None:
    own = own.take(own.answer != 0)
    votes = pd.Series(np.sign(own.distinct_pairs()[1])).groupby(pair_keys(own.rows)).mean()
    its = votes.reindex(pair_keys(people.rows)).to_numpy()
    if np.sum(is_shared := ~np.isnan(its)) < _FEWEST_ON_SHARED_PAIRS:
        return None
    agrees = (1 + its * np.sign(people.distinct_pairs()[1])) / 2
    return _mean(agrees[is_shared], people.rows[is_shared]).as_share()


def _mean(values: np.ndarray, rows: np.ndarray) -> Estimate:
    sample = Sample(np.ones(len(values)), rows)
    value, margin = sample.mean(values), sample.margin(sample.variance(values), quantile(0.95))
    return Estimate(value, value - margin, value + margin)


def _worth(explained: float, between: Estimate | None, items: int, pairs: int) -> float:
    """Returns the number of people's answers that have the model's ratio of signal to noise.

    `explained` is the share of the variance of people's picks that its scores explain. Two people's
    agreement gives the share that is signal. Without that, people are taken never to err, which
    gives the least worth. A pick then still has only 2/π of its gap's variance.
    """
    in_a_pick = max(2 * between.value - 1, explained / _MOST_EXPLAINED, 1e-3) if between else 1.0
    signal = min(in_a_pick, 2 / math.pi)
    of_model = min(explained / signal, _MOST_EXPLAINED)
    of_an_item = signal / 2  # A pick tells of two items, and each is noise to the other.
    by_scores = items * of_model / (1 - of_model) / (2 * of_an_item / (1 - of_an_item))
    # Where its pairs are few or unlinked, its scores are no more than those single answers.
    return float(min(by_scores, pairs * explained / in_a_pick**2))


def _differences(errors: np.ndarray, rows: np.ndarray) -> tuple[Difference, ...]:
    """Returns the items whose answers most clearly err in one direction."""
    totals = np.bincount(rows.ravel(), np.outer(errors, [-1, 1]).ravel())
    clearness = np.abs(totals) / np.sqrt(np.bincount(rows.ravel()) + 1)
    largest = np.argsort(-clearness, kind="stable")[:_DIFFERING_ITEMS]
    return tuple(Difference(int(row), bool(totals[row] > 0)) for row in largest if totals[row])


def _lengths(items: ItemRows | None) -> np.ndarray | None:
    if not isinstance(items, Table):
        return None
    texts = [c for c in Appearance.of(items, items.columns).texts if cells.is_text(c.values.type)]
    lengths = [pc.utf8_length(column.values).fill_null(0).to_numpy() for column in texts]
    return np.sum(lengths, axis=0) if lengths else None
