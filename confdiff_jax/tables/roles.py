"""Guessing a column's role from its name: id, answer, judge, context, bookkeeping or feature."""

import re
from collections.abc import Iterable

from confdiff_jax.errors import InputError
from confdiff_jax.tables.columns import key, listed, quote
from confdiff_jax.tables.options import Options

ID = ("id", "item_id")
DIFF = ("diff", "difference", "margin", "answer.diff")
WINNER = (
    "winner",
    "winner_id",
    "choice",
    "preferred",
    "selected",
    "pick",
    "answer.winner",
    "answer.choice",
)
OTHER_ANSWERS = ("preference", "preference_strength", "overall_preference", "score", "label")
RATING = ("rating", "answer.rating")
ASKED = "question"  # The column in which a sheet shows its question.
AT_RANDOM = "at_random"
LABEL = ("label",)
EXACT_ID = "exact_id"  # a sheet's copy of an id, in a form that spreadsheets leave alone
EXACT_PREFIX = "id:"

ANSWER = re.compile(
    r"(true_|gold_|ground_truth_)?(labels?|target|class|outcome|prob|probability|confidence|diff"
    r"|difference|margin)|y|y_true|p_true|truth|ground_truth|winner|preference|prediction"
)
IDENTIFIER = re.compile(r"(.+[_.])?(id|uuid|guid)|(user|customer|item|patient)(id)?|zip(_?code)?")
ROW_NUMBER = re.compile(r"unnamed:_\d+|_index_level_\d+_|index|row(_?(number|no|id))?|#")
CONTEXT = re.compile(r"(user|customer|context|ctx|query|prompt|question)(_.+|id)?")
QUESTION = re.compile(r"criteri(a|on)")
JUDGES = tuple(  # In order of preference.
    re.compile(rf"({names})(_?(id|name|number|code))?")
    for names in (
        "judge|rater|worker|annotator|observer|labell?er|assessor|evaluator|grader|voter",
        "participant|respondent|reviewer|expert|coder|clinician|doctor|(judged|rated|completed)_by",
        "public_username|prolific_pid|response_?id",
    )
)
USER = re.compile(r"(user|customer)(_?(id|name))?")  # in a file of ratings, the judge

_BOOKKEEPING = re.compile(
    r"(.+_)?(judge|judged|annotator|rater|rated|reviewer|labell?er|worker|expert|clinician|doctor"
    r"|comment|note|remark|reason|rationale|time|timestamp|date|datetime|created|updated|duration"
    r"|seconds|pair|batch|round|split|fold|status|source|strength|choice|hit|assignment|approval"
    r"|annotation|session|trial|progress|finished|recipient|requester|browser|ip)s?(_.+)?"
    r"|(.+_)?(winner|loser|score_max)(_.+)?|user_(agent|language)"
    r"|reward|approve|reject|distribution_channel|location_l.+itude"
)
_HINT = re.compile(
    r"(rating|score|reward|rank|elo|vote|win|winner|won|selected|chosen|preferred|preference|label"
    r"|target|outcome|gold|truth)s?"
)


def words(name: str) -> list[str]:
    """Splits a name into lower-case words, at punctuation, capitals and digits.

    >>> words("HITId"), words("Input.isASelected2")
    (['hit', 'id'], ['input', 'is', 'a', 'selected', '2'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def is_id_or_row_number(name: str) -> bool:
    """Returns whether a column of this name identifies its row, and so cannot be a feature."""
    return key(name) in ID or bool(ROW_NUMBER.fullmatch(key(name)))


def is_bookkeeping(name: str) -> bool:
    """Returns whether a name is one that tools use for how, when or by whom a row was answered."""
    if CONTEXT.fullmatch(key(name)) and key(name) not in ("user_agent", "user_language"):
        return False
    return bool(_BOOKKEEPING.fullmatch("_".join(words(name))) or ROW_NUMBER.fullmatch(key(name)))


def hints_at_answer(name: str) -> bool:
    """Returns whether a name, such as `avg_rating`, suggests that it may hold the answer."""
    return any(map(_HINT.fullmatch, words(name)))


def asked_for(options: Options) -> set[str]:
    """Returns the keys of the columns that flags ask to keep as features, whatever their names."""
    return keys([*options.features, *(options.context or ())])


def feature_columns(
    names: Iterable[str],
    source: str,
    options: Options,
    notices: list[str],
    *,
    answers: Iterable[str] = (),
) -> list[str]:
    """Returns the names without those that are ignored, or that would give the answer away."""
    ignored, wanted = keys(options.ignore), asked_for(options)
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
    """Returns the set of the names' keys, skipping None."""
    return {key(name) for name in names if name is not None}
