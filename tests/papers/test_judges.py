import numpy as np
import pytest

from confdiff_jax import Config, InputError
from confdiff_jax.papers.judges import corrupt

C = np.linspace(-1, 1, 20_000, dtype=np.float32)


def judged(c=C, **corruptions):
    return corrupt(np.random.default_rng(0), c, **corruptions)


def test_the_defaults_change_nothing():
    np.testing.assert_array_equal(judged(), C, strict=True)


def test_multiplicative_noise_is_not_clipped():
    factors = judged(multiplicative_noise=0.5) / C
    assert (factors.mean(), factors.std()) == pytest.approx((1, 0.5), abs=0.015)
    assert np.max(factors * C) > 1


def test_additive_noise_is_clipped():
    assert np.abs(judged(additive_noise=0.3)).max() == 1
    assert judged(0 * C, additive_noise=0.3).std() == pytest.approx(0.3, abs=0.01)


def test_shrinking_scales_every_answer():
    np.testing.assert_array_equal(judged(shrink=0.5), C / 2)


@pytest.mark.parametrize("points", [2, 3, 4, 7])
def test_a_scale_gives_the_nearest_of_its_points(points):
    answers = judged(scale_points=points)
    np.testing.assert_allclose(np.unique(answers), np.linspace(-1, 1, points), atol=1e-6)
    assert np.abs(answers - C).max() <= 1 / (points - 1) + 1e-6


def test_a_scale_needs_two_points():
    with pytest.raises(InputError, match="--scale-points"):
        Config(scale_points=1)


def test_random_answers_replace_their_share():
    answers = judged(random_share=0.2)
    guesses = answers[answers != C]
    assert len(guesses) / len(C) == pytest.approx(0.2, abs=0.015)
    assert (guesses.mean(), guesses.var()) == pytest.approx((0, 1 / 3), abs=0.04)


def test_settings_share_their_noise():
    weak, strong = (judged(multiplicative_noise=sigma) - C for sigma in (0.1, 0.3))
    np.testing.assert_allclose(3 * weak, strong, atol=1e-6)
    few, more = judged(random_share=0.1), judged(random_share=0.2, additive_noise=0.3)
    np.testing.assert_array_equal(few[few != C], more[few != C])
