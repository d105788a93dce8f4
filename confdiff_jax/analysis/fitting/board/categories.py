"""A board for each category of prompts, which is pulled toward the whole as far as they agree."""

import numpy as np
import pandas as pd

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.fitting.ranking import SEED, RankingFit
from confdiff_jax.analysis.latent.posterior import Hessian, Posterior
from confdiff_jax.analysis.latent.prompts import CategoryEffects

_DRAWS, _AT_ONCE = 256, 16


def by_category(fit: RankingFit, count: int) -> pd.DataFrame:
    """Returns the columns of a ranking for each `category` and the `row` of each system in it."""
    posterior, answers, rng = fit.model.posterior, fit.model.answers, np.random.default_rng(SEED)
    assert answers.category is not None
    unseen = np.zeros((count, len(fit.rows), 1))
    scores = fit.unit * _scores(posterior, posterior.coefficients[:, None], unseen)[:, :, 0]
    variances = sum(share**2 * _variances(each, count, rng) for share, each in fit.sources_of_error)
    errors = np.hypot(fit.unit * np.sqrt(variances), fit.unit_error * scores)
    cells, comparisons = np.unique(
        answers.category[:, None] * len(fit.rows) + answers.rows, return_counts=True
    )
    category, system = np.divmod(cells, len(fit.rows))
    score, error = fit.origin + scores[category, system], errors[category, system]
    margin = quantile(0.95) * error
    columns = {"score": score, "low": score - margin, "high": score + margin}
    columns |= {"comparisons": comparisons, "se": error}
    table = pd.DataFrame(columns | {"category": category, "row": fit.rows[system]})
    return table.sort_values(["category", "score"], ascending=[True, False], ignore_index=True)


def _scores(posterior: Posterior, coefficients: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Returns centred `(categories, systems, columns)`. `unseen` stands in for no coefficient."""
    basis, effects = posterior.basis, unseen.copy()
    (effect,) = (each for each in basis.of_answers if isinstance(each, CategoryEffects))
    effects[np.divmod(effect.owners, 1 << 32)] = coefficients[basis.spans[effect]]
    scores = basis.times(coefficients)[: basis.items] + effects
    return scores - scores.mean(axis=1, keepdims=True)


def _variances(posterior: Posterior, count: int, rng: np.random.Generator) -> np.ndarray:
    hessian, spread = Hessian(posterior), posterior.variance_of(CategoryEffects) ** 0.5
    squares = np.zeros((count, posterior.basis.items))
    for _ in range(_DRAWS // _AT_ONCE):
        unseen = rng.normal(0, spread, (*squares.shape, _AT_ONCE))
        squares += np.sum(_scores(posterior, hessian.draws(_AT_ONCE, rng), unseen) ** 2, axis=2)
    return squares / _DRAWS
