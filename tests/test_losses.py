import jax
import numpy as np
import pytest

from confdiff_jax.losses import LOSSES

NAIVE = {
    "logistic": lambda margin: np.log(1 + np.exp(-margin)),
    "sigmoid": lambda margin: 1 / (1 + np.exp(margin)),
    "hinge": lambda margin: np.maximum(0, 1 - margin),
    "squared": lambda margin: (1 - margin) ** 2,
    "zero-one": lambda margin: margin < 0,
}
SCORES, LABELS = np.array([-3, -0.5, 0.2, 4] * 2), np.repeat([-1, 1], 4)

pytestmark = pytest.mark.parametrize("name", LOSSES)


def test_equals_the_naive_version(name):
    expected = NAIVE[name](SCORES * LABELS)
    np.testing.assert_allclose(LOSSES[name](SCORES, LABELS), expected, rtol=1e-5)


def test_stays_finite_at_extreme_scores(name):
    slopes = jax.jit(jax.vmap(jax.value_and_grad(LOSSES[name])))
    assert np.isfinite(slopes(1e4 * np.sign(SCORES), LABELS)).all()


def test_keeps_nan(name):
    assert np.isnan(LOSSES[name](SCORES * np.nan, LABELS)).all()
