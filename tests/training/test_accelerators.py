"""The training program lowers for accelerators that are not here, and never calls the host."""

import re

import jax
import numpy as np
import pytest

from confdiff_jax import models
from confdiff_jax.training import epoch
from confdiff_jax.training.layout import Hardware
from confdiff_jax.training.loop import driver_for
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.program import program, spread
from confdiff_jax.training.recipe import Recipe, epoch_order


@pytest.mark.filterwarnings("ignore:The jitted function.*includes a pmap")
@pytest.mark.parametrize("model", [models.MLP(widths=(4,)), models.ResNet((2, 4), (1, 1))])
def test_the_epoch_lowers_for_cuda_and_tpu(model, lane):
    images, method = np.zeros((64, 8, 8, 3), np.uint8), find_method("pcomp-teacher")
    recipe = Recipe(batch_size=8, shift=1, flip=True, input_noise=0.1, averaging=0.9)
    lanes = [lane(seed, options=method.options) for seed in range(2)]
    driver = driver_for(model, method, recipe, images, lanes, Hardware(devices=4, split="batch"))
    order = spread(driver.layout, epoch_order(driver.host_lanes, 0, 8))
    mapped = program(epoch.whole_epoch, driver.setup, driver.layout, shared=2, donate=True).mapped
    state = jax.eval_shape(driver.init)
    traced = jax.jit(mapped).trace(state, (driver.lanes, order), (driver.items, np.asarray(True)))
    for platform in ("cuda", "tpu"):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "all_reduce" in text
        assert not re.search("callback|infeed|outfeed|stablehlo.send|stablehlo.recv", text)
