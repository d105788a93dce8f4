"""What the training program would be on accelerators that are not here, by lowering it for them."""

import re

import jax
import numpy as np
import pytest

from confdiff_jax import Config, models
from confdiff_jax.papers import labeller
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.training import epoch, machine
from confdiff_jax.training.cost import cost_of
from confdiff_jax.training.layout import Hardware, plan
from confdiff_jax.training.loop import driver_for
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.program import program, spread
from confdiff_jax.training.recipe import Recipe, epoch_order

pytestmark = pytest.mark.filterwarnings("ignore:The jitted function.*includes a pmap")

MLP, RESNET = models.MLP(widths=(4,)), models.ResNet((4, 128), (1, 1))
IMAGES = np.zeros((64, 16, 16, 3), np.uint8)


@pytest.fixture(autouse=True)
def _planning_for_accelerators(monkeypatch):
    monkeypatch.setattr(machine, "is_cpu", lambda: False)


@pytest.fixture
def driver(lane):
    def build(model, seeds=2, **hardware):
        method = find_method("pcomp-teacher")
        recipe = Recipe(batch_size=8, shift=1, flip=True, input_noise=0.1, averaging=0.9)
        lanes = [lane(seed, options=method.options) for seed in range(seeds)]
        return driver_for(model, method, recipe, IMAGES, lanes, Hardware(**hardware))

    return build


def lowered(driver, *platforms):
    order = spread(driver.layout, epoch_order(driver.host_lanes, 0, driver.setup.recipe.batch_size))
    mapped = program(epoch.whole_epoch, driver.setup, driver.layout, shared=2, donate=True).mapped
    state = jax.eval_shape(driver.init)
    traced = jax.jit(mapped).trace(state, (driver.lanes, order), (driver.items, np.asarray(True)))
    return [traced.lower(lowering_platforms=(platform,)).as_text() for platform in platforms]


def at_highest_precision(text):
    """Returns, for each matrix product and convolution, whether it asks for full precision."""
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    return {"HIGHEST" in line for line in products}


@pytest.mark.parametrize("model", [MLP, RESNET])
def test_shared_batches_lower_to_plain_operations_that_never_call_the_host(model, driver):
    for text in lowered(driver(model, devices=4, split="batch"), "cuda", "tpu"):
        assert "all_reduce" in text
        assert not re.search("callback|infeed|outfeed|stablehlo.send|stablehlo.recv", text)
        assert "optimization_barrier" not in text  # The mark of the CPU's own kernels.
        assert not re.search("dot_general.*36x36xf32", text)  # Winograd's transform.
        assert at_highest_precision(text) == {False}
        assert not re.search(r"(feature|batch)_group_count = (?!1 )", text)


@pytest.mark.parametrize("model", [MLP, RESNET])
def test_the_user_s_precision_holds_for_every_product(model, driver):
    with jax.default_matmul_precision("highest"):
        (text,) = lowered(driver(model, devices=1), "cuda")
    assert at_highest_precision(text) == {True}


def test_the_labeller_has_the_same_precision_as_the_method():
    experiment = Experiment.prepare(Config(model="linear", seeds=1, labeller_epochs=1, quiet=True))
    arguments = experiment.config, experiment.tasks, experiment.workspace()
    driver = labeller.train_labellers(*arguments).driver
    assert at_highest_precision(*lowered(driver, "tpu")) == {False}
    with jax.default_matmul_precision("highest"):
        assert at_highest_precision(*lowered(driver, "tpu")) == {True}


def test_five_seeds_on_two_devices_exchange_nothing_and_group_no_convolution(driver):
    (text,) = lowered(driver(RESNET, seeds=5, devices=2), "cuda")
    assert "stablehlo.convolution" in text
    assert not re.search(r"all_reduce|all_gather|(feature|batch)_group_count = (?!1 )", text)


@pytest.mark.parametrize(
    ("model", "seeds", "devices", "gigabytes", "used", "shards"),
    [
        ("resnet34", 5, 2, 40, 2, 1),
        ("resnet34", 5, 4, 40, 3, 1),
        ("resnet34", 5, 8, 40, 5, 1),
        ("mlp", 5, 4, 40, 3, 1),
        ("resnet34", 1, 8, 40, 8, 8),  # Worth the exchanges.
        ("mlp", 1, 8, 40, 1, 1),  # Not worth them.
        ("resnet34", 8, 8, 2, 8, 8),  # A whole batch does not fit on one device.
    ],
)
def test_the_cheaper_layout_is_chosen(monkeypatch, model, seeds, devices, gigabytes, used, shards):
    monkeypatch.setattr(jax, "local_devices", lambda: range(devices))
    cost, hardware = cost_of(models.build(model), (32, 32, 3)), Hardware(memory=gigabytes * 2**30)
    layout = plan(hardware, cost, IMAGES, lanes=seeds, steps=79, items_per_step=256)
    assert (len(layout.devices), layout.shards) == (used, shards)
