"""Risks for learning from pairs: pure functions from scores to a scalar.

Scores are 1-D arrays of logits with equal shapes, and `prior` is the share of positives, p, with
q = 1 − p. In the formulas ℓ₊(g) and ℓ₋(g) are `loss(g, +1)` and `loss(g, -1)`, and s is the
sigmoid. Every risk is jit-compiled, computes in float32 or wider, and takes these keywords:

    where: A mask. What it hides, even NaN, reaches neither the value nor the gradient.
        A fully masked batch has a risk of 0.
    weights: One weight for each example. A mean divides by their sum.
    axis_name: The mapped axis, or axes, that the batch is split over. Means are taken over the
        whole batch before anything non-linear is applied to them.
    loss: An elementwise `loss(score, label)` with labels ±1, where the formula has one.
"""

from confdiff_jax.risk._confdiff import (
    ConfDiffTerms,
    confdiff_abs,
    confdiff_relu,
    confdiff_terms,
    confdiff_unbiased,
)
from confdiff_jax.risk._correction import absolute, corrected
from confdiff_jax.risk._matching import bradley_terry, confdiff_match
from confdiff_jax.risk._noisy import binary_biased, noisy_unbiased, pcomp_teacher, rank_pruning
from confdiff_jax.risk._ordinal import ordinal, rising_cuts
from confdiff_jax.risk._pcomp import PcompTerms, pcomp_abs, pcomp_relu, pcomp_terms, pcomp_unbiased
from confdiff_jax.risk._pointwise import pconf, supervised

__all__ = [
    "ConfDiffTerms",
    "PcompTerms",
    "absolute",
    "binary_biased",
    "bradley_terry",
    "confdiff_abs",
    "confdiff_match",
    "confdiff_relu",
    "confdiff_terms",
    "confdiff_unbiased",
    "corrected",
    "noisy_unbiased",
    "ordinal",
    "pcomp_abs",
    "pcomp_relu",
    "pcomp_teacher",
    "pcomp_terms",
    "pcomp_unbiased",
    "pconf",
    "rank_pruning",
    "rising_cuts",
    "supervised",
]
