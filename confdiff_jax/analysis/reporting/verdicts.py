"""How far to trust a result, in a sentence. A grade goes by the low end of its interval."""

from typing import NamedTuple

from confdiff_jax.analysis.fitting.assessment.findings import Findings, Standing
from confdiff_jax.analysis.reporting.words import counted, interval, percent, with_interval
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.metrics import Estimate

FEWEST_ANSWERS = 150
"""With fewer, a model is not graded, since its interval rests on too little."""
GOOD_RELIABILITY = 0.8
"""What studies of comparative judgement ask for."""

_FEWEST_FOR_A_RANKING, _FEWEST_FOR_EACH_ITEM = 50, 2
_WIDEST_FOR_A_MODEL, _WIDEST_FOR_A_RANKING = 0.2, 0.1
_MODEL_GRADES = ((0.85, "well"), (0.7, "fairly well"), (0.0, "only roughly"))
_RANKING_GRADES = ((0.85, "reliable"), (0.75, "fairly reliable"), (0.0, "only rough"))


class Verdict(NamedTuple):
    """One sentence, and any more that belongs with it. It `is_grave` if the result is unusable."""

    sentence: str
    detail: str = ""
    is_grave: bool = True

    def __str__(self) -> str:
        return f"{self.sentence} {self.detail}".rstrip()


def order_shown(found: Findings) -> Estimate | None:
    """Returns the share of pairs in order, or None if the answers show none, whatever labels do."""
    if found.standing:
        return found.in_order
    share = found.in_order if found.purpose == "ranking" else found.agreement
    return share if found.learned and share and share.low > 0.5 else None


def is_too_early(found: Findings) -> bool:
    """Returns whether the answers or the items are too few to grade a result."""
    order = order_shown(found)
    if found.purpose == "ranking":
        are_few = found.answers < max(_FEWEST_FOR_A_RANKING, _FEWEST_FOR_EACH_ITEM * found.items)
        return are_few and (not order or order.high - order.low > _WIDEST_FOR_A_RANKING)
    # A lead over guessing that is smaller than the interval's width may still be luck.
    is_vague = order and order.high - order.low > min(_WIDEST_FOR_A_MODEL, order.value - 0.5)
    return found.answers < FEWEST_ANSWERS or bool(is_vague)


def of(found: Findings) -> Verdict:
    """Returns the verdict on a model or a ranking: the gravest one that holds."""
    what, order = "this ranking" if found.purpose == "ranking" else "this model", order_shown(found)
    amount = f"{counted(found.answers, 'answer')} about {counted(found.items, 'item')}"
    if "no people" in found.warnings:
        return Verdict(
            f"Nobody has checked {what}: it comes from model-labelled answers alone.",
            "Every figure measures agreement with the model judge, and not with people.",
        )
    if order and found.labels_are_opposed:
        return Verdict(f"Do not use {what}: the labels and the answers point opposite ways.")
    if order and found.leaks:
        return Verdict(f"Do not trust {what} yet: a column may give the answers away.")
    if found.standing:
        return _of_a_board(found.standing)
    if is_too_early(found):
        so_far = "Nothing in them shows yet that it does better than guessing."
        so_far = f"So far, {_figure(found, order)}" if order else so_far
        return Verdict(f"It is too soon to trust {what}, with {amount}.", so_far)
    if not order:
        return Verdict(f"Do not use {what}: {amount} do not show that it beats guessing.")
    figure, low = _figure(found, order), round(order.low, 2)
    if found.purpose == "ranking":
        lowest = min((r for r in (found.reliability, found.separation) if r is not None), default=1)
        grades = _RANKING_GRADES if lowest >= GOOD_RELIABILITY else _RANKING_GRADES[1:]
        grade = next(words for least, words in grades if low >= least)
        return Verdict(f"This ranking is {grade}: {figure}", is_grave=False)
    within = " within a group" * found.within_groups
    if found.called_positive in (0, 1):
        always = "yes" if found.called_positive else "no"
        sentence = f"Use this model only to rank{within}: it says {always} to every judged item."
        return Verdict(sentence, figure.capitalize())
    grade = next(words for least, words in _MODEL_GRADES if low >= least)
    sentence = f"This model ranks new items{within} {grade}: {figure}"
    return Verdict(sentence, _of_labels(found), is_grave=False)


def _of_a_board(standing: Standing) -> Verdict:
    prompts, pairs, apart, leader, *_ = standing
    if not apart:
        return Verdict(
            f"This board shows no order yet: on {counted(prompts, 'prompt')}, no system is clearly "
            "ahead of another."
        )
    first = (
        f"{quote(leader)} is clearly the best" if leader else "No one system is clearly the best"
    )
    detail = f"Pairs of systems that are clearly apart: {apart:,} of {pairs:,}." * (pairs > 1)
    return Verdict(f"{first} on prompts like these {prompts:,}.", detail, is_grave=False)


def caveat(found: Findings) -> str | None:
    """Returns, in one line, the main reason to be careful with a model's predictions."""
    if (verdict := of(found)).is_grave:
        return verdict.sentence
    if found.level_from is None:
        return None
    if found.level_from == "median":
        return "This model gives a ranking, cut at the median of the judged items."
    if (found.only_ranks or found.within_groups) and not found.labels:
        return f"This model's probabilities only rank items{' in one group' * found.within_groups}."
    if found.prior_is_doubtful and found.positives:
        return f"The share of positives is uncertain: the data allow {interval(found.positives)}."
    return None


def _figure(found: Findings, order: Estimate) -> str:
    if found.purpose == "classifier":
        share = with_interval(order, " of pairs")
        return f"it puts {share} in the judges' order, where guessing gets 50%."
    whose = "this judge" if found.judges == 1 else "many such judges"
    items = f" of pairs of judged items{' in one group' * found.within_groups}"
    share = with_interval(order, items)
    return f"{share} are in the order that {whose} would give in the long run."


def _of_labels(found: Findings) -> str:
    """Says how often the labels are right, beside the labeller that needs no model."""
    if found.level_from is None:
        return "It gives scores, and no probabilities or labels: nothing shows where yes begins."
    if found.accuracy is None or found.positives is None:
        return "How often its yes/no labels are right is not known."
    accuracy, positives = found.accuracy, found.positives.value
    right = f"Its yes/no labels are right for {with_interval(accuracy)} of items."
    if accuracy.low > (commonest := max(positives, 1 - positives)):
        return right
    always = "yes" if positives > 0.5 else "no"
    simplest = f"always saying {always} would get, which is {percent(commonest)}"
    return f"{right} That is not clearly more than {simplest}."
