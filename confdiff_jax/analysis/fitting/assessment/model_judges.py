"""How far a model judge is borne out by people. Only people's answers are ever the test."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.assessment.judges import judge_agreement, mean_over_pairs
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.analysis.tables import cells, style
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import Judgments, pair_keys
from confdiff_jax.metrics import Estimate

_FEWEST_ANSWERS, _FEWEST_ON_SHARED_PAIRS = 10, 30
_DIFFERING_ITEMS, _ENOUGH_ANSWERS = 5, 150
_LEAST_WORTH_FOR_AN_ITEM, _GOOD_AGREEMENT = 0.25, 0.75
_MOST_EXPLAINED = 0.9  # Of what people share. Near 1, a little noise would give any worth.
_STRONG_LEAN, _CLEAR = 0.15, 3.0  # A share of the answers, and standard errors.


class ModelCheck:
    """One model judge, against people. A figure is None if too few of their answers bear on it.

    Attributes:
        items, pairs, compared: what it judged, and people's answers about two of those items.
        first_share: how often it chose the item that was shown first, if it was shown pairs.
        first_by_people: how often people chose that item, where both answered about a pair.
        by_answers: how often its answer is in the order of a person's to that pair, ties aside.
        by_ranking: the same for the ranking that all its answers give, which evens out its slips.
        agreement: whichever of those two is most like `between_people`.
        worth: how many of people's answers would tell as much about these items, features aside.
        is_worth_using: None while people's answers, or their items, are too few to tell.
        longer: how often it and people put the longer text ahead, and the first less the second.
        differences: the items on which they differ most, each with whether people put it higher.
    """

    first_by_people = by_answers = by_ranking = agreement = worth = longer = is_worth_using = None

    def __init__(self, model: LatentModel, people: Judgments, lengths: np.ndarray | None) -> None:
        own, judge = model.answers, int(model.answers.judge[0])
        self.name, self.between_people = str(own.judge_names[judge]), judge_agreement(people)
        self.items, self.pairs = len(np.unique(own.rows)), len(np.unique(pair_keys(own.rows)))
        self.first_share = own.asked_judges.get(judge, _first_share(own))
        people = people.take(people.answer != 0).random_sample()
        people = people.take(np.logical_and(*np.isin(people.rows, own.rows).T))
        self.compared, rows, theirs = len(people), people.rows, np.sign(people.answer)
        if len(people) < _FEWEST_ANSWERS:
            return
        gaps = np.diff(model.posterior.scores[rows])[:, 0]
        its, slope = np.sign(gaps), gaps @ theirs / (gaps @ gaps + 1e-12)
        self.by_ranking = found = mean_over_pairs((1 + its * theirs) / 2, rows).as_share()
        self.by_answers = None if self.first_share is None else _on_shared_pairs(people, own)
        if self.by_answers and judge not in own.asked_judges:
            self.first_by_people = _first_by_people(people, own)
        self.agreement = self.by_answers or self.by_ranking
        self.worth = self._worth(max(slope, 0) ** 2 * np.mean(gaps**2))
        self.differences = _differences(theirs - np.clip(slope * gaps, -1, 1), rows)
        if lengths is not None and (by_length := np.sign(np.diff(lengths[rows])[:, 0])).any():
            by_it, by_people = ((1 + each * by_length) / 2 for each in (its, theirs))
            means = float(by_it.mean()), float(by_people.mean())
            self.longer = *means, mean_over_pairs(by_it - by_people, rows)
        is_early = self.compared < _ENOUGH_ANSWERS or found.high > _GOOD_AGREEMENT
        if not (is_early and found.low <= 0.5 <= found.high):
            least = _LEAST_WORTH_FOR_AN_ITEM * min(self.items, self.pairs)
            self.is_worth_using = bool(found.low > 0.5 and self.worth >= least)

    def _worth(self, explained: float) -> float:
        """Returns the number of people's answers that have the model's ratio of signal to noise.

        `explained` is the share of the variance of people's picks that its scores explain. Two
        people's agreement gives the share that is signal. Without that, people are taken never to
        err, which gives the least worth. A pick then still has only 2/π of its gap's variance.
        """
        between = self.between_people
        in_a_pick = (
            max(2 * between.value - 1, explained / _MOST_EXPLAINED, 1e-3) if between else 1.0
        )
        signal = min(in_a_pick, 2 / math.pi)
        of_model = min(explained / signal, _MOST_EXPLAINED)
        of_an_item = signal / 2  # A pick tells of two items, and each is noise to the other.
        by_scores = self.items * of_model / (1 - of_model) / (2 * of_an_item / (1 - of_an_item))
        # Where its pairs are few or unlinked, its scores are no more than those single answers.
        return float(min(by_scores, self.pairs * explained / in_a_pick**2))


def checks(model: LatentModel, items: ItemRows | None, rows: np.ndarray) -> list[ModelCheck]:
    """Checks each model judge. The answers are about positions in `rows`, rows of `items`."""
    people, lengths = model.answers.take(model.judges.is_unflagged(model.answers)), None
    if model.models and isinstance(items, pd.DataFrame):
        texts = [c for c in Appearance.of(items).texts if cells.is_text(cells.arrow(c).type)]
        lengths = style.lengths(texts)[rows] if texts else None
    return [ModelCheck(own, people, lengths) for own in model.models]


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
    remedy = "Unless each pair was asked in both orders, such a lean makes its answers tell less."
    return {"model leans": " ".join([*said, remedy])} if said else {}


def _first_share(answers: Judgments) -> float | None:
    """Returns None unless the sides are as the judge saw them."""
    signs = np.sign(answers.answer[answers.answer != 0])
    is_known = len(signs) and not (answers.pairs_share_noise or answers.winner_is_second)
    return float(np.mean(signs < 0)) if is_known else None


def _first_by_people(people: Judgments, own: Judgments) -> float:
    """A file may keep the better item to one side, and a share far from a half is then no lean."""
    votes = pd.Series(np.sign(people.distinct_pairs()[1])).groupby(pair_keys(people.rows)).mean()
    own = own.take(own.answer != 0)
    for_b = votes.reindex(pair_keys(own.rows)).to_numpy() * np.sign(np.diff(own.rows)[:, 0])
    return float(1 - np.nanmean(for_b)) / 2


def _on_shared_pairs(people: Judgments, own: Judgments) -> Estimate | None:
    own = own.take(own.answer != 0)
    votes = pd.Series(np.sign(own.distinct_pairs()[1])).groupby(pair_keys(own.rows)).mean()
    its = votes.reindex(pair_keys(people.rows)).to_numpy()
    if np.sum(is_shared := ~np.isnan(its)) < _FEWEST_ON_SHARED_PAIRS:
        return None
    agrees = (1 + its * np.sign(people.distinct_pairs()[1])) / 2
    return mean_over_pairs(agrees[is_shared], people.rows[is_shared]).as_share()


def _differences(errors: np.ndarray, rows: np.ndarray) -> list[tuple[int, bool]]:
    """Returns the items whose answers most clearly err in one direction."""
    totals = np.bincount(rows.ravel(), np.outer(errors, [-1, 1]).ravel())
    clearness = np.abs(totals) / np.sqrt(np.bincount(rows.ravel()) + 1)
    largest = np.argsort(-clearness, kind="stable")[:_DIFFERING_ITEMS]
    return [(int(row), bool(totals[row] > 0)) for row in largest if totals[row]]
