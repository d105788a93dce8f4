"""One lane's state, and the pure step that trains it on one batch."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn

from confdiff_jax import losses
from confdiff_jax.models.batch_norm import BATCH_AXIS
from confdiff_jax.pairs import Examples
from confdiff_jax.training import inputs, network
from confdiff_jax.training.method import Context, Method, Scores
from confdiff_jax.training.network import Variables
from confdiff_jax.training.recipe import Lane, Recipe

SIBLING_AXIS = "siblings"
_ADAM = optax.scale_by_adam()
_WARM_UP = 0.03  # The share of a cosine schedule in which the rate rises.


@dataclasses.dataclass(frozen=True)
class Setup:
    """All that is fixed at compilation.

    Attributes:
        shards: the number of devices that share a batch.
        idles: some steps may hold only padding, and must leave the state as it is.
        has_siblings: the lanes along `SIBLING_AXIS` see the same batches.
    """

    model: nn.Module
    method: Method
    recipe: Recipe
    item_shape: tuple[int, ...]
    shards: int
    idles: bool
    has_siblings: bool = False


class Kept(NamedTuple):
    """The model that training would return if it stopped now. Its logit is score − threshold."""

    variables: Variables
    threshold: jax.Array
    epoch: jax.Array
    best_loss: jax.Array


class State(NamedTuple):
    """All that a checkpoint must hold. `extra` belongs to the method."""

    step: jax.Array
    variables: Variables
    optimiser: Any
    average: Variables | None
    extra: Any
    kept: Kept


def init(setup: Setup, lane: Lane) -> State:
    """Returns the state before the first step. It depends on the seed, not on the method."""
    variables = network.initial_variables(setup.model, lane.key, setup.item_shape)
    return State(
        step=jnp.int32(0),
        variables=variables,
        optimiser=_ADAM.init(variables["params"]),
        average=variables if setup.recipe.averaging else None,
        extra=setup.method.init(variables) if setup.method.init else None,
        kept=Kept(variables, jnp.float32(0), jnp.int32(0), jnp.float32(jnp.inf)),
    )


def step(
    setup: Setup, lane: Lane, state: State, batch: Examples, items: jax.Array
) -> tuple[State, dict[str, jax.Array]]:
    """Takes one Adam step, and returns the new state with the risk and its terms.

    `batch` is the whole batch. `items` are those of this device's share of it, already gathered,
    with shape `(columns, share, ...)`.
    """
    method, recipe = setup.method, setup.recipe
    progress = state.step / (lane.epochs * jnp.ceil(lane.train.mask.sum() / recipe.batch_size))
    key = jax.random.fold_in(lane.key, state.step)
    x = _augmented_inputs(setup, lane, key, items, batch.size)

    def forward(variables: Variables) -> tuple[Scores, Variables]:
        scores, variables = _forward(setup, variables, x, batch.mask, key)
        return tuple(column + lane.start for column in scores), variables

    def objective(params: Any) -> tuple[jax.Array, tuple[Variables, dict[str, jax.Array]]]:
        scores, variables = forward({**state.variables, "params": params})
        loss = losses.LOSSES[recipe.loss]
        context = Context(
            lane.prior, loss, lane.options, progress, state.extra, lambda other: forward(other)[0]
        )
        outcome = method.risk(scores, batch, context)
        value, terms = outcome if isinstance(outcome, tuple) else (outcome, None)
        named = {} if terms is None else terms._asdict()
        return value, (variables, {"risk": value, **{f"term_{k}": v for k, v in named.items()}})

    params = state.variables["params"]
    grads, (variables, info) = jax.grad(objective, has_aux=True)(params)
    if setup.shards > 1:
        # Every device computed the same risk, so a sum would count it once for each of them.
        grads = jax.lax.pmean(grads, BATCH_AXIS)

    # Weight decay is coupled L2, as in PyTorch's Adam.
    grads = jax.tree.map(lambda grad, weights: grad + lane.weight_decay * weights, grads, params)
    direction, optimiser = _ADAM.update(grads, state.optimiser)
    rate = lane.learning_rate * _schedule(recipe, progress)
    variables["params"] = jax.tree.map(lambda old, move: old - rate * move, params, direction)

    state = state._replace(step=state.step + 1, variables=variables, optimiser=optimiser)
    if recipe.averaging:
        # A short memory at first, so that the random initial weights fade quickly.
        decay = jnp.minimum(recipe.averaging, state.step / (state.step + 9))
        average = optax.incremental_update(variables, state.average, 1 - decay)
        state = state._replace(average=average)
    if method.after_step:
        state = state._replace(extra=method.after_step(state.extra, variables, lane.options))
    return state, info


def _schedule(recipe: Recipe, progress: jax.Array) -> jax.Array | float:
    if recipe.schedule == "constant":
        return 1.0
    return jnp.minimum(0.1 + progress / _WARM_UP, 1) * (1 + jnp.cos(jnp.pi * progress)) / 2


def _augmented_inputs(
    setup: Setup, lane: Lane, key: jax.Array, items: jax.Array, batch_size: int
) -> jax.Array:
    """Keys follow an item's place in the whole batch, so the device count changes nothing."""
    places = jnp.arange(batch_size * len(items)).reshape(batch_size, -1)

    def augment(place: jax.Array, item: jax.Array) -> jax.Array:
        return inputs.augmented(jax.random.fold_in(key, place), item, lane, setup.recipe)

    return jax.vmap(jax.vmap(augment))(network.own_share(places, setup.shards).T, items)


def _forward(
    setup: Setup, variables: Variables, x: jax.Array, mask: jax.Array, key: jax.Array
) -> tuple[Scores, Variables]:
    """Scores this device's share, then gathers all scores, so any risk sees the whole batch."""
    shards, recipe = setup.shards, setup.recipe
    own_mask = network.own_share(mask, shards)
    if shards > 1:
        key = jax.random.fold_in(key, jax.lax.axis_index(BATCH_AXIS))
    passes = list(x) if recipe.separate_passes else [x.reshape(-1, *setup.item_shape)]
    scores = []
    for part, part_key in zip(passes, jax.random.split(key, len(passes)), strict=True):
        part_mask = jnp.tile(own_mask, len(part) // len(own_mask))
        part_scores, variables = network.apply(
            setup.model, variables, part, precision=recipe.precision, mask=part_mask, key=part_key
        )
        scores.append(part_scores)
    own = jnp.concatenate(scores).reshape(len(x), -1).T
    return tuple(network.all_shares(own, shards, len(mask)).T), variables
