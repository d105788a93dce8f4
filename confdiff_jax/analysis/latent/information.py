"""Active learning: how much the answer to a pair would reduce the model's uncertainty.

The pool is a sample of the items. Let G be the Jacobian of their probabilities with respect to
the coefficients, Σ the coefficients' posterior covariance, and J the gradient of a pair's expected
answer. Asking that pair lowers the total variance of the pool's probabilities by

    ‖G Σ Jᵀ‖² / (J Σ Jᵀ + the answer's noise)

whatever the answer is, so a whole batch can be chosen in advance (Cohn, Ghahramani and Jordan,
1996). Picks and grades do not determine probabilities, so for them the scores' variance is used.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.special import expit

from confdiff_jax.analysis.latent.effects import ItemEffects, MatchedPairs
from confdiff_jax.analysis.latent.graph import design
from confdiff_jax.analysis.latent.likelihoods import GAP_PER_ANSWER, moderation_factor
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.analysis.latent.posterior import Posterior

_RANK = 300
_LEAST_CERTAIN_SHARE = 0.1  # Of the pool. Half of the candidates come from these items.
_LEAST_SHARE_UNEXPLAINED = 0.1  # Few answers can make the features seem to explain everything.


class Uncertainty:
    """A low-rank approximation of a fit's posterior covariance, for choosing pairs in a pool."""

    def __init__(self, model: LatentModel, pool: np.ndarray, rng: np.random.Generator) -> None:
        fitted, rows = model.posterior, model.answers.rows
        scores, self._likelihood = fitted.scores, fitted.answers.likelihood
        self._pool, self._scores, self._as_probabilities = pool, scores, model.as_probabilities
        self._item_variance = fitted.variance_of(ItemEffects)
        self._pairs_of_item = np.bincount(rows.ravel(), minlength=len(scores))

        # A row of loadings maps latent coordinates to an item's score. They are whitened below, so
        # that the posterior covariance Σ of those coordinates starts as the identity.
        self._loadings = _prior_root(fitted, rng)
        self._slopes = expit(scores) * expit(-scores)
        weight = np.maximum(model.judges.corrected(model.answers).weight, 1e-9)
        gradients, noise = self._gradients(rows), self._noise_of(rows, weight, self._pairs_of_item)
        precision = np.eye(gradients.shape[1]) + gradients.T @ (gradients / noise[:, None])
        root = linalg.cholesky(precision, lower=True)
        self._loadings = linalg.solve_triangular(root, self._loadings.T, lower=True).T

        # The sigmoid's slope is averaged over the posterior, since an item with an extreme but
        # uncertain score may truly lie where it is steep.
        factor = moderation_factor(np.sum(self._loadings**2, axis=1))
        self._slopes = factor * expit(factor * scores) * expit(-factor * scores)
        if self._as_probabilities:
            targets = self._slopes[pool, None] * self._loadings[pool]
        else:
            targets = self._loadings[pool] - self._loadings[pool].mean(axis=0)
        self._target_variance, self._target_gram = np.sum(targets**2, axis=1), targets.T @ targets

    def candidates(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns `(count, 2)` random pairs from the pool, favouring its least certain items."""
        least_certain = self._pool[np.argsort(-self._target_variance)]
        least_certain = least_certain[: 2 + int(_LEAST_CERTAIN_SHARE * len(self._pool))]
        rows = rng.choice(self._pool, (count, 2))
        rows[: count // 2, 0] = rng.choice(least_certain, count // 2)
        rows[: count // 4, 1] = rng.choice(least_certain, count // 4)
        return rows

    def best(self, candidates: np.ndarray, count: int) -> np.ndarray:
        """Returns the positions of `count` candidates."""

        def noise_after(chosen: list[int]) -> np.ndarray:
            more = np.bincount(candidates[chosen].ravel(), minlength=len(self._scores))
            return self._noise_of(candidates, 1.0, self._pairs_of_item + 1 + more)

        return most_reducing(self._gradients(candidates), self._target_gram, noise_after, count)

    def _gradients(self, rows: np.ndarray) -> np.ndarray:
        """Returns the gradient J of each pair's answer."""
        slopes = self._slopes_of(rows)
        first, second = (slopes[:, [side]] * self._loadings[rows[:, side]] for side in (0, 1))
        return second - first

    def _slopes_of(self, rows: np.ndarray) -> np.ndarray:
        return (
            GAP_PER_ANSWER * self._slopes[rows] if self._as_probabilities else np.ones(rows.shape)
        )

    def _noise_of(
        self, rows: np.ndarray, weight: np.ndarray | float, pairs_of_item: np.ndarray
    ) -> np.ndarray:
        """Returns the noise variance of each pair's answer.

        Item effects count as noise. All of an item's pairs share its effect, so its variance is
        multiplied by their number.
        """
        from_items = self._item_variance * np.sum(
            self._slopes_of(rows) ** 2 * pairs_of_item[rows], axis=1
        )
        information = self._likelihood.information(np.diff(self._scores[rows])[:, 0])
        return 1 / (weight * information) + from_items


def best_for_ranking(model: LatentModel, candidates: np.ndarray, count: int) -> np.ndarray:
    """Returns the positions of `count` of the `(n, 2)` candidates, which span few items.

    A classifier cares about new items, so to it an item's own effect is noise. A ranking cares
    about just those effects. Their precision is the prior's plus the Laplacian of the graph of
    comparisons, each weighted by its information. Choosing by the trace of its inverse is an
    A-optimal design, which favours close pairs, items with few answers, and weak links.
    """
    fitted, rows = model.posterior, model.answers.rows
    scores, information = fitted.scores, fitted.answers.likelihood.information
    pool, place = np.unique(candidates, return_inverse=True)
    first, second = place.reshape(-1, 2).T

    weight = model.judges.corrected(model.answers).weight * information(np.diff(scores[rows])[:, 0])
    root = design(rows, np.outer(np.sqrt(weight), [-1, 1]), len(scores))[:, pool].astype(float)
    variance = max(
        fitted.variance_of(ItemEffects) + fitted.variance_of(MatchedPairs),
        _LEAST_SHARE_UNEXPLAINED * scores.var(),
    )
    precision = (root.T @ root).toarray() + np.eye(len(pool)) / variance
    loadings = linalg.solve_triangular(linalg.cholesky(precision), np.eye(len(pool)))

    gradients = loadings[second] - loadings[first]
    gaps, errors = np.diff(scores[candidates])[:, 0], np.linalg.norm(gradients, axis=1)
    noise = 2 / (information(gaps - errors) + information(gaps + errors))  # The gap is uncertain.
    targets = loadings - loadings.mean(axis=0)
    return most_reducing(gradients, targets.T @ targets, lambda _: noise, count)


def most_reducing(
    gradients: np.ndarray,
    target_gram: np.ndarray,
    noise_after: Callable[[list[int]], np.ndarray],
    count: int,
) -> np.ndarray:
    """Returns the positions of `count` candidates, chosen greedily.

    The coordinates are whitened. After each choice, their covariance is updated as if that pair had
    been answered. `noise_after` gives each candidate's noise variance, given the choices so far.
    """
    gradients, is_free = gradients.astype(np.float32), np.ones(len(gradients), bool)
    covariance = np.eye(gradients.shape[1])
    variance = np.sum(gradients**2, axis=1, dtype=float)
    reduction = np.sum(gradients @ target_gram.astype(np.float32) * gradients, axis=1, dtype=float)
    chosen: list[int] = []
    for _ in range(min(count, len(gradients))):
        total = variance + noise_after(chosen)
        best = int(np.argmax(np.where(is_free, reduction / total, -np.inf)))
        chosen.append(best)
        is_free[best] = False
        # Σ falls by update·updateᵀ. Each candidate's numerator and denominator follow by the same
        # rank-one update, without being recomputed.
        update = covariance @ gradients[best] / np.sqrt(total[best])
        weighted = target_gram @ update
        shared, crossed = (
            gradients @ v.astype(np.float32) for v in (update, covariance @ weighted)
        )
        reduction += shared * (shared * (update @ weighted) - 2 * crossed)
        variance -= shared**2
        covariance -= np.outer(update, update)
    return np.array(chosen, int)


def _prior_root(fitted: Posterior, rng: np.random.Generator) -> np.ndarray:
    """Returns R such that RRᵀ approximates the scores' prior covariance, less the item effects.

    It is Nyström's approximation from random projections (Halko, Martinsson and Tropp, 2011).
    """
    basis = fitted.basis
    variances = fitted.variances[basis.effect_of_column, None].astype(np.float32)
    variances[basis.columns(ItemEffects)] = 0
    probes = rng.standard_normal((basis.items, min(_RANK, basis.items)), np.float32)
    projected = basis.times(variances * basis.of_scores(probes))[: basis.items]
    values, vectors = linalg.eigh(probes.T @ projected)
    kept = values > 1e-6 * values[-1]
    return projected @ (vectors[:, kept] / np.sqrt(values[kept]))
