"""The solver and the likelihoods against dense algebra, scikit-learn and finite differences."""

import dataclasses

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from confdiff_jax import TrainingError
from confdiff_jax.analysis.features import Block, Features
from confdiff_jax.analysis.fitting.assessment.judges import judge_table
from confdiff_jax.analysis.latent import evidence, intervals, kernels, observations
from confdiff_jax.analysis.latent.basis import Basis
from confdiff_jax.analysis.latent.effects import Effect, ItemEffects, SideBiases
from confdiff_jax.analysis.latent.likelihoods import Likelihood, Ordered, likelihood_for
from confdiff_jax.analysis.latent.model import GRADES, LatentModel
from confdiff_jax.analysis.latent.posterior import Hessian, Posterior
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.analysis.latent.scales import Scales
from confdiff_jax.judgments import Judgments, Labels

ITEMS, PAIRS = 60, 300


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(ITEMS, 8)), rng.integers(ITEMS, size=(PAIRS, 2))
    rows = rows[rows[:, 0] != rows[:, 1]]
    truth = 0.1 * X @ rng.normal(size=8) + rng.normal(0, 0.15, ITEMS)
    differences = np.eye(ITEMS)[rows[:, 1]] - np.eye(ITEMS)[rows[:, 0]]
    return X, rows, differences @ truth + rng.normal(0, 0.1, len(rows)), differences


def unfitted(X, answers, *, as_probabilities=False):
    likelihood = likelihood_for(answers, as_probabilities=as_probabilities)
    no_lean = SideBiases(answers, answers.judge, mixed=0)
    basis = Basis([Effect(X, 1.0), ItemEffects(ITEMS, 1.0)], [no_lean])
    scales = Scales.typical(answers)
    observed = observations.of_answers(answers, basis, scales, likelihood, as_probabilities)
    return Posterior.start(basis, (observed,))


def exact(posterior, X, D, c):
    """Returns the mean and the covariance of Gaussian-process regression on 4·c."""
    K = X @ X.T + np.eye(ITEMS)
    gain = (
        K @ D.T @ np.linalg.inv(D @ K @ D.T + posterior.answers.likelihood.noise * np.eye(len(c)))
    )
    return gain @ (4 * c), K - gain @ D @ K


def test_the_mean_the_draws_and_the_variances_are_those_of_the_exact_posterior(data, monkeypatch):
    X, rows, c, D = data
    found, rng = unfitted(X, Judgments.of(rows, c)).maximised(), np.random.default_rng(1)
    mean, covariance = exact(found, X, D, c)
    np.testing.assert_allclose(*(g - g.mean() for g in (found.scores, mean)), atol=0.02)
    draws = found.basis.times(Hessian(found).draws(2_000, rng))
    np.testing.assert_allclose(np.var(D @ draws, axis=1), np.diag(D @ covariance @ D.T), rtol=0.2)
    centring = np.eye(ITEMS) - 1 / ITEMS
    expected = np.diag(centring @ covariance @ centring)
    np.testing.assert_allclose(intervals.score_variances(found, rng), expected, rtol=0.01)
    monkeypatch.setattr(intervals, "_GAPS_AT_ONCE", 0)
    np.testing.assert_allclose(intervals.score_variances(found, rng), expected, rtol=0.2)


def test_leaving_groups_out_equals_fitting_without_them(data):
    X, rows, _, D = data
    c = np.random.default_rng(1).normal(0, 0.3, len(rows))  # Noise, which no fit should foresee.
    found, group = unfitted(X, Judgments.of(rows, c)).maximised(), np.arange(len(c)) % 3
    for number, scores in enumerate(found.scores_without(group).T):
        expected = exact(found, X, D[group != number], c[group != number])[0]
        assert np.std(D @ (scores - expected)) < 0.15 * np.std(D @ (found.scores - expected))


def test_tuning_comes_near_the_greatest_exact_evidence(data):
    X, rows, c, D = data

    def surprise(logs):
        features, own, noise = np.exp(logs)
        covariance = D @ (own * np.eye(ITEMS) + features * X @ X.T) @ D.T + noise * np.eye(len(c))
        return (np.linalg.slogdet(covariance)[1] + 16 * c @ np.linalg.solve(covariance, c)) / 2

    found = evidence.tuned(unfitted(X, Judgments.of(rows, c)), 10)
    best = optimize.minimize(surprise, np.zeros(3), tol=0.01).fun
    assert surprise(np.log([*found.variances[:2], found.answers.likelihood.noise])) < best + 1.5
    assert surprise(np.zeros(3)) > best + 20


def test_picks_are_logistic_regression_on_differences(data):
    X, rows, c, D = data
    found, inputs = unfitted(X, Judgments.of(rows, np.sign(c))).maximised(), np.c_[np.eye(ITEMS), X]
    reference = LogisticRegression(fit_intercept=False, tol=1e-8).fit(D @ inputs, c > 0)
    np.testing.assert_allclose(found.scores, inputs @ reference.coef_[0], atol=0.05)


