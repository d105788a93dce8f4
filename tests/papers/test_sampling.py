import re

import numpy as np
import pytest
from hypothesis import given, strategies

from confdiff_jax._support.errors import InputError
from confdiff_jax.papers import sampling

CLASSES = np.arange(1000) % 10
POSITIVE = CLASSES % 2 == 0
POOL = np.arange(400, 1000)  # 300 of each class


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_distinct_and_from_the_pool(rows):
    assert len(np.unique(rows)) == rows.size
    assert np.isin(rows, POOL).all()


@pytest.mark.parametrize(("prior", "positives"), [(0.2, 20), (0.29, 29), (0.57, 57), (0.555, 55)])
def test_pairs_hold_an_exact_number_of_positives(rng, prior, positives):
    rows = sampling.draw_pairs(rng, POOL, POSITIVE, prior, 50)
    assert rows.shape == (50, 2)
    assert POSITIVE[rows].sum() == positives
    assert_distinct_and_from_the_pool(rows)


def test_partners_are_independent(rng):
    labels = POSITIVE[sampling.draw_pairs(rng, POOL, POSITIVE, 0.5, 300)]
    np.testing.assert_allclose(np.bincount(labels @ [2, 1]) / 300, 0.25, atol=0.08)


@pytest.mark.parametrize("draw", [sampling.draw_pairs, sampling.draw_pcomp])
@pytest.mark.parametrize("prior", [0.03, 0.5, 0.8])
def test_the_error_names_the_most_pairs_possible(rng, draw, prior):
    with pytest.raises(InputError) as error:
        draw(rng, POOL, POSITIVE, prior, 5000)
    possible = int(re.search(r"At most (\d+) pairs", str(error.value))[1])
    draw(rng, POOL, POSITIVE, prior, possible)
    with pytest.raises(InputError):
        draw(rng, POOL, POSITIVE, prior, possible + 1)


@given(prior=strategies.floats(0.001, 0.999), count=strategies.integers(1, 150))
def test_pcomp_pairs_are_never_out_of_order(prior, count):
    rows = sampling.draw_pcomp(np.random.default_rng(0), POOL, POSITIVE, prior, count).rows
    assert rows.shape == (count, 2)
    assert np.all(POSITIVE[rows[:, 0]] >= POSITIVE[rows[:, 1]])
    assert_distinct_and_from_the_pool(rows)


def test_pcomp_pairs_are_shuffled(rng):
    higher = POSITIVE[sampling.draw_pcomp(rng, POOL, POSITIVE, 0.5, 300).rows[:, 0]]
    assert higher[:150].mean() == pytest.approx(higher[150:].mean(), abs=0.2)


@pytest.mark.parametrize(("count", "size"), [(10, 10), (5000, 300)])
def test_only_positives_are_drawn(rng, count, size):
    rows = sampling.draw_positives(rng, POOL, POSITIVE, count)
    assert rows.shape == (size,)
    assert POSITIVE[rows].all()
    assert_distinct_and_from_the_pool(rows)


def test_no_positives_is_an_error(rng):
    with pytest.raises(InputError, match="no positive item"):
        sampling.draw_positives(rng, POOL[1::2], POSITIVE, 5)


@pytest.mark.parametrize("classes", [None, CLASSES], ids=["random", "ordered"])
@pytest.mark.parametrize(
    ("prior", "limit", "counts"),
    [(0.2, None, [300, 75]), (0.8, None, [75, 300]), (0.5, 9999, [300, 300]), (0.2, 50, [40, 10])],
)
def test_the_cut_is_the_largest_with_its_prior(rng, classes, prior, limit, counts):
    rows = sampling.cut_to_prior(rng, POOL, POSITIVE, prior, classes=classes, limit=limit)
    assert np.bincount(POSITIVE[rows]).tolist() == counts
    assert_distinct_and_from_the_pool(rows)


def test_only_the_class_ordered_cut_drops_classes(rng):
    def kept(**options):
        return set(CLASSES[sampling.cut_to_prior(rng, POOL, POSITIVE, 0.2, **options)].tolist())

    assert kept() == set(range(10))
    assert kept(classes=CLASSES) == kept(classes=CLASSES, limit=300) == {0, 2, 1, 3, 5, 7, 9}


@pytest.mark.parametrize(("pool", "limit"), [(POOL[::2], None), (POOL, 3)])
def test_a_cut_without_both_classes_is_an_error(rng, pool, limit):
    with pytest.raises(InputError, match="No test set"):
        sampling.cut_to_prior(rng, pool, POSITIVE, 0.2, limit=limit)


def test_each_class_is_split_afresh_in_the_same_share(rng):
    positive = CLASSES == 0
    train, test = sampling.split_by_class(rng, positive)
    assert sorted([*train, *test]) == list(range(1000))
    assert np.bincount(positive[train]).tolist() == [720, 80]
    assert not np.array_equal(train, sampling.split_by_class(rng, positive)[0])
