"""Active learning for a ranking: which answers would most reduce the variance of its scores.

A classifier cares about new items, so to it an item's own effect is noise. A ranking cares about
just those effects. Their precision is the prior's plus the Laplacian of the graph of comparisons,
each weighted by its information. Choosing by the trace of its inverse is an A-optimal design,
which favours close pairs, items with few answers, and weak links.
"""

import numpy as np
from scipy import linalg, sparse

from confdiff_jax.latent.information import most_reducing
from confdiff_jax.latent.model import LatentModel
from confdiff_jax.latent.prior import ITEM_EFFECTS

_LEAST_SHARE_UNEXPLAINED = 0.1  # Few answers can make the features seem to explain everything.


def best_for_ranking(model: LatentModel, candidates: np.ndarray, count: int) -> np.ndarray:
    """Returns the positions of `count` of the `(n, 2)` candidates, which span few items."""
    fitted, rows = model.posterior, model.answers.rows
    scores, information = fitted.scores, fitted.answers.likelihood.information
    pool, place = np.unique(candidates, return_inverse=True)
    first, second = place.reshape(-1, 2).T

    weight = model.judges.corrected(model.answers).weight * information(np.diff(scores[rows])[:, 0])
    signs = np.sqrt(weight)[:, None] * [-1, 1]
    answer = np.repeat(np.arange(len(rows)), 2)
    design = sparse.csc_array((signs.ravel(), (answer, rows.ravel())), (len(rows), len(scores)))
    variance = max(fitted.variance_of(ITEM_EFFECTS), _LEAST_SHARE_UNEXPLAINED * scores.var(), 1e-6)
    precision = (design[:, pool].T @ design[:, pool]).toarray() + np.eye(len(pool)) / variance
    loadings = linalg.solve_triangular(linalg.cholesky(precision), np.eye(len(pool)))

    gradients = loadings[second] - loadings[first]
    gaps, errors = np.diff(scores[candidates])[:, 0], np.linalg.norm(gradients, axis=1)
    noise = 2 / (information(gaps - errors) + information(gaps + errors))  # The gap is uncertain.
    targets = loadings - loadings.mean(axis=0)
    return most_reducing(gradients, targets.T @ targets, lambda _: noise, count)
