import numpy as np
import pytest

from confdiff_jax import prior
from confdiff_jax._support.errors import InputError
from tests.simulation import World

RUNS = 100
WORLDS = {
    "even": World(0.5),
    "uneven": World(0.2),
    "overconfident": World(0.2, gap=4, sharpness=3, offset=1),
    "sure": World(0.8, gap=20, blur=0),
    "sure, with mistakes": World(0.2, gap=20, blur=5, sharpness=3),
    "rare": World(0.02, gap=6),
    "overlapping": World(0.2, gap=1),
    "backwards": World(0.2, sharpness=-1),
}
DESIGNS = {
    "few": {"count": 24},
    "noisy": {"count": 400, "noise": 0.3},
    "recurring": {"count": 600, "items": 300},
    "often recurring": {"count": 1000, "items": 50},
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def width(intervals):
    return np.mean(np.diff(intervals))


@pytest.mark.parametrize("truth", [0.1, 0.35, 0.8])
def test_fengs_estimate_inverts_the_share_of_pcomp_pairs(truth):
    estimate = prior.from_pcomp_share(1 - truth * (1 - truth), mostly_positive=truth > 0.5)
    assert estimate == pytest.approx(truth, abs=1e-5)


def test_fengs_estimate_clamps_an_imaginary_root():
    assert prior.from_pcomp_share(0.74, mostly_positive=True) == 0.5


@pytest.mark.parametrize("truth", [0.2, 0.7])
def test_fengs_estimate_works_on_differences_of_separate_classes(rng, truth):
    c = World(truth, gap=8).pairs(rng, 50_000)[2]
    assert prior.from_differences(c, mostly_positive=truth > 0.5) == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
def test_bounds_hold_the_prior(rng, world, design):
    samples = (world.pairs(rng, **design) for _ in range(RUNS))
    intervals = [prior.bounds(g1, g2, c, rows=rows) for g1, g2, c, rows in samples]
    assert coverage(intervals, world.prior) >= 0.9
    assert 0 <= np.min(intervals) <= np.max(intervals) <= 1


@pytest.mark.parametrize("name", ["even", "uneven", "sure", "sure, with mistakes"])
def test_bounds_are_narrow_for_a_good_model(rng, name):
    world = WORLDS[name]
    intervals = [
        prior.bounds(*world.pairs(rng, 400)[:3], **world.mean_probability(rng, 8000))
        for _ in range(RUNS)
    ]
    assert coverage(intervals, world.prior) >= 0.9
    assert width(intervals) < 0.1


def test_bounds_close_in_with_many_pairs(rng):
    interval = prior.bounds(*World(0.2).pairs(rng, 200_000)[:3], confidence=0.999)
    assert 0.19 < interval.low < 0.2 < interval.high < 0.21


def test_pairs_that_all_share_an_item_bound_nothing(rng):
    g1, g2, c, rows = World(0.2).pairs(rng, 200)
    rows[:, 0] = 0
    assert prior.bounds(g1, g2, c, rows=rows) == (0, 1)


def test_exaggerated_differences_do_not_look_precise(rng):
    g1, g2, c, _ = World(0.5).pairs(rng, 2000)
    assert width([prior.bounds(g1, g2, 1.3 * c)]) > 0.3


def test_weights_undo_a_biased_sample(rng):
    g1, g2, c, _ = World(0.2).pairs(rng, 20_000)
    chance = np.where(g1 > 0, 1, 0.2)
    kept = rng.random(len(c)) < chance
    interval = prior.bounds(g1[kept], g2[kept], c[kept], weights=1 / chance[kept], confidence=0.999)
    assert 0.15 < interval.low < 0.2 < interval.high < 0.25


@pytest.mark.parametrize("count", [5, 100])
@pytest.mark.parametrize("world", [World(0.2, gap=1), World(0.2, gap=2, offset=1)])
def test_anchors_narrow_the_bounds_and_keep_them_honest(rng, world, count):
    plain, anchored = [], []
    for _ in range(RUNS):
        pairs = world.pairs(rng, 200, noise=0.3)[:3]
        labels, _, scores = world.items(rng, count)
        plain.append(prior.bounds(*pairs))
        anchored.append(prior.bounds(*pairs, anchors=(scores, labels)))
    assert coverage(anchored, world.prior) >= 0.9
    assert width(anchored) < (0.6 if count == 100 else 1) * width(plain)


def test_the_model_makes_anchors_go_further(rng):
    world, intervals = World(0.5), []
    for _ in range(RUNS):
        g1, g2, c, _ = world.pairs(rng, 2000)
        labels, _, scores = world.items(rng, 1000)
        options = {"anchors": (scores, labels), **world.mean_probability(rng, 20_000)}
        intervals.append(prior.bounds(g1, g2, 0.9 * c, **options))
    assert coverage(intervals, 0.5) >= 0.9
    # At this shrinkage the pairs alone give a width of 0.1, and the labels alone one of 0.08.
    assert width(intervals) < 0.06
    assert np.std(np.mean(intervals, axis=1)) < 0.01


def test_anchors_that_contradict_the_pairs_widen_the_bounds(rng):
    low, high = prior.bounds(*World(0.2).pairs(rng, 2000)[:3], anchors=([0.0] * 50, [1] * 50))
    assert low < 0.25
    assert high > 0.75


@pytest.mark.parametrize("given", [None, 0.2])
@pytest.mark.parametrize("factor", [0.3, 0.6, 1.0])
def test_shrinkage_is_found_where_the_extremes_are_sure(rng, factor, given):
    g1, g2, c, _ = World(0.2).pairs(rng, 10_000, noise=0.1)
    assert prior.shrinkage(g1, g2, factor * c, given) == pytest.approx(factor, rel=0.05)


def test_with_the_prior_one_sure_end_gives_the_shrinkage(rng):
    posterior = 0.6 * (rng.random((2, 10_000)) < 0.5)
    g1, g2 = 10 * posterior - 5
    c = 0.5 * (posterior[1] - posterior[0])
    assert prior.shrinkage(g1, g2, c) == pytest.approx(0.3, abs=0.01)
    assert prior.shrinkage(g1, g2, c, 0.3) == pytest.approx(0.5, abs=0.02)
    assert prior.shrinkage(-g1, -g2, -c, 0.7) == pytest.approx(0.5, abs=0.02)


def test_noise_is_not_mistaken_for_shrinkage(rng):
    assert np.mean([prior.shrinkage(*rng.normal(0, 0.3, (3, 200))) == 1 for _ in range(RUNS)]) > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"g1": [[0.0], [1.0]]}, r"g1 must have shape \(2,\)"),
        ({"c": []}, "c must have shape"),
        ({"g2": [0.0, np.nan]}, "g2 holds NaN"),
        ({"rows": [0, 1]}, "rows must have shape"),
        ({"weights": [1, -1]}, "non-negative"),
        ({"confidence": 95}, "like 0.95"),
        ({"mean_probability": 2.0}, "mean_probability"),
        ({"anchors": ([0.0], [-1])}, "0 or 1"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        prior.bounds(**{"g1": [0.0, 1.0], "g2": [1.0, 0.0], "c": [0.2, -0.2], **change})
