"""Choosing the pairs of outputs that would do most to settle a board."""

import dataclasses
from typing import NamedTuple

import numpy as np

from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.analysis.latent.effects import ItemEffects
from confdiff_jax.analysis.latent.information import most_reducing
from confdiff_jax.analysis.latent.intervals import cautious, score_covariance
from confdiff_jax.analysis.latent.posterior import Hessian
from confdiff_jax.analysis.latent.prompts import PromptEffects
from confdiff_jax.judgments import Judgments

# Systems that are alike fail on the same prompts. So any vote on a prompt makes the next one count
# as if this share of it had been about the same outputs.
_SHARED_IN_A_PROMPT = 0.1


class Outputs(NamedTuple):
    """Each item's system and prompt, as numbers from 0."""

    system: np.ndarray
    prompt: np.ndarray

    def across_systems(self, pairs: np.ndarray) -> np.ndarray:
        """Returns a mask of the pairs that can tell something of the board."""
        return self.system[pairs[:, 0]] != self.system[pairs[:, 1]]


def best_for_board(
    answers: Judgments, outputs: Outputs, candidates: np.ndarray, count: int
) -> np.ndarray:
    """Returns the positions of `count` of the `(n, 2)` candidates.

    They most reduce the variance of the gaps whose order is in doubt. An output's own effect is
    noise that all its pairs share, so one that was never judged tells the most.
    """
    system, prompt = outputs
    battles = dataclasses.replace(
        answers.renumbered(system), outputs=answers.rows, prompts=prompt[answers.rows]
    )
    fit = RankingFit(battles, None)
    posterior, systems = fit.model.posterior, system.max() + 1
    scores = np.zeros(systems)
    covariance = np.eye(systems) * cautious(posterior).variance_of(ItemEffects)  # Of unjudged ones.
    scores[fit.rows] = posterior.scores - posterior.scores.mean()
    covariance[np.ix_(fit.rows, fit.rows)] = score_covariance(Hessian(posterior), np.inf)
    values, vectors = np.linalg.eigh(covariance)
    loadings = vectors * np.sqrt(np.maximum(values, 0))

    variances = np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance + 1e-9
    doubt = np.exp(-((scores[:, None] - scores) ** 2) / variances / 4) / np.sqrt(variances) + 1e-9
    np.fill_diagonal(doubt, 0)
    target_gram = loadings.T @ (np.diag(doubt.sum(axis=1)) - doubt) @ loadings

    a, b = system[candidates].T
    of_a_vote = 1 / posterior.answers.likelihood.information(scores[b] - scores[a])
    of_an_output = posterior.variance_of(PromptEffects)
    by_people = answers.rows[~np.isin(answers.judge, answers.model_judges)]
    so_far = np.bincount(by_people.ravel(), minlength=len(system))

    def noise_after(chosen: list[int]) -> np.ndarray:
        uses = so_far + np.bincount(candidates[chosen].ravel(), minlength=len(system))
        uses = uses + _SHARED_IN_A_PROMPT * np.bincount(prompt, uses)[prompt]
        return of_a_vote + of_an_output * np.sum(1 + 2 * uses[candidates], axis=1)

    return most_reducing(loadings[b] - loadings[a], target_gram, noise_after, count)
