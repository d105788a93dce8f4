"""What single risks offer beyond the shared battery."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy import optimize

from confdiff_jax import InputError, risk
from tests.risk import cases
from tests.risk.cases import P

G1, G2, T1, T2 = np.random.default_rng(0).normal(0, 2, (4, 9)).astype(np.float32)
C, ONES = np.linspace(-1, 1, 9, dtype=np.float32), np.ones(9)


def test_terms_have_the_papers_names():
    terms = risk.confdiff_terms(G1, G2, C, P)
    expected = cases.confdiff_terms(ONES, cases.logistic, G1, G2, C)
    np.testing.assert_allclose([terms.a, terms.b, terms.c, terms.d], expected, rtol=1e-5)
    np.testing.assert_allclose(risk.confdiff_unbiased(G1, G2, C, P), expected.sum(), rtol=1e-5)


def test_corrected_takes_any_function_and_any_terms():
    terms = risk.pcomp_terms(G1, G2, P)
    positive, negative = cases.pcomp_terms(ONES, cases.logistic, G1, G2)
    assert terms.positive == pytest.approx(positive, rel=1e-5)
    assert risk.corrected(terms, jnp.square) == pytest.approx(positive**2 + negative**2, rel=1e-5)


def test_absolute_is_flat_at_zero():
    values, slopes = jax.vmap(jax.value_and_grad(risk.absolute))(jnp.array([-2.0, 0.0, 3.0]))
    assert (values.tolist(), slopes.tolist()) == ([2, 0, 3], [-1, 0, 1])


def test_a_prior_for_each_example_is_refused():
    with pytest.raises(InputError, match=r"scalar.*\(9,\)"):
        risk.confdiff_abs(G1, G2, C, ONES / 2)


def test_rank_pruning_shares_its_quota_among_ties():
    tied = np.zeros(9, np.float32)
    top, bottom = P * (1 + P), (1 - P) * (2 - P)
    expected = top * cases.logistic(G1, 1).mean() + bottom * cases.logistic(G2, -1).mean()
    value = risk.rank_pruning(G1, G2, P, selector=(tied, tied))
    assert value == pytest.approx(expected / (1 - P * (1 - P)), rel=1e-5)


@pytest.mark.parametrize("size", [100, 300])
def test_rank_pruning_is_the_same_rule_for_small_and_large_batches(size):
    higher, lower, weights = np.random.default_rng(0).uniform(size=(3, size)).astype(np.float32)
    expected = cases.rank_pruning(weights, cases.logistic, higher, lower)
    assert risk.rank_pruning(higher, lower, P, weights=weights) == pytest.approx(expected, rel=1e-5)


def test_the_teachers_choices_can_be_traced():
    def teacher(flag):
        options = {"on_logits": flag, "teacher_selects": flag, "consistency": 3.0}
        return risk.pcomp_teacher(G1, G2, T1, T2, P, **options)

    gaps = np.mean(np.square([G1 - T1, G2 - T2]))
    expected = cases.rank_pruning(ONES, cases.logistic, G1, G2, by=(T1, T2)) + 3 * gaps
    assert jax.jit(teacher)(True) == pytest.approx(expected, rel=1e-5)


def test_no_gradient_reaches_the_teacher():
    assert not np.any(jax.grad(risk.pcomp_teacher, (2, 3))(G1, G2, T1, T2, P))


def test_bradley_terry_clips_c():
    assert risk.bradley_terry([0.0], [50.0], [3.0]) == pytest.approx(0, abs=1e-6)


def test_one_margin_for_all_pairs_gives_a_reward_model_s_loss():
    expected = -np.log(cases.sigmoid(G2 - G1 - 0.7)).mean()
    assert risk.bradley_terry(G1, G2, ONES, margin=0.7) == pytest.approx(expected, rel=1e-5)
    assert risk.bradley_terry(G2, G1, -ONES, margin=0.7) == pytest.approx(expected, rel=1e-5)


def test_two_grades_are_picks():
    picks = float(risk.bradley_terry(G1, G2, np.where(C > 0, 1, -1)))
    assert risk.ordinal(G1, G2, C > 0, [0.0]) == pytest.approx(picks, rel=1e-5)


def test_the_cuts_that_made_the_grades_are_learned():
    rng, cuts = np.random.default_rng(0), [-2.0, -0.3, 0.1, 1.5]
    g1, g2 = rng.normal(size=(2, 20_000))
    grade = np.digitize(g2 - g1 + rng.logistic(size=len(g1)), cuts)

    def objective(free):
        return risk.ordinal(g1, g2, grade, risk.rising_cuts(free))

    check_grads(objective, [np.float32([0, 1, -1, 0])], 1, ["rev"], eps=1e-2, atol=1e-2, rtol=1e-2)
    found = optimize.minimize(jax.jit(jax.value_and_grad(objective)), np.zeros(4), jac=True)
    np.testing.assert_allclose(risk.rising_cuts(found.x), cuts, atol=0.06)
    assert np.isfinite(objective(np.float32([0, 1, -30, 1])))


@pytest.mark.parametrize(
    ("grade", "cuts"), [(-1, [0, 1]), (3, [0, 1]), (0.5, [0, 1]), (0, [1, 0]), (2, [1, 1])]
)
def test_a_grade_off_the_scale_or_cuts_that_do_not_rise_give_nan(grade, cuts):
    assert np.isnan(risk.ordinal([0.0], [0.0], np.float32([grade]), np.float32(cuts)))


def test_importing_the_pure_layer_is_light_and_has_no_effect():
    script = """
import sys
import jax, jax.extend.core

def state():
    modules = [module for name, module in sys.modules.items() if name.split(".")[0] == "jax"]
    return dict(jax.config.values), {(m, k): id(v) for m in modules for k, v in vars(m).items()}

# With these versions, importing the models would add a function to JAX.
from importlib import metadata
jax.__version_info__, metadata.version = (0, 11, 2), lambda name: "0.11.2"
before, loaded = state(), set(sys.modules)
from confdiff_jax import losses, metrics, pairs, prior, risk
added = {name.split(".")[0] for name in sys.modules.keys() - loaded} - sys.stdlib_module_names
assert added <= {"confdiff_jax", "numpy"}, added
assert state() == before
jax.config.update("jax_num_cpu_devices", 3)  # refused once any device has been touched
assert len(jax.devices("cpu")) == 3
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
