"""How far to trust a result, in a sentence. A grade goes by the low end of its interval."""

from typing import NamedTuple

from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.analysis.reporting.words import counted, interval, percent

FEWEST_ANSWERS = 150
"""With fewer, a model is not graded, since its interval rests on too little."""

_WIDEST_INTERVAL = 0.2
_FEWEST_FOR_A_RANKING, _FEWEST_FOR_EACH_ITEM = 50, 2
_ANSWERS_TO_EXPECT_LEARNING, _FOR_A_RANKING, _FOR_EACH_RANKED_ITEM = 500, 300, 5
_MODEL_GRADES = ((0.85, "well"), (0.7, "fairly well"), (0.0, "only roughly"))
_RANKING_GRADES = ((0.85, "reliable"), (0.75, "fairly reliable"), (0.0, "only rough"))


class Verdict(NamedTuple):
    """One sentence, and any more that belongs with it. It `is_grave` if the result is unusable."""

    sentence: str
    detail: str = ""
    is_grave: bool = False


def answers_to_expect_learning(found: Findings, items: int) -> int:
    """Returns the number of answers from which having learned nothing is a finding."""
    if found.purpose == "ranking":
        return max(_FOR_A_RANKING, _FOR_EACH_RANKED_ITEM * items)
    return _ANSWERS_TO_EXPECT_LEARNING


def is_too_early(found: Findings) -> bool:
    """Returns whether the answers or the items are too few to grade a result."""
    if found.purpose == "ranking":
        return found.answers < max(_FEWEST_FOR_A_RANKING, _FEWEST_FOR_EACH_ITEM * found.items) and (
            found.in_order is None
            or found.in_order.high - found.in_order.low > _WIDEST_INTERVAL / 2
        )
    agreement = found.agreement
    is_vague = agreement is None or agreement.high - agreement.low > _WIDEST_INTERVAL
    return found.answers < FEWEST_ANSWERS or is_vague


def constant_label(found: Findings) -> str | None:
    """Returns "yes" or "no" if the model gives every judged item that label."""
    return {0.0: "no", 1.0: "yes"}.get(
        -1 if found.called_positive is None else found.called_positive
    )


def of_model(found: Findings) -> Verdict:
    agreement = found.agreement
    if "no people" in found.warnings:
        return _unchecked("model")
    if not found.learned and found.answers < FEWEST_ANSWERS:
        detail = "Nothing shows yet that it does better than guessing."
        return _grave(f"{_amount(found)} are too few to trust this model.", detail)
    if not found.learned:
        return _grave("Do not use this model: nothing shows that it does better than guessing.")
    if found.labels_are_opposed:
        return _grave("Do not use this model: the labels and the answers point opposite ways.")
    if found.leaks:
        return _grave("Do not trust this model yet: a column may give the answers away.")
    if agreement is None or is_too_early(found):
        sentence = f"{_amount(found)} are too few to trust this model."
        if agreement is None or agreement.low <= 0.5:
            return _grave(sentence, "Only your labels show that it does better than guessing.")
        return _grave(
            sentence,
            f"It may put anything from {interval(agreement)} of new pairs in the judges' order, "
            "where guessing gets 50%.",
        )
    within = " within a group" if found.within_groups else ""
    order = (
        f"puts {percent(agreement.value)} of pairs ({interval(agreement)}) in the judges' order, "
        "where guessing gets 50%."
    )
    if always := constant_label(found):
        sentence = f"Use this model only to rank{within}: it says {always} to every judged item."
        return _grave(sentence, f"It {order}")
    grade = next(words for least, words in _MODEL_GRADES if round(agreement.low, 2) >= least)
    return Verdict(f"This model ranks new items{within} {grade}: it {order}", _of_labels(found))


def of_ranking(found: Findings) -> Verdict:
    in_order = found.in_order
    if "no people" in found.warnings:
        return _unchecked("ranking")
    if not found.learned or in_order is None:
        why = "nothing shows yet that the answers agree with each other."
        if found.answers < answers_to_expect_learning(found, found.items):
            return _grave(
                f"Too few answers to trust this ranking: {why}", f"It has {_amount(found)}."
            )
        return _grave(
            "Do not use this ranking: the answers predict each other hardly better than chance."
        )
    whose = "this judge" if found.judges == 1 else "many such judges"
    order = (
        f"{percent(in_order.value)} of pairs of items{' in one group' * found.within_groups} "
        f"({interval(in_order)}) are in the order that {whose} would give in the long run."
    )
    if is_too_early(found):
        return _grave(f"{_amount(found)} are too few to trust this ranking.", f"Perhaps {order}")
    grade = next(words for least, words in _RANKING_GRADES if round(in_order.low, 2) >= least)
    return Verdict(f"This ranking is {grade}: {order}")


def caveat(found: Findings) -> str | None:
    """Returns, in one line, the main reason to be careful with a model's predictions."""
    if (verdict := of_model(found)).is_grave:
        return verdict.sentence
    if found.level_from is None:
        return None
    if found.within_groups and not found.labels:
        return "This model ranks items within a group, but its labels are not to be trusted."
    if found.level_from == "median":
        return "This model gives a ranking, cut at the median of the judged items."
    if found.only_ranks and not found.labels:
        return "This model's probabilities only rank the items."
    if not found.prior_is_doubtful or found.positives is None:
        return None
    _, low, high = found.positives
    if high - low == 1:
        return "Nothing fixes the share of positives, so the labels are not to be trusted."
    return f"The share of positives is uncertain: the data allow {low:.2f} to {high:.2f}."


def _of_labels(found: Findings) -> str:
    """Says how often the labels are right, beside the labeller that needs no model."""
    if found.level_from is None:
        return "It gives scores, and no probabilities or labels: nothing shows where yes begins."
    if found.accuracy is None or found.positives is None:
        return "How often its yes/no labels are right is not known."
    accuracy, positives = found.accuracy, found.positives.value
    right = f"Its yes/no labels are right for {percent(accuracy.value)} ({interval(accuracy)})"
    if accuracy.low > (commonest := max(positives, 1 - positives)):
        return f"{right} of items."
    always = "yes" if positives > 0.5 else "no"
    simplest = f"always saying {always} would get, which is {percent(commonest)}"
    return f"{right} of items. That is not clearly more than {simplest}."


def _unchecked(what: str) -> Verdict:
    return _grave(
        f"Nobody has checked this {what}: it comes from model-labelled answers alone.",
        "Every figure measures agreement with the model judge, and not with people.",
    )


def _amount(found: Findings) -> str:
    return f"{counted(found.answers, 'answer')} about {counted(found.items, 'item')}"


def _grave(sentence: str, detail: str = "") -> Verdict:
    return Verdict(sentence, detail, is_grave=True)
