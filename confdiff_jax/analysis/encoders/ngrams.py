"""Text as TF-IDF of its words, word pairs and character n-grams, with its length and style."""

import collections
import dataclasses
import functools
import itertools
import math
import re
import unicodedata
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy import sparse

from confdiff_jax.analysis.encoders.scaling import Scaler, sample
from confdiff_jax.analysis.features import Block
from confdiff_jax.analysis.tables import cells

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
        """Returns the commonest terms. A term of one text alone would quote it, so is dropped."""
        in_each_text, terms = _COUNTERS[analyser]([*texts, "a blank"])
        counts = np.bincount(in_each_text.indices)
        if not len(kept := np.flatnonzero(counts > 1)):
            return cls([_START], [1])  # A block needs a column.
        kept = kept[pc.sort_indices(terms.take(kept))]
        kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[:_MOST_TERMS])]
        return cls(terms.take(kept).to_pylist(), counts[kept].tolist())

    def tf_idf(self, texts: list[str], analyser: str) -> sparse.csr_array:
        """Returns a sparse TF-IDF row of unit norm for each text."""
        shape = len(texts), len(self.terms)
        if len(texts) == 1:  # Setting up Arrow and scikit-learn would take ten times as long.
            columns = map(self._columns.get, _terms_of_one(texts[0], analyser))
            tally = sorted(collections.Counter(n for n in columns if n is not None).items())
            indices, counts = np.array(tally, np.int32).reshape(-1, 2).T.copy()
            matrix = sparse.csr_array((counts, indices, np.array([0, len(tally)], np.int32)), shape)
        else:
            in_each_text, terms = _COUNTERS[analyser]([*texts, "a blank"])
            known = pc.index_in(terms, pa.array(self.terms, terms.type)).fill_null(-1).to_numpy()
            found = np.flatnonzero(known >= 0)
            matrix = in_each_text[:-1] @ _tally(found, known[found], (len(terms), shape[1]))
            matrix.sort_indices()
        rarity = self._rarities ** _IDF_POWERS[analyser]
        matrix.data = (1 + np.log(matrix.data, dtype=np.float32)) * rarity[matrix.indices]
        # As scikit-learn's `normalize`, whose checks alone take longer than counting one text.
        rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(matrix.indptr))
        matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows]
        return matrix

    @functools.cached_property
    def _columns(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms)}

    @functools.cached_property
    def _rarities(self) -> np.ndarray:
        counts = np.array(self.counts, np.float32)
        return 1 + np.log((1 + counts.max()) / (1 + counts))


@dataclasses.dataclass(frozen=True)
class Ngrams:
    """Encodes text as four blocks: words, characters, length and style. It has no dense inputs."""

    words: Vocabulary
    characters: Vocabulary
    style: Scaler
    width = 0

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        column = column.iloc[sample(len(column), _MOST_TEXTS)]
        texts = list(dict.fromkeys(plain_texts(column)))
        return cls(
            Vocabulary.fit(_marked(texts), "words"),
            Vocabulary.fit(texts, "characters"),
            Scaler.fit(_style(column)),
        )

    def blocks(self, column: pd.Series) -> list[Block]:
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


def plain_texts(column: pd.Series) -> list[str]:
    """Returns each text with its case, its characters' width and its spacing made uniform."""
    texts = cells.text(column).fill_null("").to_pylist()
    return [" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts]


def _style(column: pd.Series) -> np.ndarray:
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


def _terms_of_one(text: str, analyser: str) -> list[str]:
    """Returns the terms that `_COUNTERS` would count in this text."""
    if analyser == "words":
        words = re.findall(TOKEN, text)
        return [*words, *map(" ".join, itertools.pairwise(words))]
    padded = [f" {word} " for word in text.split()]
    return [w[i : i + size] for w in padded for size in (2, 3, 4) for i in range(len(w) - size + 1)]


def _count_words(texts: list[str]) -> tuple[sparse.csr_array, pa.Array]:
    """Returns how often each text has each word and word pair, and those terms."""
    lists = pa.array(map(re.compile(TOKEN).findall, texts), pa.list_(pa.large_string()))
    words, text = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    pairs = pc.binary_join_element_wise(words[:-1], words[1:], pa.scalar(" ", words.type))
    is_in_one_text = text[:-1] == text[1:]
    terms = pa.concat_arrays([words, pairs.filter(is_in_one_text)]).dictionary_encode()
    shape = len(texts), len(terms.dictionary)
    return _tally(np.r_[text, text[1:][is_in_one_text]], terms.indices, shape), terms.dictionary


def _count_characters(texts: list[str]) -> tuple[sparse.csr_array, pa.Array]:
    """Does the same for runs of two to four characters. None spans two words."""
    # Imported here, since a model without text predicts without scikit-learn.
    from sklearn.feature_extraction.text import CountVectorizer

    lists = pa.array(map(str.split, texts), pa.list_(pa.large_string()))
    words = lists.flatten().dictionary_encode()
    shape = len(texts), len(words.dictionary)
    runs = CountVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), lowercase=False, dtype=np.float32
    )
    in_each_word = runs.fit_transform(words.dictionary.to_pylist())
    counts = _tally(pc.list_parent_indices(lists), words.indices, shape) @ in_each_word
    return sparse.csr_array(counts), pa.array(runs.get_feature_names_out(), pa.large_string())


def _tally(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> sparse.csr_array:
    """Returns how often each (row, column) occurs."""
    places = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape)


_COUNTERS = {"words": _count_words, "characters": _count_characters}
