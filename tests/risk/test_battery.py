"""One set of checks, run on every risk."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.test_util import check_grads

from confdiff_jax import InputError, losses, risk
from tests.risk import cases

N, DEVICES = 16, 4
_rng = np.random.default_rng(0)
DATA = {
    "g1": _rng.normal(-1, 1, N),
    "g2": _rng.normal(0, 1, N),
    "t1": _rng.normal(0, 1, N),
    "t2": _rng.normal(0, 1, N),
    "c": _rng.uniform(-1, 0, N),
    "r": _rng.uniform(0, 1, N),
    "grade": np.arange(N) * 3 % 4,
}
# The first device's pairs give negative terms, while the whole batch's terms are positive.
DATA["g1"][:4] += 4
DATA["g2"][:4] -= 3
DATA["c"][:4] = -0.9
DATA["c"][4:] *= -0.5
DATA["r"][0] = 0.001
DATA = {name: column.astype(np.float32) for name, column in DATA.items()}
WEIGHTS = np.concatenate([_rng.uniform(0.1, 0.3, 4), _rng.uniform(1, 2, 12)]).astype(np.float32)
# The devices hold 4, 4, 3 and 0 examples.
WHERE = np.arange(N) < 11

close = functools.partial(np.testing.assert_allclose, rtol=2e-5, atol=2e-6, equal_nan=False)


@pytest.fixture(params=cases.CASES, ids=lambda case: case.name)
def case(request):
    return request.param


def columns(case):
    return [DATA[name] for name in case.columns]


def objective(case, **options):
    def function(arrays, where, weights):
        return case.risk(*arrays, where=where, weights=weights, **options)

    return function


@functools.cache
def compiled(case):
    return jax.jit(jax.value_and_grad(objective(case)))


def evaluate(case, arrays=None, where=WHERE, weights=WEIGHTS):
    value, gradients = compiled(case)(arrays or columns(case), where, weights)
    return np.asarray(value), np.stack(gradients)


def test_the_battery_covers_every_risk():
    helpers = {"ConfDiffTerms", "PcompTerms", "confdiff_terms", "pcomp_terms"}
    helpers |= {"absolute", "corrected", "rising_cuts"}
    assert set(risk.__all__) - helpers <= {case.name for case in cases.CASES}


@pytest.mark.parametrize(
    ("terms", "names"), [(cases.confdiff_terms, cases.DIFF), (cases.pcomp_terms, cases.ORDER)]
)
def test_the_data_have_a_term_that_is_negative_on_one_device_only(terms, names):
    def on(rows):
        return terms(WEIGHTS[rows], cases.logistic, *(DATA[name][rows] for name in names))

    others = np.minimum.reduce([on(slice(4, 8)), on(slice(8, 11)), on(WHERE)])
    assert np.any((on(slice(4)) < 0) & (others > 0))


def test_equals_the_naive_version(case):
    expected = case.naive(WEIGHTS[WHERE], cases.logistic, *(a[WHERE] for a in columns(case)))
    close(evaluate(case)[0], expected)


def test_equals_the_naive_version_where_terms_are_negative(case):
    first = np.arange(N) < 4
    expected = case.naive(WEIGHTS[first], cases.logistic, *(a[first] for a in columns(case)))
    close(evaluate(case, where=first)[0], expected)


def test_takes_bfloat16_and_another_loss_without_mask_or_weights(case):
    narrow = [array.astype(jnp.bfloat16) for array in columns(case)]
    value = case.risk(*narrow, **({"loss": losses.squared} if case.takes_loss else {}))
    wide = [array.astype(np.float64) for array in narrow]
    assert (value.shape, value.dtype) == ((), np.float32)
    close(value, case.naive(np.ones(N), lambda g, y: (g - y) ** 2, *wide))


def test_gradients_match_finite_differences(case):
    scores = sum(name in ("g1", "g2") for name in case.columns)
    arrays = columns(case)

    def total(*g):
        return objective(case)([*g, *arrays[scores:]], WHERE, WEIGHTS)

    check_grads(total, arrays[:scores], order=1, modes=["rev"], eps=3e-3, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("junk", [np.nan, np.inf, -np.inf])
def test_masked_entries_reach_neither_value_nor_gradient(case, junk):
    *arrays, weights = (np.where(WHERE, array, junk) for array in [*columns(case), WEIGHTS])
    value, gradients = evaluate(case, arrays, weights=weights)
    close(value, evaluate(case)[0])
    close(gradients, evaluate(case)[1])
    assert not gradients[:, ~WHERE].any()


def test_a_real_nan_is_not_hidden(case):
    for spoiled in case.columns:
        arrays = [DATA[name].copy() for name in case.columns]
        arrays[case.columns.index(spoiled)][5] = np.nan
        assert np.isnan(evaluate(case, arrays)[0])


def test_an_empty_batch_is_zero(case):
    for empty in ({"where": np.zeros(N, bool)}, {"weights": np.zeros(N, np.float32)}):
        value, gradients = evaluate(case, **empty)
        assert value == 0
        assert not gradients.any()


def test_a_weight_counts_as_repetition(case):
    rows = np.array([0, 0, 0, 1, 2, 2, 3, 4, 5, 5, 5, 5, 6, 7, 8, 9])
    everything, counts = np.ones(N, bool), np.bincount(rows, minlength=N).astype(np.float32)
    repeated = evaluate(case, [a[rows] for a in columns(case)], everything, np.ones(N, np.float32))
    close(evaluate(case, where=everything, weights=counts)[0], repeated[0])


def test_stays_finite_at_extreme_scores(case):
    signs = {"g1": [1, 1, -1, -1], "g2": [1, -1, 1, -1], "t1": [-1, 1, 1, -1]}
    extreme = DATA | {
        name: np.tile(sign, 4).astype(np.float32) * 1e4 for name, sign in signs.items()
    }
    value, gradients = evaluate(case, [extreme[name] for name in case.columns])
    assert np.isfinite(value)
    assert np.isfinite(gradients).all()


def test_never_broadcasts(case):
    arguments = [*columns(case), WHERE, WEIGHTS]
    for index, array in enumerate(arguments):
        for wrong, named in ((array[:, None], r"\(16, 1\).*squeeze"), (array[:1], r"\(1,\)")):
            *arrays, where, weights = [*arguments[:index], wrong, *arguments[index + 1 :]]
            with pytest.raises(InputError, match=named):
                objective(case)(arrays, where, weights)


def test_vmap(case):
    masks = np.stack([WHERE, ~WHERE])
    values = jax.jit(jax.vmap(objective(case), (None, 0, None)))(columns(case), masks, WEIGHTS)
    close(values, [evaluate(case, where=mask)[0] for mask in masks])


def test_pmap_equals_one_device(case):
    shards = jax.tree.map(lambda a: a.reshape(DEVICES, -1), (columns(case), WHERE, WEIGHTS))
    step = jax.pmap(jax.value_and_grad(objective(case, axis_name="i")), "i")
    values, gradients = step(*shards)
    value, expected = evaluate(case)
    close(values, np.full(DEVICES, value))
    # Each device gets DEVICES times its share, which is why gradients take pmean and not psum.
    close(np.reshape(gradients, (-1, N)) / DEVICES, expected)


def test_shard_map_equals_one_device(case):
    mesh = Mesh(np.reshape(jax.devices(), (2, 2)), ("i", "j"))
    function = jax.shard_map(
        objective(case, axis_name=mesh.axis_names),
        mesh=mesh,
        in_specs=PartitionSpec(mesh.axis_names),
        out_specs=PartitionSpec(),
    )
    value, gradients = jax.jit(jax.value_and_grad(function))(columns(case), WHERE, WEIGHTS)
    close(value, evaluate(case)[0])
    close(gradients, evaluate(case)[1])


def test_sharded_jit_equals_one_device(case):
    sharding = NamedSharding(Mesh(jax.devices(), ("i",)), PartitionSpec("i"))
    value, gradients = evaluate(case, *jax.device_put((columns(case), WHERE, WEIGHTS), sharding))
    close(value, evaluate(case)[0])
    close(gradients, evaluate(case)[1])


def test_trains_in_an_nnx_step(case):
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)  # An old Flax on a new JAX.

    class Scale(nnx.Module):
        def __init__(self):
            self.factor = nnx.Param(jnp.ones(()))

    first, *rest = columns(case)

    @nnx.jit
    def step(model, optimizer):
        def total(model):
            return objective(case)([model.factor * first, *rest], WHERE, WEIGHTS)

        optimizer.update(model, nnx.grad(total)(model))

    model = Scale()
    step(model, nnx.Optimizer(model, optax.sgd(0.5), wrt=nnx.Param))
    close(model.factor[...], 1 - 0.5 * evaluate(case)[1][0] @ first)
