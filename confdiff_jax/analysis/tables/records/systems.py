"""Recognising a table of systems' outputs: which columns hold its prompts and its systems.

A *long* table has a row for each output, and a *wide* one has a column for each system.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
import pyarrow.compute as pc

from confdiff_jax.analysis.tables import cells, frames, numbers, roles
from confdiff_jax.analysis.tables.columns import key, named
from confdiff_jax.analysis.tables.distinct import distinct_rows, is_constant_within
from confdiff_jax.analysis.tables.options import Options

# Each of these is matched with the words of a column's name.
_FAMILY = re.compile(
    r"\w*(gpt|llama|llm)|claude|sonnet|opus|haiku|gemini|gemma|palm|bard|mistral|mixtral|qwen"
    r"|deepseek|phi|grok|falcon|vicuna|alpaca|davinci|olmo|cohere|openai|anthropic|baseline|ours"
)
_OUTPUT = re.compile(r"model|system|sys|output|response|completion|generation|checkpoint|run")
_PART = re.compile(
    r"(title|headline|heading|subject|name|body|text|content|answer|reply|summary|translation|essay"
    r"|review|description|abstract|intro|introduction|conclusion|explanation|solution|hint|option"
    r"|choice|distractor|pro|con|argument|claim|evidence|premise|hypothesis|step|code|test|example"
    r"|caption|snippet|document|paragraph|sentence|message|post|picture|image|photo|audio)s?"
)
_REFERENCE = re.compile(r"references?|ref|expected|ideal|gold|target|truth|correct")
_FACT = re.compile(
    r"id|category|topic|domain|task|type|kind|tags?|language|lang|difficulty|level|dataset|author"
    r"|url|link|file|path|meta|metadata|prompt|instructions?|question|query|input|context|passage"
    r"|history|rubric|criteria|feedback|critique|reasoning|error|verdict|best|winner|label|score"
)
_PREFERRED = re.compile(r"chosen|rejected")

_VERSION = re.compile(r"(?i)[-_ (][\d.]+b\b|[-_ ]v\d")  # As in `dolly-12b` and `tuned-v2`.
_CONTEXT = "input|context"
_WORDS_OF_A_PHRASE, _CELLS_LOOKED_AT = 2, 2_000
_MOST_UNLIKE = 4  # Outputs for the same prompts differ less than this many times in mean length.


class Reading(NamedTuple):
    """What `--systems` could be.

    Attributes:
        is_sure: the table leaves no doubt of it.
        is_likely: the columns have texts of similar lengths, and no name says what else they are.
    """

    columns: list[str]
    is_sure: bool = False
    is_likely: bool = False


def prompt_columns(frame: pd.DataFrame, systems: Sequence[str] = ()) -> list[str]:
    """Returns the columns that say what an output responds to, the best first."""
    names = [name for name in frame if key(name) not in roles.keys(systems)]
    return roles.prompt_columns(names) + named(names, _CONTEXT)


def is_background(name: str) -> bool:
    """Returns whether a column goes with a prompt, as its context or a reference answer does."""
    is_reference = any(map(_REFERENCE.fullmatch, roles.words(name)))
    return is_reference or bool(named([name], f"({_CONTEXT}|passage|history|system_prompt)s?"))


def meet(prompts: pd.Series, systems: pd.Series) -> bool:
    """Returns whether any prompt has outputs of two systems."""
    return not is_constant_within(prompts, systems)


def long_readings(frame: pd.DataFrame, prompts: Sequence[str]) -> list[Reading]:
    """Returns the columns that may name each row's system, without any that repeats another."""
    found: list[Reading] = []
    for name in roles.system_columns(frame):
        column = frame[name]
        shared = [frame[prompt] for prompt in prompts if meet(frame[prompt], column)]
        is_new = not any(is_constant_within(frame[each.columns[0]], column) for each in found)
        if shared and is_new:
            found.append(Reading([name], any(_are_prompts(each, column) for each in shared)))
    return found


def long_readings_within(frame: pd.DataFrame, within: str) -> list[Reading]:
    """Returns the likeliest column of systems, unless these groups each hold several prompts."""
    if not all(is_constant_within(frame[within], frame[n]) for n in roles.prompt_columns(frame)):
        return []
    return [each._replace(is_sure=True) for each in long_readings(frame, [within])[:1]]


