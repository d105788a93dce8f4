"""Which columns and words move the model's scores most. It works alike for every learner."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from confdiff_jax.analysis.encoders import Encoder, TableEncoder
from confdiff_jax.analysis.encoders.kinds import Boolean, Date, Number, Text
from confdiff_jax.analysis.encoders.ngrams import TOKEN, Ngrams, plain_texts
from confdiff_jax.analysis.encoders.scaling import sample
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners.learner import Scorer
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.analysis.tables import Table
from confdiff_jax.judgments import Judgments

_SHOWN_COLUMNS, _SHOWN_WORDS = 8, 12
_ROWS_SCORED, _ITEMS_SHUFFLED = 6_000, (30, 150)
_CLEAR_CORRELATION, _CLEAR = 0.3, 3.0  # The second is in standard errors.
_MOST_TEXTS, _MOST_CHARACTERS, _FEWEST_TEXTS_WITH_A_WORD = 3_000, 6_000_000, 3
_DIRECTIONS = {Number: ("lower", "higher"), Boolean: ("no", "yes"), Date: ("earlier", "later")}


class ColumnInfluence(NamedTuple):
    """A column's effect, as a share of the largest, and which of its values raise the score."""

    name: str
    size: float
    raises: str | None


class WordInfluence(NamedTuple):
    """The words of one column. `length` is "longer" or "shorter" if such texts score higher."""

    column: str
    raising: list[str]
    lowering: list[str]
    length: str | None


def of_columns(
    encoder: Encoder, scorer: Scorer, features: Features, rows: np.ndarray, answers: Judgments
) -> list[ColumnInfluence]:
    """Shuffles each column among some items, and measures how far their scores move."""
    if not isinstance(encoder, TableEncoder) or len(encoder.columns) < 2:
        return []
    count = int(np.clip(_ROWS_SCORED // len(encoder.columns), *_ITEMS_SHUFFLED))
    some = features.take(np.random.default_rng(0).permutation(rows)[:count])
    others = some.take(np.roll(np.arange(len(some)), 1))
    scores, found = scorer.score(some), []
    for name, span in encoder.spans.items():
        dense = some.dense.copy()
        dense[:, span] = others.dense[:, span]
        both = zip(some.blocks, others.blocks, strict=True)
        blocks = tuple(other if own.column == name else own for own, other in both)
        moves = scorer.score(dataclasses.replace(some, dense=dense, blocks=blocks)) - scores
        raises = None
        if words := _DIRECTIONS.get(type(encoder.kinds[name])):
            raises = _direction((dense - some.dense)[:, span.start], moves, words)
            support = _support(features.dense[:, span.start], answers)
            raises = raises if abs(support) > _CLEAR and raises == words[support > 0] else None
        found.append(ColumnInfluence(name, float(np.sqrt(np.mean(moves**2))), raises))
    found = sorted((each for each in found if each.size > 0), key=lambda each: -each.size)
    return [each._replace(size=each.size / found[0].size) for each in found[:_SHOWN_COLUMNS]]


def of_words(problem: Problem, rows: np.ndarray, scores: np.ndarray) -> list[WordInfluence]:
    """Regresses the items' scores on which words their texts have, and on their length."""
    encoder, items = problem.encoder, problem.items
    if not (isinstance(encoder, TableEncoder) and isinstance(items, Table)):
        return []
    some = sample(len(rows), _MOST_TEXTS)
    return [
        _of_texts(name, plain_texts(items[name].take(problem.item_rows[rows[some]])), scores[some])
        for name, kind in encoder.kinds.items()
        if isinstance(kind, Ngrams | Text)
    ]


def _of_texts(column: str, whole_texts: list[str], scores: np.ndarray) -> WordInfluence:
    from sklearn.feature_extraction.text import CountVectorizer

    texts = [text[: _MOST_CHARACTERS // len(whole_texts)] for text in whole_texts]
    counter = CountVectorizer(
        token_pattern=rf"[a-z]+['’][a-z]+|{TOKEN}", lowercase=False, binary=True
    )
    has_word, words = counter.fit_transform([*texts, "blank"])[:-1], counter.get_feature_names_out()
    length = np.log1p([len(text) for text in whole_texts])
    # Length is an input too, or else common words such as "the" would show its effect.
    inputs = sparse.hstack([has_word, 10 * np.c_[length, np.ones(len(texts))]], "csr")
    effects = lsqr(inputs, scores - scores.mean(), damp=3.0, atol=1e-4, btol=1e-4)[0][:-2]
    counts = np.asarray(has_word.sum(axis=0))[0]
    says_something = [len(word) > 1 or not word.isascii() or word in "?!" for word in words]
    effects *= np.where((counts >= _FEWEST_TEXTS_WITH_A_WORD) & says_something, counts**0.25, 0)

    def strongest(effects: np.ndarray) -> list[str]:
        return [words[n] for n in np.argsort(-effects)[:_SHOWN_WORDS] if effects[n] > 0]

    by_length = _direction(length - length.mean(), scores - scores.mean(), ("shorter", "longer"))
    return WordInfluence(column, strongest(effects), strongest(-effects), by_length)


def _support(values: np.ndarray, answers: Judgments) -> float:
    """Returns how clearly items with higher values win, in standard errors.

    A model gives some weight to a column of noise too, so its own slope shows nothing.
    """
    leads = np.outer(answers.answer * answers.weight, [-1, 1]).ravel()
    rows, item = np.unique(answers.rows.ravel(), return_inverse=True)
    each = np.bincount(item, leads) * (values[rows] - values[rows].mean())
    return float(each.sum() / (np.linalg.norm(each) + 1e-12))


def _direction(changes: np.ndarray, moves: np.ndarray, words: tuple[str, str]) -> str | None:
    together = float(changes @ moves)
    is_clear = abs(together) > _CLEAR_CORRELATION * np.linalg.norm(changes) * np.linalg.norm(moves)
    return words[together > 0] if is_clear else None
