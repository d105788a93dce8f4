"""Noticing that a server dropped part of a prompt that exceeded its context, as Ollama does."""

import re
from collections.abc import Callable
from typing import Any

from confdiff_jax.asking.prompts import Parts

# Each match takes a token or more. Chinese and Japanese have no spaces.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]{1,16}")
_SMALLEST_CONTEXT, _USUAL_STEP, _SLACK = 128, 1024, 4  # in tokens
_PADDING = "Read what follows with care, from its start to its end. " * 4 + "\n\n"


class CutPrompts:
    """Goes by the tokens that the server says it read.

    A count is suspect if it is too low for the prompt, or is a usual size of context. Tokenizers
    and caches differ too much for that to settle it, so the prompt is sent again with some words
    added. It was cut if the count then stays the same.
    """

    def __init__(self) -> None:
        self._limits: set[int] = set()

    def was_cut(self, parts: Parts, completion: Any, send: Callable[[Parts], Any]) -> bool:
        """`completion` is the reply to `parts`, and `send` gets the reply to another prompt."""
        if (count := _tokens_read(completion)) < _SMALLEST_CONTEXT:
            return False
        is_in_doubt = count not in self._limits and _is_suspect(count, parts, completion)
        if is_in_doubt and abs(_tokens_read(send([_PADDING, *parts])) - count) <= 1:
            self._limits.add(count)
        return count in self._limits


def _is_suspect(count: int, parts: Parts, completion: Any) -> bool:
    words = sum(len(_WORD.findall(part)) for part in parts if isinstance(part, str))
    # Some servers leave cached tokens out of the count.
    cached = _number(getattr(completion.usage, "prompt_tokens_details", None), "cached_tokens")
    return count + cached < words or (count + _SLACK) % _USUAL_STEP <= 2 * _SLACK


def _tokens_read(completion: Any) -> int:
    return _number(getattr(completion, "usage", None), "prompt_tokens")


def _number(record: Any, name: str) -> int:
    """Returns 0 where a server gives no such number."""
    return value if isinstance(value := getattr(record, name, None), int) else 0
