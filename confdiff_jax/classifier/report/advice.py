"""The report's conclusions, in plain words."""

from confdiff_jax.assessment import warnings
from confdiff_jax.classifier.summary import Summary
from confdiff_jax.fitting.learning_curve import LearningCurve

_GRADES = ((0.85, "well"), (0.7, "fairly well"), (0.0, "only roughly"))
_AS_GOOD_AS_A_JUDGE = 0.02
_WORTHWHILE_GAIN = 0.01
_MANY_PAIRS_FOR_AN_ITEM = 8


def percent(share: float) -> str:
    """Returns a whole percentage, or one with a decimal if it is close to 0% or 100%."""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.015 else f"{share:.0%}"


def verdict(summary: Summary) -> str:
    """Returns the report's headline: one sentence on whether the model works."""
    agreement, between_judges = summary.quality.agreement, summary.judge_agreement
    if not summary.quality.learned:
        return "Do not use this model: nothing shows that it does better than guessing."
    if summary.quality.labels_are_opposed:
        return "Do not use this model: the labels and the answers point opposite ways."
    if summary.leaks:
        return "Check one thing before you trust this model: a column may give the answers away."
    if agreement is None or agreement.low <= 0.5 < (summary.quality.accuracy or agreement).low:
        return (
            "Your labels show that this model does better than guessing. The pairs are too few to."
        )
    grade = next(words for least, words in _GRADES if agreement.value >= least)
    if between_judges and agreement.value >= between_judges.value - _AS_GOOD_AS_A_JUDGE:
        is_better = agreement.low > between_judges.high
        grade = f"{'better than' if is_better else 'about as well as'} one of your judges"
    within = " within a group" if summary.context else ""
    return (
        f"This model ranks new items{within} {grade}: it puts {percent(agreement.value)} of pairs "
        "in the judges' order, where guessing gets 50%."
    )


def more_pairs_help(curve: LearningCurve) -> bool | None:
    """Returns whether more pairs would help, or None if too few are held out to tell."""
    if curve.gain >= max(_WORTHWHILE_GAIN, curve.gain_error):
        return True
    return False if curve.gain + curve.gain_error < 2 * _WORTHWHILE_GAIN else None


def outlook(curve: LearningCurve, summary: Summary) -> str:
    """Says whether more pairs would help."""
    if (helps := more_pairs_help(curve)) is None:
        return "It is too early to tell: there are too few pairs to check the gain on."
    if helps:
        return f"Probably. So far, each doubling has added about {100 * curve.gain:.1f} points."
    flat = "Not much. So far, each doubling has added a point or less."
    if 2 * summary.pairs > _MANY_PAIRS_FOR_AN_ITEM * summary.items:
        return f"{flat} Each item is in many pairs already, so pairs of new items would teach more."
    return flat


def next_steps(summary: Summary, curve: LearningCurve | None, flagged_judges: int) -> list[str]:
    """Returns what to do, the most urgent first."""
    quality = summary.quality
    if not quality.learned:
        first = list(warnings.OPPOSED_JUDGES.values()) if summary.judges_are_opposed else []
        return [*first, quality.withheld or "Judge more pairs, and fit again."]
    if summary.anchors and quality.withheld:
        return [quality.withheld]
    steps = list(warnings.leaking(summary.leaks).values())
    label = "mark 50 or more random items as positive or not, and pass them as --labels"
    if summary.context and not summary.anchors:
        steps.append(f"To get labels as well as a ranking, {label}, with some from each group.")
    elif summary.level_from == "median":
        steps.append(
            "Say where to cut the ranking, since for now the upper half is called positive: give "
            f"the share of positives as --prior, or {label}."
        )
    elif summary.prior_given and not quality.accuracy:
        steps.append(f"To learn how often its labels are right, {label}.")
    elif summary.prior_is_doubtful and summary.prior_given:
        steps.append("Check the share of positives that you gave: the data do not bear it out.")
    elif summary.prior_is_doubtful and summary.anchors:
        steps.append("Label more random items: the share of positives is still uncertain.")
    elif summary.prior_is_doubtful:
        steps.append(
            "The share of positives is uncertain, so the labels are too: "
            f"give it as --prior, or {label}."
        )
    if flagged_judges:
        who = (
            "the flagged judge" if flagged_judges == 1 else f"the {flagged_judges:,} flagged judges"
        )
        steps.append(f"Look at {who} below before you collect more. The fit has allowed for them.")
    if curve and more_pairs_help(curve):
        steps.append("Judge more pairs if you can: the model is still improving with them.")
    return [
        *steps,
        "Check that the highest and lowest items below make sense, then run confdiff predict.",
    ]
