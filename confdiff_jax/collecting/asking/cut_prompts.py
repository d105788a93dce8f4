"""Noticing that a server dropped part of a prompt that exceeded its context, as Ollama does."""

import re
from collections.abc import Callable
from typing import Any

from confdiff_jax.collecting.asking.prompts import Parts

# Each match takes a token or more. Chinese and Japanese have no spaces.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]{1,16}")
_SMALLEST_CONTEXT, _USUAL_STEP, _SLACK = 128, 1024, 4  # in tokens
_PADDING = "Read what follows with care, from its start to its end. " * 4 + "\n\n"


def was_cut(parts: Parts, completion: Any, send: Callable[[Parts], Any], limits: set[int]) -> bool:
    """Goes by the tokens that the server says it read, in its `completion` for `parts`.

    A count is suspect if it is too low for the prompt, or is a usual size of context. Tokenizers
    and caches differ too much for that to settle it, so it will `send` the prompt again with some
    words added. If the count then stays the same, it was cut, and is added to the known `limits`.
    """
    if (count := _tokens_read(completion)) < _SMALLEST_CONTEXT:
        return False
    is_in_doubt = count not in limits and _is_suspect(count, parts, completion)
    if is_in_doubt and abs(_tokens_read(send([_PADDING, *parts])) - count) <= 1:
        limits.add(count)
    return count in limits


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
