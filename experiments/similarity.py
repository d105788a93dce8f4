"""A method that asks the simulated labeller for a similarity, beside the difference.

Differences leave the level of the probabilities open. The chance that two items share a class
depends on that level, so it can take the place of the prior. From the repository's root:

    confdiff run --no-prior --method confdiff-match --method experiments.similarity:method
"""

from typing import Any

import jax
import jax.numpy as jnp

from confdiff_jax import Context, LabellerView, Method, risk
from confdiff_jax.pairs import Examples


def chance_of_same_class(first: Any, second: Any) -> Any:
    return first * second + (1 - first) * (1 - second)


def similarity(view: LabellerView) -> Any:
    return chance_of_same_class(view.confidence[:, 0], view.confidence[:, 1])


def match_both(scores: tuple[jax.Array, ...], batch: Examples, context: Context) -> jax.Array:
    predicted = chance_of_same_class(*map(jax.nn.sigmoid, scores))
    errors = jnp.square(predicted - batch.annotations["similarity"])
    differences = risk.confdiff_match(*scores, batch.target, context.prior, where=batch.mask)
    return differences + errors.mean(where=batch.mask)


method = Method("match-both", match_both, needs_prior=False, annotations={"similarity": similarity})
