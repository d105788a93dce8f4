"""The theorems of Feng et al. (2021), and the unbiasedness of Pconf and the soft oracle."""

import numpy as np
import pytest

from confdiff_jax import losses, prior, risk
from confdiff_jax.papers.sampling import draw_pcomp
from tests.theory import problem
from tests.theory.problem import DENSITY, FIRST, POSTERIOR, PRIOR, SCORES, SECOND

every_loss = pytest.mark.parametrize("loss", losses.LOSSES.values(), ids=losses.LOSSES)

# By definition, Pcomp pairs are the independent pairs that are not (negative, positive).
_kept = problem.PAIRS * (1 - (1 - POSTERIOR[FIRST]) * POSTERIOR[SECOND])
PCOMP = _kept / _kept.sum()


@pytest.fixture(scope="module")
def drawn():
    """The kinds and labels of generated pairs, from a pool whose own prior is a half."""
    rng, size = np.random.default_rng(0), 100_000
    kinds = np.concatenate(
        [rng.choice(6, size, p=d) for d in (problem.POSITIVES, problem.NEGATIVES)]
    )
    positive = np.arange(2 * size) < size
    rows = draw_pcomp(rng, np.arange(2 * size), positive, PRIOR, 50_000).rows
    return kinds[rows], positive[rows]


def test_theorem_1_the_generator_draws_from_the_pcomp_distribution(drawn):
    kinds, labels = drawn
    p, q = PRIOR, 1 - PRIOR
    shares = np.bincount(labels @ [2, 1]) / len(labels)
    np.testing.assert_allclose(shares, np.array([q * q, 0, p * q, p * p]) / (1 - p * q), atol=1e-4)
    np.testing.assert_allclose(np.bincount(kinds @ [6, 1]) / len(kinds), PCOMP, atol=0.005)


def test_theorem_2_each_side_is_a_mixture_of_the_classes(drawn):
    phi = np.array(prior.inverse_flip_rates(PRIOR))
    for side, (column, share) in enumerate([(FIRST, 1 - phi[0]), (SECOND, phi[1])]):
        mixture = share * problem.POSITIVES + (1 - share) * problem.NEGATIVES
        np.testing.assert_allclose(np.bincount(column, PCOMP), mixture, rtol=1e-5)
        np.testing.assert_allclose(np.bincount(drawn[0][:, side]) / 50_000, mixture, atol=0.008)


@every_loss
def test_theorem_3_unbiased(loss):
    arguments, options = (SCORES[FIRST], SCORES[SECOND], PRIOR), {"weights": PCOMP, "loss": loss}
    expected = problem.class_risks(SCORES, loss)
    np.testing.assert_allclose(risk.pcomp_terms(*arguments, **options), expected, rtol=1e-5)
    assert risk.pcomp_unbiased(*arguments, **options) == pytest.approx(sum(expected), rel=1e-5)


def test_theorem_5_flip_rates(drawn):
    higher, lower = drawn[1].T
    rho = lower.sum() / drawn[1].sum(), (~higher).sum() / (~drawn[1]).sum()
    phi = (~higher).mean(), lower.mean()
    np.testing.assert_allclose(prior.flip_rates(PRIOR), rho, atol=1e-4)
    np.testing.assert_allclose(prior.inverse_flip_rates(PRIOR), phi, atol=1e-4)


def test_noisy_unbiased_is_twice_the_risk_at_the_pooled_prior(drawn):
    expectation = risk.noisy_unbiased(SCORES[FIRST], SCORES[SECOND], PRIOR, weights=PCOMP)
    expected = 2 * problem.true_risk(SCORES, losses.logistic, prior=drawn[1].mean())
    assert expectation == pytest.approx(expected, rel=1e-4)


def test_rank_pruning_keeps_the_clean_items_where_the_classes_separate(drawn):
    labels = drawn[1]
    g = np.where(labels, 2.0, -0.5)
    expected = 2 * np.logaddexp(0, np.where(labels, -g, g)).mean()
    assert risk.rank_pruning(g[:, 0], g[:, 1], PRIOR) == pytest.approx(expected, rel=1e-3)


@every_loss
def test_pconf_and_the_soft_oracle_are_unbiased(loss):
    expected = pytest.approx(problem.true_risk(SCORES, loss), rel=1e-5)
    assert risk.pconf(SCORES, POSTERIOR, PRIOR, weights=problem.POSITIVES, loss=loss) == expected
    assert risk.supervised(SCORES, POSTERIOR, weights=DENSITY, loss=loss) == expected
