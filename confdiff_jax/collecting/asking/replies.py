"""Turning a model's reply into log-odds. What cannot be read is left blank, and never guessed."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

REFUSED, CUT_OFF, UNREADABLE, TOO_LONG = "refused", "cut off", "unreadable", "too long"
REJECTED = "rejected by the server"
UNSEEN = (REJECTED, TOO_LONG)  # The model never got the whole prompt, so the next run asks again.

TOKENS_TO_ANSWER = 16  # Room for a few words before it. Some servers allow no fewer.

Top = Sequence[tuple[str, float]]  # The likeliest tokens in one place, and their log-probabilities

_LEAST_SHARE = 0.5  # Of the probability, that the two answers must have between them.
_SUREST_NUMBER = 0.99
_MARKS = " \n\t\r*_`\"'.:▁Ġ"
_LEAD_INS = ("", "item", "answer", "answeritem", "theansweris", "theanswerisitem")


class Reply(NamedTuple):
    """The log-odds of the second answer, or else the `problem`, and the start of what was said."""

    log_odds: float | None
    problem: str | None = None
    text: str = ""


def bare(token: str) -> str:
    return token.strip(_MARKS).lower()


def from_tokens(written: Iterable[tuple[str, Top]], words: tuple[str, str]) -> Reply:
    """Reads the answer at a reply's start, or after words such as "Item" or "The answer is".

    It takes no more of the `written` tokens than it needs.
    """
    start, reply = "", Reply(None, UNREADABLE)
    for token, top in written:
        if start in _LEAD_INS and not (reply := from_log_probabilities(top, words)).problem:
            break
        start += bare(token)
        if not any(lead_in.startswith(start) for lead_in in _LEAD_INS):
            break
    return reply


def from_log_probabilities(top: Top, words: tuple[str, str]) -> Reply:
    """Reads the likeliest tokens in the answer's place. An unlisted one is as rare as the last.

    >>> top = [("Yes", -0.5), (" yes", -1.5), ("No", -2.0)]
    >>> round(from_log_probabilities(top, ("no", "yes")).log_odds, 2)
    1.81
    """
    found = [[value for token, value in top if bare(token) == word] for word in words]
    likeliest = max(top, key=lambda each: each[1], default=("", 0.0))[0]
    if sum(math.exp(min(value, 0)) for each in found for value in each) < _LEAST_SHARE:
        return Reply(None, UNREADABLE, likeliest)
    # Some servers list only the token that was said, and OpenAI gives -9999 for a very rare one.
    left = math.log(max(1 - sum(math.exp(min(value, 0)) for _, value in top), 1e-30))
    rarest = min(value for _, value in top) if len(top) > 1 else left
    first, second = (max(np.logaddexp.reduce(each or [rarest]), -30) for each in found)
    return Reply(float(second - first), None, likeliest)


def from_number(text: str, words: tuple[str, str]) -> Reply:
    """Reads a reply that, after any thinking, is only a whole number from 0 to 100, or yes or no.

    About a pair, 1 and 2 may be such numbers or name an item, so they are not read.

    >>> texts = "**75**", "<think>3</think> 5%", "Yes.", "0.8", "7 or 8"
    >>> [from_number(text, ("no", "yes")).problem for text in texts]
    [None, None, None, 'unreadable', 'unreadable']
    >>> from_number("2", ("1", "2")).problem
    'unreadable'
    """
    said = bare(text.rpartition("</think>")[2]).removesuffix("%")
    if said in words:
        said = {"no": "0", "yes": "100"}.get(said, "")
    if not re.fullmatch(r"100|[0-9]{1,2}", said) or text.strip().startswith("."):
        return Reply(None, UNREADABLE, text)
    share = min(max(int(said) / 100, 1 - _SUREST_NUMBER), _SUREST_NUMBER)
    return Reply(math.log(share / (1 - share)), None, text)
