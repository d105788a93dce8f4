"""Which columns and words move the model's scores most. It works alike for every learner."""

import dataclasses

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from confdiff_jax.analysis.encoders import TableEncoder
from confdiff_jax.analysis.encoders.kinds import Boolean, Date, Number, Text
from confdiff_jax.analysis.encoders.ngrams import TOKEN, Ngrams, plain_texts
from confdiff_jax.analysis.encoders.scaling import sample
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.cross_fitting import scores_at
from confdiff_jax.analysis.fitting.learners.learner import Scorer
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.judgments import Judgments

_SHOWN_COLUMNS, _SHOWN_WORDS = 8, 12
_MOST_ITEMS, _ROWS_SCORED, _ITEMS_SHUFFLED = 20_000, 6_000, (30, 150)
_CLEAR_CORRELATION, _CLEAR = 0.3, 3.0  # The second is in standard errors.
_MOST_TEXTS, _MOST_CHARACTERS, _FEWEST_TEXTS_WITH_A_WORD = 3_000, 6_000_000, 3
_WORD = rf"[a-z]+['’][a-z]+|{TOKEN}"
_DIRECTIONS = {Number: ("lower", "higher"), Boolean: ("no", "yes"), Date: ("earlier", "later")}


class Influence:
    """What a classifier goes by. `answers` are people's, with reversed judges' turned round.

    Attributes:
        by_score: rows of the judged items' features, the lowest score first.
        columns: for each, its name, its effect as a share of the largest, and which of its values
            raise the score, if that is clear.
        words: for each column of text, its name, the words that raise the score, those that lower
            it, and "longer" or "shorter" if such texts score higher.
    """

    def __init__(self, problem: Problem, scorer: Scorer, answers: Judgments) -> None:
        encoder, items, rows = problem.encoder, problem.items, np.unique(answers.rows)
        rows = rows[np.sort(np.unique(problem.identity[rows], return_index=True)[1])]
        rows = rows[sample(len(rows), _MOST_ITEMS)]
        scores, some = scores_at(scorer, problem.features, rows), sample(len(rows), _MOST_TEXTS)
        self.by_score, self.columns, self.words = rows[np.argsort(scores)], [], []
        if isinstance(encoder, TableEncoder) and len(encoder.columns) > 1:
            self.columns = _of_columns(encoder, scorer, problem.features, rows, answers)
        for name, kind in encoder.kinds.items() if isinstance(encoder, TableEncoder) else ():
            if isinstance(kind, Ngrams | Text) and isinstance(items, pd.DataFrame):
                texts = plain_texts(items[name].iloc[problem.item_rows[rows[some]]])
                self.words.append((name, *_of_texts(texts, scores[some])))


def _of_columns(
    encoder: TableEncoder, scorer: Scorer, features: Features, rows: np.ndarray, answers: Judgments
) -> list[tuple[str, float, str | None]]:
    """Shuffles each column among some items, and measures how far their scores move."""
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
        found.append((name, float(np.sqrt(np.mean(moves**2))), raises))
    found = sorted(found, key=lambda each: -each[1])[:_SHOWN_COLUMNS]
    return [(name, size / found[0][1], raises) for name, size, raises in found if size > 0]


def _of_texts(whole_texts: list[str], scores: np.ndarray) -> tuple[list, list, str | None]:
    """Regresses the items' scores on which words their texts have, and on their length."""
    from sklearn.feature_extraction.text import CountVectorizer

    texts = [text[: _MOST_CHARACTERS // len(whole_texts)] for text in whole_texts]
    counter = CountVectorizer(token_pattern=_WORD, lowercase=False, binary=True)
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
    return strongest(effects), strongest(-effects), by_length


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
