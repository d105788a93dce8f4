"""The warnings that an assessment can give. Each is a dict with one entry, {cause: message}.

The keys appear in the public summary.
"""

import shlex

from confdiff_jax._support.prior_bounds import PriorInterval

Warnings = dict[str, str]

UNTESTED = {
    "untested": "No pair could be held out with both of its items, as when a few items are in "
    "nearly all of them. Nothing shows whether the model works: compare items drawn at random."
}
STILL_IMPROVING = {
    "still improving": "Training ended while the model was still improving on held-out pairs, so "
    "it is weaker than these pairs allow: raise --epochs."
}
NONE_AT_RANDOM = {
    "chosen pairs": "No held-out pair was drawn at random, so the pairs tell neither the accuracy "
    "nor the share of positives, and the agreement holds only for pairs like the chosen ones. Add "
    "pairs that are drawn at random."
}
PICKS = {
    "signs only": "Picks say which item is ahead, but not by how much, so they give a ranking. For "
    "an accuracy and for probabilities that mean what they say, label a few items drawn at random."
}
NO_CUT = {
    "no cut": "Nothing shows where yes begins, so this model gives scores, and no probabilities or "
    "labels. For those, fit it again with the share of positives (--prior), or with about 50 "
    "labelled items, drawn at random, of which some are yes and some no (--labels; in Python, "
    "anchors). If the answers are true differences of probabilities, pass --amounts probabilities."
}
LABELS_FIX_GROUPS = {
    "context": "The pairs stay within groups, so only the labelled items show how many of each "
    "group are positive. In a group that has none, trust the ranking but not the labels."
}
GRADES = {
    "grades": "The answers grade how far one item is ahead, which says nothing of how likely "
    "either is to be positive. For an accuracy and for probabilities that mean what they say, "
    "label a few items drawn at random."
}
OPEN_LEVEL = (  # With the prior given, this is no cause for a warning.
    "The pairs do not pin down the share of positives by themselves, so they cannot show how sure "
    "the probabilities should be. For an accuracy, label a few items drawn at random."
)
ONE_CLASS = {
    "one class": "Every labelled item has the same label, so they show neither an accuracy nor "
    "where yes begins. Label more items, drawn at random."
}
OPPOSITE_LABELS = {
    "opposite labels": "The labels and the answers point opposite ways: the items that the judges "
    "put ahead are mostly labelled negative. Turn the answers round (--reverse), or correct the "
    "labels."
}
CUT_BY_LABELS = {
    "cut by labels": "Labelled items set this model's probabilities, so pairs can test only its "
    "ranking. To test its accuracy, evaluate it on other labelled items."
}
OPPOSED_JUDGES = {
    "opposed judges": "Two judges put a pair in opposite orders more often than in the same one. "
    "Some of them probably have the question backwards: find out who, and correct their answers."
}


def tied_scores(prior: float, reached: float) -> Warnings:
    return {
        "tied scores": f"Many items have the same score, so no cut makes {prior:.0%} of them "
        f"positive. The nearest one makes {reached:.0%}."
    }


def nothing_learned(pairs: int) -> Warnings:
    return {
        "no signal": f"Nothing was learned that {pairs:,} held-out pairs can confirm: the model "
        "does not predict their judgments clearly better than chance. Do not use its predictions. "
        "More pairs, or more informative features, may help."
    }


def wide_prior(interval: PriorInterval, *, ranks_well: bool) -> Warnings:
    start = "The ranking stands, but all" if ranks_well else "All"
    return {
        "wide prior": "The pairs do not pin down the share of positives: it may be "
        f"{interval.low:.2f} to {interval.high:.2f}. {start} probabilities may be too high or too "
        "low together. Supply the prior, or a few labelled items."
    }


def contradicted_prior(prior: float, interval: tuple[float, float], by: str = "pairs") -> Warnings:
    return {
        "contradicted prior": f"The {by} contradict the prior of {prior:g}: they put the share of "
        f"positives at {interval[0]:.2f} to {interval[1]:.2f}. Check it, or omit it."
    }


def small_differences(span: float) -> Warnings:
    return {
        "small differences": f"The judged differences span only {span:.0%} of the scale. Either "
        "no item is a clear case, or the judges understate; the pairs cannot tell which. If some "
        "items are clearly positive and some clearly negative, use the option 'rescale'."
    }


def within_groups(context: tuple[str, ...]) -> Warnings:
    names = ", ".join(repr(name) for name in context)
    return {
        "context": f"Both items of every pair have the same {names}, so the answers never compare "
        "one such group with another. The model ranks items within a group, but nothing shows how "
        "many of a group are positive, so its labels and their accuracy are unknown. Add many "
        "pairs that cross groups, or labelled items from each."
    }


def leaking(columns: list[str]) -> Warnings:
    """Returns a warning about columns that give the answers away, or nothing if there are none."""
    sentences = [
        f"The column {name!r} reproduces the answers almost exactly. If it was filled in from "
        f"them, fit again with --ignore {shlex.quote(name)}. If it is a true feature, give its "
        "--kind to say so."
        for name in columns
    ]
    return {"leak": " ".join(sentences)} if columns else {}
