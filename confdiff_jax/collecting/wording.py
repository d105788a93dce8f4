"""The words of a judge's page: the questions, and the answers on the buttons."""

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


_AMOUNTS = [
    Choice(-3, "A", "much more", "a", ["1"]),
    Choice(-2, "A", "more", "a", ["2"]),
    Choice(-1, "A", "slightly more", "a", ["3"]),
    Choice(0, "Same", "or nearly", "", ["4"]),
    Choice(1, "B", "slightly more", "b", ["5"]),
    Choice(2, "B", "more", "b", ["6"]),
    Choice(3, "B", "much more", "b", ["7"]),
]
_PICKS = [
    Choice(-1, "A", "more", "a", ["1", "ArrowLeft"]),
    Choice(0, "Same", "or nearly", "", ["2"]),
    Choice(1, "B", "more", "b", ["3", "ArrowRight"]),
]
_YES_OR_NO = [Choice(1, "Yes", "", "", ["Y"]), Choice(0, "No", "", "", ["N"])]


def for_pair(collection: Collection) -> Prompt:
    """Returns the question, the hint and the buttons for comparing two items."""
    asks_of_one = (
        is_yes_or_no(collection.question) or collection.question == collection.yes_no_question
    )
    hint = "For which one is the answer more likely yes?" if asks_of_one else "Compare A with B."
    return Prompt(collection.question, hint, _AMOUNTS if collection.steps == 3 else _PICKS)


def for_single_item(collection: Collection) -> Prompt:
    """Returns the question, the hint and the buttons for a yes/no answer about one item."""
    question, hint = collection.yes_no_question or collection.question, "Just one this time."
    if not (collection.yes_no_question or is_yes_or_no(question)):
        question, hint = "Does this one have the quality you are comparing?", f"{hint} ({question})"
    return Prompt(question, hint, _YES_OR_NO)
