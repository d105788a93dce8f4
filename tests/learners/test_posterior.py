"""The solver against dense algebra, scikit-learn and finite differences."""

import dataclasses

import numpy as np
import pytest
from confdiff_jax.learners.likelihoods import Amounts, Likelihood, Picks
from confdiff_jax.learners.posterior import Basis, Hessian, Part
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression

from confdiff_jax import TrainingError
from confdiff_jax.judgments import Judgments, Labels
from confdiff_jax.learners import posterior

ITEMS, PAIRS = 60, 300


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(ITEMS, 8)), rng.integers(ITEMS, size=(PAIRS, 2))
    rows = rows[rows[:, 0] != rows[:, 1]]
    truth = 0.1 * X @ rng.normal(size=8) + rng.normal(0, 0.15, ITEMS)
    differences = np.eye(ITEMS)[rows[:, 1]] - np.eye(ITEMS)[rows[:, 0]]
    return X, rows, differences @ truth + rng.normal(0, 0.1, len(rows)), differences


def fitted(X, likelihood, *, is_tuned=True):
    parts = [Part(sparse.eye_array(ITEMS), 0.05, is_tuned), Part(X, 0.05, is_tuned)]
    return posterior.tune(Basis(ITEMS, parts), likelihood, np.random.default_rng(0))


def test_the_mean_and_the_draws_are_those_of_gaussian_process_regression(data):
    X, rows, c, D = data
    found = fitted(X, Likelihood.of(Judgments.of(rows, c)))
    K = found.variances[0] * np.eye(ITEMS) + found.variances[1] * X @ X.T
    gain = K @ D.T @ np.linalg.inv(D @ K @ D.T + found.likelihood.noise * np.eye(len(c)))
    np.testing.assert_allclose(*(g - g.mean() for g in (found.scores, gain @ c)), atol=0.01)
    draws = found.basis.scores(Hessian(found).draws(2_000, np.random.default_rng(1)))
    np.testing.assert_allclose(
        np.var(D @ draws, axis=1), np.diag(D @ (K - gain @ D @ K) @ D.T), rtol=0.2
    )


def test_tuning_comes_near_the_greatest_exact_evidence(data):
    X, rows, c, D = data

    def surprise(logs):
        own, features, noise = np.exp(logs)
        covariance = D @ (own * np.eye(ITEMS) + features * X @ X.T) @ D.T + noise * np.eye(len(c))
        return (np.linalg.slogdet(covariance)[1] + c @ np.linalg.solve(covariance, c)) / 2

    found = fitted(X, Likelihood.of(Judgments.of(rows, c)))
    best = optimize.minimize(surprise, np.log([0.05, 0.05, 0.09]), tol=0.01).fun
    assert surprise(np.log([*found.variances, found.likelihood.noise])) < best + 1
    assert surprise(np.log([0.05, 0.05, 0.09])) > best + 20


def test_picks_are_logistic_regression_on_differences(data):
    X, rows, c, D = data
    found = fitted(X, Picks.of(Judgments.of(rows, np.sign(c))), is_tuned=False)
    inputs = np.c_[np.eye(ITEMS), X]
    reference = LogisticRegression(C=0.05, fit_intercept=False, tol=1e-8).fit(D @ inputs, c > 0)
    np.testing.assert_allclose(found.scores, inputs @ reference.coef_[0], atol=0.02)


@pytest.mark.parametrize("name", ["linear", "amounts", "with levels", "picks", "averaged"])
def test_each_linearisation_has_the_gradient_of_its_loss(data, name):
    _, rows, c, _ = data
    rng = np.random.default_rng(0)
    answers = Judgments.of(rows, np.clip(c, -1, 1), weight=rng.random(len(c)))
    levels = {
        "prior": 0.3,
        "prior_rows": np.arange(40),
        "labels": Labels(np.arange(3), np.eye(3)[0]),
    }
    likelihood = {
        "linear": Likelihood.of(answers),
        "amounts": Amounts.of(answers),
        "with levels": dataclasses.replace(Amounts.of(answers), **levels),
        "picks": Picks.of(answers),
        "averaged": Picks.of(answers).averaged_over(rng.random(ITEMS)),
    }[name]
    scores = rng.normal(size=ITEMS)
    jacobian, residual = likelihood.linearised(scores)
    numeric = optimize.approx_fprime(scores, likelihood.loss, 1e-6)
    np.testing.assert_allclose(jacobian.T @ residual, numeric, atol=1e-3)


def test_repeated_answers_merge_without_changing_the_loss(data):
    _, rows, c, D = data
    answers = np.r_[c, -c + 0.1]
    merged = Likelihood.of(Judgments.of(np.r_[rows, rows[:, ::-1]], answers))
    scores = np.random.default_rng(0).normal(size=ITEMS)
    assert len(merged.rows) <= len(rows)
    squares = np.sum((np.r_[D, -D] @ scores - answers) ** 2)
    assert 2 * merged.noise * merged.loss(scores) + merged.scatter == pytest.approx(squares)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_solve_that_breaks_down_is_an_error(data):
    X, rows, c, _ = data
    with pytest.raises(TrainingError, match="could not be solved"):
        fitted(X * 1e30, Likelihood.of(Judgments.of(rows, c)))
