"""The effects that add up to the gap that a judge sees between two items.

An effect is a matrix times some coefficients, which are normal with one variance. The evidence sets
that variance, so an effect that is not in the data costs little. To add one, write its class, and
list it in `ScorePrior.of` if it belongs to the items, or in `of_judges` or `prompts.of_outputs` if
to the answers.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from confdiff_jax.analysis.latent import graph
from confdiff_jax.judgments import Judgments

# Expected variances, in squared log-odds: of an effect that is usually there, of one that must show
# itself in the answers, and of one that is left free.
USUAL, MINOR, FREE = 1.0, 0.1, 9.0
_ANSWERS_TO_SHOW_VIEWS = 30


class Effect:
    """A term of the items' scores.

    Attributes:
        values: `(items, coefficients)`, dense or sparse.
        size: about the variance that they would give the scores, if the coefficients' were 1.
        expected_variance: what tuning starts from. It is the variance unless `is_tuned`.
        firmness: in tuning, the expected variance counts as this many more coefficients.
        reaches_new_items: whether it is known for an item that nobody judged.
    """

    size = 1.0
    firmness = 1.0
    is_tuned = True
    reaches_new_items = True

    def __init__(self, values: Any, expected_variance: float = MINOR) -> None:
        self.values, self.expected_variance = values, expected_variance


class ItemEffects(Effect):
    """Whatever the other effects do not explain about each item."""

    reaches_new_items = False

    def __init__(self, items: int, expected_variance: float) -> None:
        super().__init__(sparse.eye_array(items, dtype=np.float32, format="csr"), expected_variance)


class MatchedPairs(Effect):
    """A slow trend along the graph of comparisons, as where like plays like in a league.

    Without it, the small gaps between neighbours would shrink the whole chain to nothing. Pairs
    that a model chose are left out, since they tell nothing that the earlier answers did not.
    """

    reaches_new_items = False

    def __init__(self, items: int, answers: Judgments) -> None:
        answers = answers.take(answers.at_random)
        judged = max(np.count_nonzero(np.bincount(answers.rows.ravel())), 1)
        trends = graph.slow_trends(answers.rows, items, 2 * answers.weight.sum() / judged)
        super().__init__(trends, 3 * USUAL)
        self.size = float(trends.var(axis=0).sum())


class Levels(Effect):
    """A free mean score for each group of items. `member` is `(items, groups)`."""

    is_tuned = False

    def __init__(self, member: np.ndarray) -> None:
        super().__init__(member, FREE)


class Intercept(Levels):
    """The mean of all the scores, which only differences of probabilities and labels can show."""

    def __init__(self, items: int) -> None:
        super().__init__(np.ones((items, 1)))


class OutsideScores(Effect):
    """Scores from elsewhere, such as each model judge's, with a slope on each."""

    is_tuned = False

    def __init__(self, scores: np.ndarray) -> None:
        super().__init__(scores, 2 * USUAL)


class AnswerEffect(Effect):
    """A term of the answers' gaps, whose `values` have a row for each answer.

    Attributes:
        squares: the sum of each answer's squared values.
        lone: the part of that whose coefficients would enter no other answer. Those are
            just more noise in it, and get no coefficient.
        owners: the number that each coefficient has in `owner`.
    """

    def __init__(self, answers: Judgments, owner: np.ndarray, values: ArrayLike) -> None:
        """`owner` is `(answers, few)` numbers for the coefficients that each uses, or below 0."""
        is_used = (owner >= 0) & (np.asarray(values) != 0)
        number, owners = pd.factorize(owner[is_used])  # As they appear, so names change nothing.
        source = answers.given[:, np.arange(owner.shape[1]) % 2][is_used]
        any_source = np.zeros(number.max(initial=0) + 1, source.dtype)
        any_source[number] = source
        is_shared = np.bincount(number, source != any_source[number], len(any_source)) > 0
        columns = np.full(owner.shape, -1, np.int32)
        columns[is_used] = np.where(is_shared, np.cumsum(is_shared) - 1, -1)[number]
        super().__init__(graph.design(columns, values, int(is_shared.sum())), MINOR / 2)
        self.owners = owners[is_shared[: len(owners)]]
        squares = is_used * np.square(values, dtype=np.float32)
        self.squares, self.lone = squares.sum(axis=1), np.sum(squares * (columns < 0), axis=1)


class ItemViews(AnswerEffect):
    """Each judge's own view of each item."""

    def __init__(self, answers: Judgments, judge: np.ndarray, size: float) -> None:
        super().__init__(answers, judge[:, None] << 32 | answers.rows, [-size, size])


class OutputViews(AnswerEffect):
    """Each judge's own view of each of a system's outputs."""

    def __init__(self, answers: Judgments, judge: np.ndarray, size: float) -> None:
        super().__init__(answers, judge[:, None] << 32 | answers.outputs, [-size, size])


class FeatureViews(AnswerEffect):
    """Each judge's own weights on the features' leading `components`."""

    def __init__(self, answers: Judgments, judge: np.ndarray, components: np.ndarray) -> None:
        differences = components[answers.rows[:, 1]] - components[answers.rows[:, 0]]
        super().__init__(answers, judge[:, None] << 32 | np.arange(len(components.T)), differences)


class SideBiases(AnswerEffect):
    """A lean toward side b for each `owner`, which is a judge or everybody.

    A file may put the winner on one side, or keep each item to one. A lean would then take over
    what the answers say of the items. So it fades out as one side comes to win all of a judge's
    answers, and as far as the sides are not `mixed`.
    """

    def __init__(self, answers: Judgments, owner: np.ndarray, mixed: float) -> None:
        signs, judge = np.sign(answers.answer), answers.judge + 1
        lean = np.bincount(judge, signs) / (np.bincount(judge, signs**2) + 1)
        self.mixed = mixed * (1 - (signs.sum() / max(signs @ signs, 1)) ** 4)
        super().__init__(answers, owner[:, None], self.mixed * (1 - lean**2)[judge, None])


def of_judges(answers: Judgments, components: np.ndarray) -> list[AnswerEffect]:
    """Returns the effects of who answered, and of the side on which they saw each item."""
    judge = answers.judge.astype(np.int64)
    mixed = 0.0
    if not answers.pairs_share_noise:
        mixed = graph.mixing_of_sides(answers.rows, components, answers.outputs)
    found: list[AnswerEffect] = [SideBiases(answers, 0 * judge, mixed)]
    if not answers.has_several_judges:
        return found
    # One judge's view could not be told from the score, so views fade in with the others' answers.
    counts = np.bincount(judge + 1)[1:]
    size = float(1 - 1 / (1 + (counts.sum() - counts.max()) / _ANSWERS_TO_SHOW_VIEWS))
    views = ItemViews(answers, judge, size), FeatureViews(answers, judge, size * components)
    of_outputs = [] if answers.outputs is None else [OutputViews(answers, judge, size)]
    return [*found, SideBiases(answers, judge, mixed), *views, *of_outputs]
