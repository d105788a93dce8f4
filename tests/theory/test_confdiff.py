"""The theorems of Wang et al. (2023), and the claims made for difference matching."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from confdiff_jax import losses, risk
from tests.theory import problem
from tests.theory.problem import BAYES_SCORES, FIRST, PAIRS, PRIOR, SCORES, SECOND, C, X

every_loss = pytest.mark.parametrize("loss", losses.LOSSES.values(), ids=losses.LOSSES)
every_correction = pytest.mark.parametrize("corrected", [risk.confdiff_relu, risk.confdiff_abs])


def on_samples(estimator, g, counts, c=C, prior=PRIOR, **options):
    def one(weights):
        return estimator(g[FIRST], g[SECOND], c, prior, weights=weights, **options)

    return np.asarray(jax.vmap(one)(counts), np.float64)


@functools.partial(jax.jit, static_argnums=0)
def minimisers(estimator, counts):
    """For each sample, the linear scores with bounded coefficients that minimise the estimator."""

    def fit(weights):
        def objective(theta):
            g = theta[0] * X + theta[1]
            return estimator(g[FIRST], g[SECOND], C, PRIOR, weights=weights)

        def step(theta, rate):
            return jnp.clip(theta - rate * jax.grad(objective)(theta), -5, 5), None

        theta, _ = jax.lax.scan(step, jnp.zeros(2), jnp.linspace(2, 0, 300))
        return theta[0] * X + theta[1]

    return jax.vmap(fit)(counts)


def assert_excess_risk_falls_as_root_n(estimator):
    sizes = np.array([64, 1024, 16384])
    best = problem.true_risk(BAYES_SCORES, losses.logistic)
    fits = [minimisers(estimator, problem.samples(size, 100)).T for size in sizes]
    excess = np.array([problem.true_risk(g, losses.logistic).mean() - best for g in fits])
    assert np.all(excess > 0)
    assert np.all(np.diff(excess * np.sqrt(sizes)) < 0)
    assert excess[-1] < 2e-4


@every_loss
def test_theorem_1_and_lemma_1_unbiased_for_any_alpha(loss):
    for alpha in (0.0, 0.3, 0.5, 1.0):
        expectation = risk.confdiff_unbiased(
            SCORES[FIRST], SCORES[SECOND], C, PRIOR, alpha=alpha, weights=PAIRS, loss=loss
        )
        assert expectation == pytest.approx(problem.true_risk(SCORES, loss), rel=1e-5)


def test_lemma_3_each_term_is_half_of_one_classes_risk():
    terms = risk.confdiff_terms(SCORES[FIRST], SCORES[SECOND], C, PRIOR, weights=PAIRS)
    positive, negative = problem.class_risks(SCORES, losses.logistic)
    np.testing.assert_allclose(2 * np.array(terms), [positive, negative] * 2, rtol=1e-5)


def test_theorem_2_variance_is_least_at_one_half():
    alphas = np.linspace(0, 1, 11)
    values = np.array(
        [on_samples(risk.confdiff_unbiased, SCORES, np.eye(36), alpha=a) for a in alphas]
    )
    variances = (values - problem.true_risk(SCORES, losses.logistic)) ** 2 @ PAIRS
    assert alphas[variances.argmin()] == 0.5
    np.testing.assert_allclose(variances, variances[::-1], rtol=1e-4)


def test_theorem_3_the_minimisers_excess_risk_falls_as_root_n():
    assert_excess_risk_falls_as_root_n(risk.confdiff_unbiased)


def test_theorem_4_wrong_inputs_move_the_risk_by_a_bounded_amount():
    rng, counts = np.random.default_rng(0), problem.samples(20, 50)
    estimate = functools.partial(on_samples, risk.confdiff_unbiased, loss=losses.sigmoid)
    for _ in range(10):
        g, noise, error = rng.normal(0, 3, 6), rng.normal(0, 0.2, 36), rng.normal(0, 0.1)
        moved = estimate(g, counts, C + noise, PRIOR + error) - estimate(g, counts)
        # The paper's bound is twice this, for a loss of at most 1.
        assert np.all(np.abs(moved) <= counts @ np.abs(noise) / 20 + abs(error) + 1e-6)


@pytest.mark.parametrize(
    ("g1", "g2", "slopes"), [(1, -1, (1, 0)), (-1, 1, (-1, 0)), (-1, -1, (0, 1)), (1, 1, (0, -1))]
)
def test_theorem_4_the_bound_is_reached(g1, g2, slopes):
    def estimate(c, prior):
        return risk.confdiff_unbiased([g1], [g2], [c], prior, loss=losses.zero_one)

    np.testing.assert_allclose(jax.grad(estimate, (0, 1))(0.1, 0.4), slopes, atol=1e-6)


@every_correction
def test_theorem_5_the_bias_is_never_negative_and_vanishes(corrected):
    g, biases = 2 * BAYES_SCORES, []
    for size in (2, 16, 128, 4096):
        counts = problem.samples(size, 1000)
        values = on_samples(corrected, g, counts)
        gaps = values - on_samples(risk.confdiff_unbiased, g, counts)
        assert gaps.min() > -1e-6
        biases.append(gaps.mean())
    assert biases[0] > 0.01
    assert biases[0] > biases[1] > 10 * biases[2]
    assert abs(biases[3]) < 1e-6
    assert values.mean() == pytest.approx(problem.true_risk(g, losses.logistic), abs=2e-3)


@every_correction
def test_theorem_6_the_corrected_minimisers_excess_risk_falls_as_root_n(corrected):
    assert_excess_risk_falls_as_root_n(corrected)


def test_matching_is_zero_at_the_posterior_and_only_the_prior_fixes_its_level():
    def match(shift, prior):
        s = problem.POSTERIOR + shift
        g = np.log(s / (1 - s))
        return risk.confdiff_match(g[FIRST], g[SECOND], C, prior, weights=PAIRS)

    assert match(0, PRIOR) == pytest.approx(0, abs=1e-10)
    assert match(0.05, None) == pytest.approx(0, abs=1e-10)
    assert match(0.05, PRIOR) == pytest.approx(0.05**2, rel=1e-4)


def test_matching_measures_the_squared_error_of_the_probabilities():
    error = 1 / (1 + np.exp(-SCORES)) - problem.POSTERIOR
    bias = problem.DENSITY @ error
    variance = problem.DENSITY @ (error - bias) ** 2
    expectation = risk.confdiff_match(SCORES[FIRST], SCORES[SECOND], C, PRIOR, weights=PAIRS)
    assert expectation == pytest.approx(2 * variance + bias**2, rel=1e-5)
