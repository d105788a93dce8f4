"""The words of a judge's page: the questions, and the answers on the buttons."""

import re
from typing import NamedTuple

from confdiff_jax.collecting.collection import Collection
from confdiff_jax.collecting.showing.visible import is_yes_or_no


class Choice(NamedTuple):
    """One button. `side` is "a", "b" or "", and `keys` are as a browser names them."""

    answer: int
    title: str
    detail: str
    side: str
    keys: list[str]


class Prompt(NamedTuple):
    question: str
    hint: str
    choices: list[Choice]


_YES_OR_NO = [Choice(1, "Yes", "", "", ["Y"]), Choice(0, "No", "", "", ["N"])]
_COMPARATIVE = re.compile(r"\b(?:is|are|was|were|looks|sounds) (?:the )?(better|worse|more|less)\b")


def for_pair(collection: Collection) -> Prompt:
    """Returns the question, the hint and the buttons for comparing two items."""
    question = collection.question
    if is_yes_or_no(question) or question == collection.yes_no_question:
        hint, word = "For which one is the answer more likely yes?", "more"
    else:
        found = _COMPARATIVE.search(question.lower())
        hint, word = "Compare A with B.", found[1] if found else ""
    return Prompt(question, hint, _amounts(word) if collection.steps == 3 else _picks(word))


def _amounts(word: str) -> list[Choice]:
    """Uses the question's own word, such as "better", or else words that fit any question."""
    sizes = (
        [f"slightly {word}", word, f"much {word}"] if word else ["slightly", "clearly", "by far"]
    )
    return [
        *(Choice(-size, "A", sizes[size - 1], "a", [str(4 - size)]) for size in (3, 2, 1)),
        Choice(0, "Same", "or nearly", "", ["4"]),
        *(Choice(size, "B", sizes[size - 1], "b", [str(4 + size)]) for size in (1, 2, 3)),
    ]


def _picks(word: str) -> list[Choice]:
    return [
        Choice(-1, "A", word, "a", ["1", "ArrowLeft"]),
        Choice(0, "Same", "or nearly", "", ["2"]),
        Choice(1, "B", word, "b", ["3", "ArrowRight"]),
    ]


def for_single_item(collection: Collection) -> Prompt:
    """Returns the question, the hint and the buttons for a yes/no answer about one item."""
    question, hint = collection.yes_no_question or collection.question, "Just one this time."
    if not (collection.yes_no_question or is_yes_or_no(question)):
        question, hint = "Does this one have the quality you are comparing?", f"{hint} ({question})"
    return Prompt(question, hint, _YES_OR_NO)
