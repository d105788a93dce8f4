"""Text as TF-IDF of its words, word pairs and character n-grams, with its length and style."""

import dataclasses
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse

from confdiff_jax.encoders.scaling import Scaler, sample
from confdiff_jax.features import Block
from confdiff_jax.tables import cells
from confdiff_jax.tables.columns import Column

# Each of these is a word by itself: punctuation, emoji, and the characters of Chinese and
# Japanese. Any other run is one word, since `\w` would split Hindi or Thai at its vowel signs.
_SINGLE = (
    r"!-/:-@\[-`{-~\u00a1-\u00bf\u060c\u061b\u061f\u0964\u0965\u2000-\u2bff\u3000-\u30ff"
    r"\u3400-\u9fff\U0001f000-\U0001faff"
)
TOKEN = rf"[{_SINGLE}]|[^\s{_SINGLE}]+"
# Markers, so that a text's first and last words form word pairs with them.
_START, _END = "\u2402", "\u2403"
_WORD, _MARK = re.compile(rf"[^\s{_SINGLE}]+"), re.compile(f"[{_SINGLE}]")
_ANALYSERS: dict[str, dict[str, Any]] = {
    "words": {"token_pattern": TOKEN, "ngram_range": (1, 2)},
    "characters": {"analyzer": "char_wb", "ngram_range": (2, 4)},
}
# Common words such as "please" and "not" often carry what people judge, so for words the inverse
# document frequency is softened.
_IDF_POWERS = {"words": 0.5, "characters": 1.0}
_MOST_TERMS, _MOST_TEXTS = 100_000, 20_000


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """Terms, and the number of texts that had each."""

    terms: list[str]
    counts: list[int]

    def __post_init__(self) -> None:
        if not len(set(self.terms)) == len(self.counts) > 0 or min(self.counts) < 1:
            raise ValueError("a vocabulary contradicts itself")

    @classmethod
    def fit(cls, texts: list[str], analyser: str) -> Self:
        """Returns the commonest terms. Those in only one text are dropped, unless all are."""
        counter = _counter(analyser)
        counts = np.bincount(_counts(counter.fit_transform, [*texts, "a blank"], analyser).indices)
        kept = np.flatnonzero(counts >= min(2, counts.max()))
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[:_MOST_TERMS]])
        return cls(counter.get_feature_names_out()[kept].tolist(), counts[kept].tolist())

    def tf_idf(self, texts: list[str], analyser: str) -> sparse.csr_array:
        """Returns a sparse TF-IDF row of unit norm for each text."""
        from sklearn.preprocessing import normalize

        if not texts:
            return sparse.csr_array((0, len(self.terms)), dtype=np.float32)
        matrix = _counts(_counter(analyser, vocabulary=self.terms).transform, texts, analyser)
        counts = np.array(self.counts, np.float32)
        rarity = (1 + np.log((1 + counts.max()) / (1 + counts))) ** _IDF_POWERS[analyser]
        matrix.data = (1 + np.log(matrix.data)) * rarity[matrix.indices]
        return sparse.csr_array(normalize(matrix))


@dataclasses.dataclass(frozen=True)
class Ngrams:
    """Encodes text as four blocks: words, characters, length and style. It has no dense inputs."""

    words: Vocabulary
    characters: Vocabulary
    style: Scaler
    width = 0

    @classmethod
    def fit(cls, column: Column) -> Self:
        column = column.take(sample(len(column), _MOST_TEXTS))
        texts = list(dict.fromkeys(plain_texts(column)))
        return cls(
            Vocabulary.fit(_marked(texts), "words"),
            Vocabulary.fit(texts, "characters"),
            Scaler.fit(_style(column)),
        )

    def blocks(self, column: Column) -> list[Block]:
        texts = plain_texts(column)
        length = np.log1p(np.array([len(text) for text in texts], np.float32))
        style = np.empty((len(texts), self.style.width), np.float32)
        self.style.write(_style(column), style)
        return [
            Block(column.name, "words", self.words.tf_idf(_marked(texts), "words")),
            Block(column.name, "characters", self.characters.tf_idf(texts, "characters")),
            Block(column.name, "length", length[:, None]),
            Block(column.name, "style", style),
        ]

    def describe(self) -> str:
        return (
            f"free text, {len(self.words.terms):,} words and word pairs, "
            f"{len(self.characters.terms):,} runs of characters, its length and its style"
        )


def plain_texts(column: Column) -> list[str]:
    """Returns each text with its case, its characters' width and its spacing made uniform."""
    texts = cells.text(column).fill_null("").to_pylist()
    return [" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts]


def _style(column: Column) -> np.ndarray:
    """Returns six measures of each text's style, which do not depend on its subject.

    They are its log length, characters per word, share of distinct words, share of punctuation,
    share of capitals, and whether it starts with one.
    """

    def measures(text: str) -> tuple[float, ...]:
        words, length = _WORD.findall(text), len(text) + 1
        return (
            math.log(length),
            length / (len(words) + 1),
            len(set(words)) / (len(words) + 1),
            len(_MARK.findall(text)) / length,
            sum(map(str.isupper, text)) / length,
            text[:1].isupper(),
        )

    texts = cells.text(column).fill_null("").to_pylist()
    return np.array([measures(text) for text in texts], float).reshape(len(texts), 6)


def _marked(texts: list[str]) -> list[str]:
    return [f"{_START} {text} {_END}" for text in texts]


def _counts(count: Callable[[list[str]], Any], texts: list[str], analyser: str) -> Any:
    """Returns `count(texts)`. No run of characters spans two words, so each word is split once."""
    if analyser == "words":
        return count(texts)
    from sklearn.feature_extraction.text import CountVectorizer

    words = CountVectorizer(analyzer=str.split, dtype=np.float32)
    in_each_text = words.fit_transform([*texts, "blank"])[:-1]
    return (in_each_text @ count(words.get_feature_names_out())).sorted_indices()


def _counter(analyser: str, **options: Any) -> Any:
    # Imported here, since a model without text predicts without scikit-learn.
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(lowercase=False, dtype=np.float32, **_ANALYSERS[analyser], **options)
