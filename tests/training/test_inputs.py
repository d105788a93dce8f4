import jax
import numpy as np
import pytest

from confdiff_jax.training.inputs import augmented
from confdiff_jax.training.recipe import Lane, Recipe


def many(item, **recipe):
    keys = jax.random.split(jax.random.key(0), 400)
    lane, recipe = Lane(*[None] * 7), Recipe(batch_size=1, **recipe)
    return np.asarray(jax.vmap(lambda key: augmented(key, item, lane, recipe))(keys))


@pytest.mark.parametrize(("flip", "columns"), [(False, {1, 2, 3}), (True, {1, 2, 3, 5, 6, 7})])
def test_a_pixel_moves_to_each_neighbour_and_keeps_its_channel(flip, columns):
    image = np.zeros((7, 9, 3), np.uint8)
    image[3, 2, 1] = 255
    places = {tuple(place[1:]) for place in np.argwhere(many(image, shift=1, flip=flip))}
    assert places == {(row, column, 1) for row in (2, 3, 4) for column in columns}


def test_noise_has_the_size_asked_for():
    noise = many(np.ones(51, np.float32), input_noise=0.2) - 1
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.2), abs=0.005)