@pytest.mark.parametrize("name", ["slider", "probabilities", "picks", "buttons", "labels", "level"])
def test_each_observation_s_derivatives_are_those_of_its_loss(data, name):
    X, rows, c, _ = data
    rng = np.random.default_rng(0)
    c = {"picks": np.sign(c), "buttons": np.round(3 * np.clip(c, -1, 1)) / 3}.get(name, c)
    answers = Judgments.of(rows, c, weight=rng.random(len(c)))
    observed = unfitted(X, answers, as_probabilities=name == "probabilities").answers
    varied = {key: 0.5 + rng.random(len(c)) for key in ("extra_noise", "uncertainty", "boldness")}
    observed = {
        "labels": observations.of_labels(Labels(np.arange(3), np.eye(3)[0]), 2.0, 0.5, ITEMS),
        "level": observations.of_level(0.3, answers, ITEMS),
    }.get(name, observed.with_likelihood(**varied))
    scores, likelihood = rng.normal(size=ITEMS), observed.likelihood
    gaps = observed.gaps(scores)
    slope, curvature = likelihood.derivatives(gaps)
    numeric = optimize.approx_fprime(scores, lambda g: likelihood.loss(observed.gaps(g)), 1e-6)
    np.testing.assert_allclose(observed.jacobian(scores).T @ slope, numeric, atol=1e-3)
    numeric = (likelihood.derivatives(gaps + 1e-6)[0] - slope) / 1e-6
    np.testing.assert_allclose(curvature, numeric, rtol=1e-3, atol=1e-3)


def test_cut_points_are_recovered_and_give_the_mean_answer_and_its_information():
    rng, cuts = np.random.default_rng(0), np.array([0.5, 2.0, 2.8])
    gaps = rng.normal(0, 2, 1_999)
    seen = gaps + rng.logistic(size=(200, len(gaps)))
    answers = np.sign(seen) * np.searchsorted(cuts, np.abs(seen)) / 3
    found = Ordered.of(answers[0], np.ones(len(gaps))).tuned(gaps, 0)
    np.testing.assert_allclose(found.cuts, cuts, atol=0.15)
    true = dataclasses.replace(found, cuts=cuts)
    assert np.abs(true.expected(gaps) - answers.mean(axis=0)).mean() < 0.03
    slopes = [dataclasses.replace(true, answer=each).derivatives(gaps)[0] for each in answers]
    assert np.abs(true.information(gaps) - np.var(slopes, axis=0)).mean() < 0.03


@pytest.mark.parametrize("kind", Likelihood.__subclasses__())
def test_an_answer_with_no_weight_has_no_effect(data, kind):
    c, weight = np.round(3 * data[2]) / 3, np.arange(len(data[2])) % 2.0
    found = kind.of(c, weight) if hasattr(kind, "of") else kind(answer=c, weight=weight)
    gaps = np.random.default_rng(0).normal(size=len(c))
    assert found.loss(gaps + 5 * (weight == 0)) == pytest.approx(found.loss(gaps))
    assert not np.array(found.derivatives(gaps))[:, weight == 0].any()


@pytest.mark.parametrize("steps", [3, 1000], ids=["buttons", "slider"])
def test_a_noisy_judge_counts_for_as_much_as_is_reported(steps):
    rng, judge = np.random.default_rng(0), np.arange(800) % 4
    rows, noise = rng.integers(60, size=(800, 2)), np.array([0.1, 0.1, 0.1, 0.45])[judge]
    c = np.diff(rng.normal(size=60)[rows])[:, 0] / 3 + rng.normal(size=800) * noise
    c = np.round(steps * c.clip(-1, 1)) / steps
    answers = Judgments.of(rows, c, judge=judge, judge_names=tuple("abcd"))
    model = LatentModel.fit(ScorePrior.of(60), answers, GRADES)
    used = model.posterior.answers.likelihood.weight[judge == 3].mean()
    reported = judge_table(model).weight["d"]
    assert reported == pytest.approx(used * model.judges.scales.care[3] ** 2, rel=1e-3)
    assert reported < 0.3


def test_a_label_is_bernoulli_on_its_line():
    observed = observations.of_labels(Labels(np.arange(2), np.array([1, 0])), 2.0, 0.5, 2)
    expected = -np.log(expit(2 * (1 - 0.5)) * (1 - expit(2 * (-1 - 0.5))))
    assert observed.likelihood.loss(observed.gaps(np.array([1.0, -1]))) == pytest.approx(expected)


def test_long_texts_get_the_same_kernel_within_their_span(monkeypatch):
    rng = np.random.default_rng(0)
    values = sparse.csr_array(np.float32(rng.random((20, 400)) * (rng.random((20, 400)) < 0.5)))
    features = Features(np.empty((20, 0), np.float32), (Block("text", "words", values),))
    (kernel,) = kernels.kernels_for(features, rng)
    monkeypatch.setattr(kernels, "_ENTRIES_PER_PAIR_OF_ITEMS", 1_000)
    plain, within = (
        kernels.kernels_for(features, rng)[0].values,
        kernel.values,
    )
    np.testing.assert_allclose(within @ within.T, (plain @ plain.T).toarray(), atol=1e-4)
    coefficients = rng.normal(size=20)
    np.testing.assert_allclose(
        kernel.term(coefficients)(features), within @ coefficients, atol=1e-3
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_solve_that_breaks_down_is_an_error(data):
    X, rows, c, _ = data
    with pytest.raises(TrainingError, match=r"solved.*'mlp'"):
        unfitted(X * 1e30, Judgments.of(rows, c)).maximised()
