"""What is said of a model judge: in the terminal, both reports and the organiser's page alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from confdiff_jax.analysis.fitting.assessment.model_judges import ModelCheck
from confdiff_jax.analysis.reporting.words import counted, interval, percent, roughly
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.held_out.quality import estimate_to_json

_ENOUGH_ANSWERS, _NOTABLE_LEAN, _NOTABLE_GAP = 150, 0.05, 0.02
_LEAST_WORTH_FOR_AN_ITEM, _GOOD_AGREEMENT = 0.25, 0.75


class ModelVerdict(NamedTuple):
    """What a model judge's figures come to."""

    check: ModelCheck

    @property
    def is_worth_using(self) -> bool | None:
        """None while people's answers, or the items that they are about, are too few to tell."""
        if (agreement := self.check.by_ranking) is None:
            return None
        is_early = self.check.compared < _ENOUGH_ANSWERS or agreement.high > _GOOD_AGREEMENT
        if is_early and agreement.low <= 0.5 <= agreement.high:
            return None
        least = _LEAST_WORTH_FOR_AN_ITEM * min(self.check.items, self.check.pairs)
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
        check, between = self.check, self.check.between_people
        if check.agreement is None or check.by_ranking is None:
            return []
        people = "Too few pairs were judged twice to say how often two people agree."
        if between and between.high - between.low < 0.5:  # As in the reports' bars.
            people = f"Two people agree on {percent(between.value)} ({interval(between)})."
        whose = "Its answers agree" if check.by_answers else "The order that it gives agrees"
        found = [
            f"{whose} with a person's on {percent(check.agreement.value)} of pairs "
            f"({interval(check.agreement)}), where guessing gets 50%. {people}"
        ]
        if check.by_answers and abs(check.by_ranking.value - check.by_answers.value) > _NOTABLE_GAP:
            found.append(
                f"The ranking from all its answers agrees on {percent(check.by_ranking.value)}."
            )
        if self.is_worth_using is not None and check.by_ranking.low > 0.5:
            items, worth = counted(check.items, "item"), roughly(round(check.worth or 0), "answer")
            at_least = "" if between else " at least"
            found.append(
                f"By a rough estimate, it tells{at_least} as much about its {items} as "
                f"{worth} from people would, features aside."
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
            "ranking_agreement": estimate_to_json(check.by_ranking),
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


def verdicts(checks: Sequence[ModelCheck]) -> list[ModelVerdict]:
    return [ModelVerdict(check) for check in checks]


def lines(checks: Sequence[ModelCheck]) -> list[str]:
    return [" ".join([each.headline, *each.sentences()]) for each in verdicts(checks)]
