"""What is said of a model judge: in the terminal, both reports and the organiser's page alike."""

from collections.abc import Iterator, Sequence
from typing import Any

from confdiff_jax.analysis.fitting.assessment.model_judges import ModelCheck
from confdiff_jax.analysis.reporting.words import counted, percent, roughly, with_interval
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.held_out import records

_NOTABLE_LEAN, _NOTABLE_GAP = 0.05, 0.02
_HEADLINES = {
    None: "cannot be checked yet: that takes more of people's answers, or more items",
    True: "is worth using for this question",
    False: "is not worth using for this question",
}


def sentences(check: ModelCheck) -> Iterator[str]:
    """Yields a headline, and then the figures behind it."""
    yield f"The model judge {quote(check.name)} {_HEADLINES[check.is_worth_using]}."
    if not (check.agreement and check.by_ranking):
        return
    whose = "Its answers agree" if check.by_answers else "The order that it gives agrees"
    share = with_interval(check.agreement, " of pairs")
    yield f"{whose} with a person's on {share}, where guessing gets 50%."
    if (between := check.between_people) and between.high - between.low < 0.5:  # As in the bars.
        yield f"Two people agree on {with_interval(between)}."
    else:
        yield "Too few pairs were judged twice to say how often two people agree."
    if abs(check.by_ranking.value - check.agreement.value) > _NOTABLE_GAP:
        yield f"The ranking from all its answers agrees on {percent(check.by_ranking.value)}."
    if check.by_ranking.low > 0.5:
        items, worth = counted(check.items, "item"), roughly(round(check.worth or 0), "answer")
        yield (
            f"By a rough estimate, it tells{'' if between else ' at least'} as much about its "
            f"{items} as {worth} from people would, features aside."
        )
    if check.is_worth_using is False:
        yield "The fit counts it only as far as people bear it out."
    if check.first_share is not None:
        first = (
            f"It chose the item that it was shown first {percent(check.first_share)} of the time"
        )
        theirs = check.first_by_people
        yield first + (
            "." if theirs is None else f", and people chose that item {percent(theirs)}."
        )
    if check.longer:
        (own, theirs, gap), lean = check.longer, "It has no clear lean by length"
        if gap.low * gap.high > 0 and abs(gap.value) >= _NOTABLE_LEAN:
            lean = f"It leans toward {'longer' if gap.value > 0 else 'shorter'} texts"
        shares = f"{percent(own)} of pairs, people in {percent(theirs)}"
        yield f"{lean}: it prefers the longer in {shares}."


def lines(checks: Sequence[ModelCheck]) -> list[str]:
    return [" ".join(sentences(each)) for each in checks]


def to_json(check: ModelCheck) -> dict[str, Any]:
    return {
        "name": check.name,
        "is_worth_using": check.is_worth_using,
        "agreement": records.to_json(check.agreement),
        "ranking_agreement": records.to_json(check.by_ranking),
        "worth_in_answers": check.worth,
        "first_share": check.first_share,
        "first_share_by_people": check.first_by_people,
        "longer_share": check.longer and {"model": check.longer[0], "people": check.longer[1]},
    }