def _are_prompts(column: pd.Series, systems: pd.Series) -> bool:
    """A system answers a prompt about once, but writes on a topic or in a style many times."""
    is_worded = not named([column.name], "topic.*") and _mean_words(column) >= _WORDS_OF_A_PHRASE
    return is_worded or len(distinct_rows([column, systems], len(column))[1]) > 0.9 * len(column)


def wide_readings(frame: pd.DataFrame, options: Options) -> list[Reading]:
    """Returns the sets of columns that may each be one system's outputs, the likeliest first."""
    ids = frames.find(frame, options.col_id, "--col-id", *roles.ID)
    names = [name for name in frame if key(name) not in roles.keys([ids, *options.ignore])]
    lengths = {name: _mean_words(frame[name]) for name in names if _holds_text(frame[name])}
    varied = [name for name in lengths if not _is_a_fact(name) and _is_varied(frame[name])]
    if not varied:  # Numbers, or a yes and a no, may be the systems' answers or their marks.
        models = [name for name in names if _names_a_model(name) and not _is_a_fact(name)]
        return [Reading(models)] * (len(models) > 1)
    if len(preferred := [name for name in lengths if _has_word(name, _PREFERRED)]) > 1:
        return [Reading(preferred)]

    def in_order(*some: str) -> list[str]:
        return [name for name in names if name in some]

    known, parts, unknown = _by_name(varied, lengths)
    likely = in_order(*known, *unknown)
    if len(known) > 1:
        usual = [lengths[name] for name in known]
        low, high = min(usual) / _MOST_UNLIKE, max(usual) * _MOST_UNLIKE
        odd = [name for name in unknown if not low < lengths[name] < high]
        odd += [name for name in parts if not _PART.fullmatch(key(name))]
        if not odd:
            return [Reading(likely, is_sure=True)]
        return [Reading([n for n in likely if n not in odd]), Reading(in_order(*likely, *odd))]
    if len(likely) < 2:
        return [Reading(in_order(*known, *parts))] if known and parts else []
    if parts:
        return [Reading(likely), Reading(in_order(*likely, *parts))]
    usual = [lengths[name] for name in likely]
    return [Reading(likely, is_sure=bool(known), is_likely=max(usual) < _MOST_UNLIKE * min(usual))]


def plain_systems(frame: pd.DataFrame, options: Options) -> list[str]:
    """Returns the columns that are surely or likely a wide table's systems, if there are any."""
    readings = wide_readings(frame, options)
    return next((each.columns for each in readings if each.is_sure or each.is_likely), [])


def _by_name(
    varied: list[str], lengths: dict[str, float]
) -> tuple[list[str], list[str], list[str]]:
    """Returns the columns named like systems, those named like parts of an item, and others."""
    phrases = [name for name in lengths if lengths[name] >= _WORDS_OF_A_PHRASE]
    # Beside sentences, a column of single words is a fact about them, as `model_a` is.
    texts = [name for name in varied if name in phrases] or varied
    outputs = [name for name in texts if _has_word(name, _OUTPUT)]
    # A lone `response` is no system.
    known = [n for n in varied if _names_a_model(n) or (n in outputs and len(outputs) > 1)]
    rest = [name for name in texts if name not in known]
    parts = [name for name in rest if name in outputs or _has_word(name, _PART)]
    # Only the user knows whether `phi-4-reasoning` is a system, or a remark on one.
    remarks = [name for name in phrases if _names_a_model(name) and name not in known]
    return known, parts + remarks, [name for name in rest if name not in parts]


def _names_a_model(name: str) -> bool:
    return _has_word(name.lower(), _FAMILY) or bool(_VERSION.search(name))


def _is_a_fact(name: str) -> bool:
    is_usual = roles.is_bookkeeping(name) or bool(roles.system_columns([name]))
    return is_usual or _has_word(name, _FACT) or _has_word(name, _REFERENCE)


def _holds_text(column: pd.Series) -> bool:
    values = cells.arrow(column)
    is_text = cells.is_text(values.type) and values.null_count < len(values)
    return is_text and numbers.if_numeric(column) is None


def _has_word(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, roles.words(name)))


def _is_varied(column: pd.Series) -> bool:
    values = cells.arrow(column).drop_null()
    return len(values.unique()) > len(values) / 2


def _mean_words(column: pd.Series) -> float:
    some = cells.as_text(cells.arrow(column).drop_null()[:: 1 + len(column) // _CELLS_LOOKED_AT])
    return pc.mean(pc.count_substring_regex(some, cells.WORD)).as_py() or 0
