"""What a column's name says about it, and which columns that keeps from being features."""

import re
from collections.abc import Iterable

from confdiff_jax.errors import InputError
from confdiff_jax.tables.columns import key, listed, quote
from confdiff_jax.tables.options import Options

ID = ("id", "item_id")
DIFF = ("diff", "difference", "margin")
LABEL = ("label",)
EXACT_ID = "exact_id"  # a sheet's copy of an id, in a form that spreadsheets leave alone
EXACT_PREFIX = "id:"

ANSWER = re.compile(
    r"(true_|gold_|ground_truth_)?(labels?|target|class|outcome|prob|probability|confidence|diff"
    r"|difference|margin)|y|y_true|p_true|truth|ground_truth|winner|preference|prediction"
)
IDENTIFIER = re.compile(r"(.+[_.])?(id|uuid|guid)|(user|customer|item|patient)(id)?|zip(_?code)?")
ROW_NUMBER = re.compile(r"unnamed:_\d+|__index_level_\d+__|index|row(_?(number|no|id))?|#")
BOOKKEEPING = re.compile(
    r"(.+_)?(judge|judged|annotator|rater|rated|reviewer|labell?er|worker|expert|clinician|doctor"
    r"|comment|note|remark|reason|rationale|time|timestamp|date|datetime|created|updated|duration"
    r"|seconds|pair|batch|round|split|fold|status|source|strength|choice)s?(_.+|\d+)?"
)
CONTEXT = re.compile(r"(user|customer|context|ctx|query|prompt|question)(_.+|id)?")


def feature_columns(
    names: Iterable[str],
    source: str,
    options: Options,
    notices: list[str],
    *,
    answers: Iterable[str] = (),
) -> list[str]:
    """Returns the names without those that are ignored, or that would give the answer away."""
    ignored, wanted = keys(options.ignore), keys([*options.features, *(options.context or ())])
    suspect = keys([options.col_label, options.col_diff, *answers])
    names = [name for name in names if key(name) not in ignored]
    if "x" in keys(names):
        wanted |= {"y"} - suspect  # Beside x, it is a coordinate.
    leaks = [
        name
        for name in names
        if (ANSWER.fullmatch(key(name)) or key(name) in suspect) and key(name) not in wanted
    ]
    if leaks:
        notices.append(
            f"{source}: left out {listed(leaks)}, which may hold the answer. "
            "To use such a column, rename it, or give its --kind to fit."
        )
    return [name for name in names if name not in leaks]


def check_named(flag: str, names: Iterable[str], available: Iterable[str]) -> None:
    """Refuses a flag that names no column, since a typo would otherwise pass for success."""
    available = list(available)
    for name in names:
        if key(name) not in keys(available):
            raise InputError(f"{flag} names {quote(name)}; the columns are {listed(available)}.")


def keys(names: Iterable[str | None]) -> set[str]:
    return {key(name) for name in names if name is not None}
