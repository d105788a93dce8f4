"""What a column's name says of its role: id, answer, judge, context or feature."""

import re
from collections.abc import Iterable

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables.columns import key, listed, named, quote
from confdiff_jax.analysis.tables.options import Options

ID = ("id", "item_id")
RATED_ID = ("item_id", "id", "item")  # In order of preference, as `id` may number the ratings.
DIFF = "diff"
MARGIN = (DIFF, "difference", "margin")
WINNER = ("winner", "winner_id", "choice", "preferred", "selected", "pick")
ANSWERS = (*MARGIN, *WINNER, "preference", "score", "label")  # In order of preference.
RATING = "rating"
ASKED = "question"  # The column in which a sheet shows its question.
QUESTION = "criteria|criterion|question"
AT_RANDOM = "at_random"
LABEL = "label"
EXACT_ID = "exact_id"  # a sheet's copy of an id, in a form that spreadsheets leave alone
EXACT_PREFIX = "id:"
JUDGES = (  # In order of preference.
    "judge|rater|worker|annotator|observer|labell?er|assessor|evaluator|grader|voter",
    "participant|respondent|reviewer|expert|coder|clinician|doctor|(judged|rated|completed)_by",
)
HEADING = "(.+_)?(id|item|name|title|text|word|option|review|picture|file|path)s?"
USER = "user|customer"
PROMPT = "(context|ctx|query|prompt|question)(_.+|id)?"
_PROMPTS = ("prompt", "question", "instruction", "query", "topic")  # In order of preference.
_SYSTEMS = ("system", "model")

ANSWER = re.compile(
    r"(true_|gold_|ground_truth_)?(labels?|target|class|outcome|prob|probability|confidence|diff"
    r"|difference|margin)|y|y_true|p_true|truth|ground_truth|winner|preference|prediction"
)
IDENTIFIER = re.compile(r"(.+[_.])?(id|uuid|guid)|(user|customer|item|patient)(id)?|zip(_?code)?")
ROW_NUMBER = re.compile(r"unnamed:_\d+|_index_level_\d+_|index|row(_?(number|no|id))?|#")
_BOOKKEEPING = re.compile(
    r"(judge|judged|annotator|annotation|rater|rated|reviewer|labell?er|worker|expert|clinician"
    r"|doctor|comment|note|remark|reason|rationale|time|timestamp|date|datetime|created|updated"
    r"|duration|seconds|pair|batch|round|split|fold|status|source|session|trial|ip|browser)s?"
)
_HINT = re.compile(
    r"(rating|score|reward|rank|elo|vote|win|winner|won|selected|chosen|preferred|preference|label"
    r"|target|outcome|gold|truth)s?"
)
# What `rank` and `predict` write. Alone, a name such as `low` or `group` is a fair feature.
_MARKS_OF_OUR_SCORES = {"score", "low", "high"}
_OUR_SCORES = {*_MARKS_OF_OUR_SCORES, "comparisons", "se", "group", "call"}


def words(name: str) -> list[str]:
    """Splits a name into lower-case words, at punctuation, capitals and digits.

    >>> words("URLId"), words("task.isAPicked2")
    (['url', 'id'], ['task', 'is', 'a', 'picked', '2'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def is_id_or_row_number(name: str) -> bool:
    """Returns whether a column of this name identifies its row, and so cannot be a feature."""
    return key(name) in ID or bool(ROW_NUMBER.fullmatch(key(name)))


def is_context(name: str) -> bool:
    """Returns whether a name is usual for what both items of a pair share, such as `user_age`."""
    return bool(re.fullmatch(f"{PROMPT}|({USER})(_.+|id)?", key(name)))


def judge_columns(names: Iterable[str], *more: str) -> list[str]:
    """Returns the names that are usual for a column of judges, or are `more`, the best first."""
    names, patterns = list(names), (*JUDGES, *more)
    return [n for who in patterns for n in named(names, f"({who})(_?(id|name|number|code))?s?")]


def prompt_columns(names: Iterable[str]) -> list[str]:
    """Returns the names that are usual for what systems' outputs respond to, the best first.

    >>> prompt_columns(["question_id", "prompt_length", "Prompt"])
    ['Prompt', 'question_id']
    """
    names = list(names)
    return [name for stem in _PROMPTS for name in named(names, f"{stem}(_?(id|text))?")]


def system_columns(names: Iterable[str]) -> list[str]:
    """Returns the names that are usual for the system that wrote an output, the best first."""
    names = list(names)
    return [name for stem in _SYSTEMS for name in named(names, f"{stem}(_?(id|name))?")]


def is_bookkeeping(name: str) -> bool:
    """Returns whether a name says how, when or by whom a row was answered."""
    return not is_context(name) and any(map(_BOOKKEEPING.fullmatch, words(name)))


def asked_for(options: Options) -> set[str]:
    """Returns the keys of the columns that flags ask to keep as features, whatever their names."""
    return keys([*options.features, *(options.context or ())])


def feature_columns(
    names: Iterable[str], source: str, options: Options, notices: list[str]
) -> list[str]:
    """Returns the names without those that are ignored, or that may give the answer away.

    This is the one rule for a fit and for what a judge is shown. A name is enough, since a column
    that holds even part of the answer flatters every figure. A row number counts too, as tables are
    often sorted by the answer. Only a flag keeps such a column.
    """
    names, ignored, wanted = list(names), keys(options.ignore), asked_for(options)
    present = keys(names)
    names = [name for name in names if key(name) not in ignored]
    answers = keys([options.col_label, options.col_diff, options.col_rating])
    if present >= _MARKS_OF_OUR_SCORES:
        answers |= _OUR_SCORES
    if "x" in present:
        wanted |= {"y"} - answers  # Beside x, it is a coordinate.

    def may_hold_answer(name: str) -> bool:
        is_usual = ANSWER.fullmatch(key(name)) or ROW_NUMBER.fullmatch(key(name))
        return bool(is_usual) or any(map(_HINT.fullmatch, words(name))) or key(name) in answers

    left_out = [name for name in names if may_hold_answer(name) and key(name) not in wanted]
    if left_out:
        notices.append(
            f"{source}: left out {listed(left_out)}, which may give the answer away. "
            "To use such a column as a feature, give its --kind."
        )
    return [name for name in names if name not in left_out]


def check_named(flag: str, names: Iterable[str], available: Iterable[str]) -> None:
    """Refuses a flag that names no column, since a typo would otherwise pass for success."""
    available = list(available)
    for name in names:
        if key(name) not in keys(available):
            raise InputError(f"{flag} names {quote(name)}; the columns are {listed(available)}.")


def keys(names: Iterable[str | None]) -> set[str]:
    """Returns the set of the names' keys, skipping None."""
    return {key(name) for name in names if name is not None}
