"""What is said of a model judge: in the terminal, both reports and the organiser's page alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from confdiff_jax.analysis.appearance import Appearance
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.assessment import model_judges
from confdiff_jax.analysis.fitting.assessment.consistency import judge_agreement
from confdiff_jax.analysis.fitting.assessment.model_judges import ModelCheck
from confdiff_jax.analysis.fitting.procedure import Fit
from confdiff_jax.analysis.latent.judges import Judges
from confdiff_jax.analysis.latent.posterior import threads_for
from confdiff_jax.analysis.reporting.words import counted, interval, percent, roughly
from confdiff_jax.analysis.tables import Table, cells
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.held_out.quality import estimate_to_json
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate

_ENOUGH_ANSWERS, _NOTABLE_LEAN = 150, 0.05
_LEAST_WORTH_FOR_AN_ITEM, _GOOD_AGREEMENT = 0.25, 0.75


class ModelVerdict(NamedTuple):
    """A model judge's figures, beside how often two people agree."""

    check: ModelCheck
    between_people: Estimate | None

    @property
    def is_worth_using(self) -> bool | None:
        """None while people's answers, or the items that they are about, are too few to tell."""
        if (agreement := self.check.agreement) is None:
            return None
        is_early = self.check.compared < _ENOUGH_ANSWERS or agreement.high > _GOOD_AGREEMENT
        if is_early and agreement.low <= 0.5 <= agreement.high:
            return None
        least = _LEAST_WORTH_FOR_AN_ITEM * self.check.items
        return bool(agreement.low > 0.5 and (self.check.worth or 0) >= least)

    @property
    def headline(self) -> str:
        name = f"The model judge {quote(self.check.name)}"
        if self.is_worth_using is None:
            return (
                f"{name} cannot be checked yet: that takes more of people's answers, or more items."
            )
        return f"{name} is {'' if self.is_worth_using else 'not '}worth using for this question."

    def sentences(self) -> list[str]:
        check, between = self.check, self.between_people
        if check.agreement is None:
            return []
        people = "Too few pairs were judged twice to say how often two people agree."
        if between and between.high - between.low < 0.5:  # As in the reports' bars.
            people = f"Two people agree on {percent(between.value)} ({interval(between)})."
        found = [
            f"It agrees with a person on {percent(check.agreement.value)} of pairs "
            f"({interval(check.agreement)}), where guessing gets 50%. {people}"
        ]
        if self.is_worth_using is not None and check.agreement.low > 0.5:
            items, worth = counted(check.items, "item"), roughly(max(round(check.worth or 0), 1))
            found.append(
                f"By a rough estimate, it tells as much about its {items} as {worth} answers from "
                "people would, features aside."
            )
        if self.is_worth_using is False:
            found.append("The fit counts it only as far as people bear it out.")
        return found + self._leans()

    def to_json(self) -> dict[str, Any]:
        check = self.check
        return {
            "name": check.name,
            "is_worth_using": self.is_worth_using,
            "agreement": estimate_to_json(check.agreement),
            "worth_in_answers": check.worth,
            "first_share": check.first_share,
            "longer_share": check.longer and {"model": check.longer[0], "people": check.longer[1]},
        }

    def _leans(self) -> list[str]:
        found, first = [], self.check.first_share
        if first is not None:
            found.append(f"It chose the item that it was shown first {percent(first)} of the time.")
        if self.check.longer:
            own, theirs, gap = self.check.longer
            shares = (
                f"it prefers the longer in {percent(own)} of pairs, people in {percent(theirs)}."
            )
            if gap.low * gap.high > 0 and abs(gap.value) >= _NOTABLE_LEAN:
                found.append(
                    f"It leans toward {'longer' if gap.value > 0 else 'shorter'} texts: {shares}"
                )
            else:
                found.append(f"It has no clear lean by length: {shares}")
        return found


def verdicts(
    people: Judgments,
    judges: Judges,
    models: Sequence[Judgments],
    items: ItemRows | None,
    rows: np.ndarray,
) -> list[ModelVerdict]:
    """Checks each model. The answers are about positions in `rows`, which are rows of `items`."""
    if not models:
        return []
    lengths, people = _lengths(items), people.take(judges.is_unflagged(people))
    between = judge_agreement(people)
    with threads_for(len(rows)):
        return [
            ModelVerdict(
                model_judges.check(people, own, None if lengths is None else lengths[rows]), between
            )
            for own in models
        ]


def of_fit(fit: Fit) -> list[ModelVerdict]:
    problem, judges = fit.folds.problem, fit.folds.judge_estimates.judges
    return verdicts(
        problem.judgments, judges, problem.model_judgments, problem.items, problem.item_rows
    )


def lines(found: Sequence[ModelVerdict]) -> list[str]:
    return [" ".join([each.headline, *each.sentences()]) for each in found]


def _lengths(items: ItemRows | None) -> np.ndarray | None:
    if not isinstance(items, Table):
        return None
    texts = [c for c in Appearance.of(items, items.columns).texts if cells.is_text(c.values.type)]
    lengths = [pc.utf8_length(column.values).fill_null(0).to_numpy() for column in texts]
    return np.sum(lengths, axis=0) if lengths else None
