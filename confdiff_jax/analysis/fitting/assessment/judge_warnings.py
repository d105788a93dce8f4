"""What the user should know about the judges, from the table that `judges_` shows."""

import pandas as pd

from confdiff_jax.analysis.tables.columns import listed
from confdiff_jax.held_out.warnings import Warnings

_FLAG_PHRASES = {
    "random": "seemed to answer at random",
    "reversed": "seemed to have the question backwards",
    "one-sided": "favoured one side",
}
_NAMES_SHOWN = 5
_BUSY_SHARE, _BUSY_ANSWERS, _LOW_WEIGHT = 0.1, 100, 0.6


def of(judges: pd.DataFrame, *, only_models: bool) -> Warnings:
    """Returns a warning for each of: flags, camps or own views, discounts, and no people."""

    def names(which: pd.Series) -> str:
        return listed(list(people.index[which]), _NAMES_SHOWN)

    people, found = judges[~judges["is_model"]], {}
    if only_models:
        found["no people"] = (
            "Only models answered, so every figure measures agreement with them. Nobody has "
            "checked that they answer as people would."
        )
    if (is_flagged := people["flag"] != "").any():
        said = [
            f"{names(people['flag'] == flag)} {phrase}."
            for flag, phrase in _FLAG_PHRASES.items()
            if flag in set(people["flag"])
        ]
        start = f"Flagged {is_flagged.sum():,} of {len(people):,} judges."
        found["judges"] = " ".join([start, *said, "The fit corrects or leaves out their answers."])
    if people["camp"].any():
        larger, smaller = (names(people["camp"] == camp) for camp in (1, 2))
        found["camps"] = (
            f"There are two groups of judges, who hardly agree with each other: {larger}; and "
            f"{smaller}. The score is an average over both. If they read the question in two "
            "ways, make it more precise, or fit each group by itself."
        )
    elif people["own_view"].any():
        found["own views"] = (
            f"{names(people['own_view'])} answered consistently, but not as the others did. "
            "That is taken as a view of their own, and not as noise."
        )
    is_busy = people["answers"] >= max(_BUSY_SHARE * people["answers"].sum(), _BUSY_ANSWERS)
    if (
        is_discounted := is_busy
        & ~is_flagged
        & ~people["own_view"]
        & (people["weight"] < _LOW_WEIGHT)
    ).any():
        share = people["answers"][is_discounted].sum() / people["answers"].sum()
        weight = people["weight"][is_discounted].mean()
        found["busy judges"] = (
            f"{names(is_discounted)} gave {share:.0%} of the answers, and followed the others less "
            f"closely than most. Each of those answers counts for {weight:.1f} of a typical one."
        )
    return found
