"""The effects of a leaderboard, whose items are systems and whose answers are about their outputs.

They are terms of the answers, and not of the scores. So a score is what a system is expected to do
on a new prompt, and an output that was judged only once costs no coefficient.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from confdiff_jax.analysis.latent.effects import MINOR, USUAL, AnswerEffect
from confdiff_jax.analysis.latent.posterior import Posterior
from confdiff_jax.judgments import Judgments

_SIDES = np.array([-1, 1], np.float32)


class SharedEffect(AnswerEffect):
    """A term of the answers that all judges see alike."""


class PromptEffects(SharedEffect):
    """A value for each `owner`, which is an output, a prompt, or a system on a prompt.

    Attributes:
        system: the one that each coefficient belongs to. It is empty if the owners are prompts.
    """

    def __init__(self, answers: Judgments, owner: np.ndarray, *, of_systems: bool = True) -> None:
        super().__init__(answers, owner, np.outer(owner[:, 0] != owner[:, 1], _SIDES))
        self.expected_variance, self.system = MINOR, np.empty(0, int)
        if of_systems and len(self.owners):
            systems = pd.Series(answers.rows.ravel()).groupby(owner.ravel()).first()
            self.system = systems[self.owners].to_numpy()


class CategoryEffects(SharedEffect):
    """How much better than usual each system is in each category."""

    def __init__(self, answers: Judgments, category: np.ndarray) -> None:
        super().__init__(answers, category.astype(np.int64)[:, None] << 32 | answers.rows, _SIDES)


class Slopes(SharedEffect):
    """A slope on each column of `(answers, few)` differences, which are divided by `sizes`."""

    is_tuned = False

    def __init__(self, differences: np.ndarray) -> None:
        # Zeros are left out, or the prior would allow a rare difference any effect at all.
        counts = np.maximum(np.count_nonzero(differences, axis=0), 1)
        self.sizes = np.float32(
            np.sqrt(np.sum(differences**2, axis=0, dtype=float) / counts) + 1e-12
        )
        self.values = sparse.csr_array(differences / self.sizes, dtype=np.float32)
        self.expected_variance = 2 * USUAL
        self.squares = self.lone = np.zeros(len(differences), np.float32)  # They are not noise.


class Controls(Slopes):
    """Likings that are not quality, such as for length. The scores leave them out."""


class ModelViews(Slopes):
    """How much better than its system's usual each model judge found each output.

    As far as people agree, that takes the luck of their few prompts out of the scores, and puts
    that of the model's many in its place, as a control variate does.

    Attributes:
        reach: how far an error in a model's score of a system shifts its column.
    """

    def __init__(self, outputs: np.ndarray, models: Sequence[tuple[Judgments, Posterior]]) -> None:
        views = [_views_of_outputs(*each) for each in models]
        seen = (each.reindex(outputs.ravel(), fill_value=0).to_numpy() for each in views)
        differences = np.column_stack([each[1::2] - each[::2] for each in seen])
        super().__init__(differences)
        self.reach = np.array([np.mean(each**2) for each in views]) / self.sizes
        self.reach *= differences.any(axis=0)


def _views_of_outputs(answers: Judgments, posterior: Posterior) -> pd.Series:
    """Returns each output's own effect over that effect's variance.

    At the mode, that is the pull of its answers, which is known even if it has no coefficient.
    """
    assert answers.outputs is not None
    observed = posterior.answers
    slope, _ = observed.likelihood.derivatives(observed.gaps(posterior.values))
    pulls = pd.Series(np.outer(-slope, _SIDES).ravel(), answers.outputs.ravel())
    views = pulls.groupby(level=0).sum()
    system = pd.Series(answers.rows.ravel(), pulls.index).groupby(level=0).first()
    # The prior holds a system's score back, which leaves the same pull on all of its outputs.
    return views - views.groupby(system).transform("mean")


def of_outputs(
    answers: Judgments, models: Sequence[tuple[Judgments, Posterior]]
) -> list[AnswerEffect]:
    """Returns the effects of whatever the answers say of prompts, categories and controls."""
    found: list[AnswerEffect] = []
    if answers.outputs is not None:
        found.append(PromptEffects(answers, answers.outputs))
        if answers.prompts is not None:
            on_prompt = answers.prompts.astype(np.int64) << 32 | answers.rows
            if len(pd.unique(on_prompt.ravel())) < len(pd.unique(answers.outputs.ravel())):
                found.append(PromptEffects(answers, on_prompt))
            if np.diff(answers.prompts).any():  # Within a pair, a prompt's own level cancels.
                found.append(PromptEffects(answers, answers.prompts, of_systems=False))
        if models:
            found.append(ModelViews(answers.outputs, models))
    if answers.category is not None:
        found.append(CategoryEffects(answers, answers.category))
    if answers.controls is not None:
        found.append(Controls(answers.controls))
    return found
