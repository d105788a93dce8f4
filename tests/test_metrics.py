import numpy as np
import pytest

from confdiff_jax import metrics, prior
from confdiff_jax._support.errors import InputError
from tests.simulation import World, sigmoid

RUNS = 200
EVEN, UNEVEN = World(0.5, gap=3, sharpness=0.7), World(0.2, gap=4, sharpness=3, offset=1)
DESIGNS = {
    "few": {"count": 24},
    "exact": {"count": 800},
    "noisy": {"count": 800, "noise": 0.3},
    "recurring": {"count": 600, "items": 300},
    "often recurring": {"count": 1000, "items": 100},
}
every_world = pytest.mark.parametrize("world", [EVEN, UNEVEN], ids=["even", "uneven"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coverage(estimates, truth):
    return np.mean([low <= truth <= high for _, low, high in estimates])


def assert_covered(results, world):
    for name, truth in world.truth().items():
        assert coverage([getattr(result, name) for result in results], truth) >= 0.9, name


@every_world
@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_estimates_converge_to_the_truth(rng, world, threshold):
    result = metrics.estimate(*world.pairs(rng, 200_000)[:3], world.prior, threshold=threshold)
    for name, truth in world.truth(threshold).items():
        assert getattr(result, name).value == pytest.approx(truth, abs=0.007)
    assert result.error.high == pytest.approx(1 - result.accuracy.low)


@every_world
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_intervals_hold_the_truth(rng, world, design):
    samples = (world.pairs(rng, **design) for _ in range(RUNS))
    results = [metrics.estimate(g1, g2, c, world.prior, rows=rows) for g1, g2, c, rows in samples]
    assert_covered(results, world)


@every_world
@pytest.mark.parametrize("others", [None, 1000, 20_000])
def test_intervals_are_as_wide_as_the_estimates_vary(rng, world, others):
    def run():
        options = world.mean_probability(rng, others) if others else {}
        return metrics.estimate(*world.pairs(rng, 2000)[:3], world.prior, **options)

    value, low, high = np.transpose([run() for _ in range(RUNS)], (2, 0, 1))
    np.testing.assert_allclose((high - low).mean(axis=0), 2 * 1.96 * value.std(axis=0), rtol=0.2)


@every_world
def test_an_estimated_prior_widens_the_intervals(rng, world):
    samples = [world.pairs(rng, 400)[:3] for _ in range(RUNS // 2)]
    assert_covered([metrics.estimate(*pairs, prior.bounds(*pairs)) for pairs in samples], world)
    known = metrics.estimate(*samples[0], world.prior).precision
    unsure = metrics.estimate(*samples[0], (world.prior - 0.03, world.prior + 0.03)).precision
    assert unsure.value == pytest.approx(known.value)
    assert unsure.low == pytest.approx(known.low - 0.03)


def test_repeating_pairs_adds_no_precision_once_their_rows_are_given(rng):
    g1, g2, c, rows = EVEN.pairs(rng, 300)
    twice = np.r_[g1, g2], np.r_[g2, g1], np.r_[c, -c]
    result = metrics.estimate(*twice, 0.5, rows=np.r_[rows, rows[:, ::-1]])
    np.testing.assert_allclose(result, metrics.estimate(g1, g2, c, 0.5))


def test_weights_are_relative_and_zero_drops_a_pair(rng):
    g1, g2, c, _ = EVEN.pairs(rng, 300)
    result = metrics.estimate(g1, g2, c, 0.5, weights=7.0 * (np.arange(300) < 200))
    np.testing.assert_allclose(result, metrics.estimate(g1[:200], g2[:200], c[:200], 0.5))


def test_a_model_that_always_says_no(rng):
    g1, g2, c, _ = UNEVEN.pairs(rng, 300)
    result = metrics.estimate(g1 - 1e4, g2 - 1e4, c, 0.2)
    assert result.accuracy.value == pytest.approx(0.8)
    assert result.precision == (0, 0, 1)
    assert result.recall.value == 0


def test_one_pair_and_an_unknown_prior_tell_nothing():
    for result in metrics.estimate([-1.0], [1.0], [0.5], (0, 1)):
        assert (result.low, result.high) == (0, 1)


@pytest.mark.parametrize("change", [{"prior": 1.5}, {"prior": (0.1, 0.2, 0.3)}, {"threshold": -1}])
def test_bad_arguments_are_named(change):
    with pytest.raises(InputError, match=next(iter(change))):
        metrics.estimate([0.0], [1.0], [0.2], **{"prior": 0.5, **change})


@every_world
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_explained_variance_holds_the_truth(rng, world, design):
    _, posterior, g = world.population
    noise = design.get("noise", 0) ** 2
    truth = 1 - (2 * np.var(sigmoid(g) - posterior) + noise) / (2 * np.var(posterior) + noise)
    samples = (world.pairs(rng, **design) for _ in range(RUNS))
    results = [metrics.explained_variance(g1, g2, c, rows=rows) for g1, g2, c, rows in samples]
    assert coverage(results, truth) >= 0.9
    assert np.mean([result.low > 0 for result in results]) > 0.7


@pytest.mark.parametrize("count", [10, 24, 1000])
def test_noise_is_not_mistaken_for_learning(rng, count):
    results = [metrics.explained_variance(*rng.normal(0, 0.3, (3, count))) for _ in range(RUNS)]
    assert np.mean([result.low > 0 for result in results]) <= 0.025


def test_ties_alone_show_no_learning():
    assert metrics.explained_variance([1.0] * 50, [1.0] * 50, [0.0] * 50).low < 0
