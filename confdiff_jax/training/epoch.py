"""One lane's epoch: a scan over steps, then its evaluation. All of it is traced."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from confdiff_jax import risk
from confdiff_jax.pairs import Examples
from confdiff_jax.training import inputs, network
from confdiff_jax.training.method import Scores, Supervision
from confdiff_jax.training.network import Variables
from confdiff_jax.training.recipe import Lane
from confdiff_jax.training.step import SIBLING_AXIS, Kept, Setup, State, step

Metrics = dict[str, jax.Array]

# A later epoch has had more training, so it is kept unless it is clearly worse than the best.
_HELD_OUT_TOLERANCE = 0.03
_MOST_SLACK = 0.005
_ITEMS_SCORED_AT_ONCE = 512


def train_steps(
    setup: Setup, state: State, lane: Lane, order: jax.Array, rows: jax.Array, items: jax.Array
) -> tuple[State, Metrics]:
    """Trains on `(steps, batch)` positions of examples, whose items are `items[rows]`.

    Returns the risk and its terms, each summed over the examples.
    """

    def one_step(state: State, places: tuple[jax.Array, jax.Array]) -> tuple[State, Metrics]:
        positions, batch_rows = places
        batch = lane.train.take(positions)._replace(mask=positions >= 0)
        gathered = items[network.own_share(batch_rows, setup.shards).T]
        stepped, info = step(setup, lane, state, batch, gathered)
        count = batch.mask.sum()
        if setup.idles:
            stepped = jax.tree.map(lambda new, old: jnp.where(count > 0, new, old), stepped, state)
        return stepped, jax.tree.map(lambda value: jnp.where(count > 0, value * count, 0), info)

    moving, sums = jax.lax.scan(one_step, state._replace(kept=None), (order, rows))  # type: ignore[arg-type]
    return moving._replace(kept=state.kept), jax.tree.map(jnp.sum, sums)


def current_variables(state: State) -> Variables:
    """Returns the variables that an epoch is judged by."""
    return state.variables if state.average is None else state.average


def score_rows(
    setup: Setup, variables: Variables, lane: Lane, rows: jax.Array, items: jax.Array
) -> jax.Array:
    """Returns the scores of `items[rows]`, in the shape of `rows`."""

    def score(chunk: jax.Array) -> jax.Array:
        x = inputs.scaled(items[chunk], lane.offset, lane.scale)
        return network.apply(setup.model, variables, x, precision=setup.recipe.precision)[0]

    own = network.own_share(rows.reshape(-1), setup.shards)
    chunks = math.ceil(len(own) / _ITEMS_SCORED_AT_ONCE)
    scores = jax.lax.map(score, jnp.pad(own, (0, -len(own) % chunks)).reshape(chunks, -1))
    whole = network.all_shares(scores.reshape(-1)[: len(own)], setup.shards, rows.size)
    return whole.reshape(rows.shape)


def evaluated_splits(setup: Setup, lane: Lane) -> dict[str, Examples]:
    """Returns the examples whose scores `close_epoch` needs."""
    train = lane.train if setup.method.finalize else None
    splits = {"train": train, "held_out": lane.held_out, "test": lane.test}
    return {name: examples for name, examples in splits.items() if examples is not None}


def close_epoch(
    setup: Setup, state: State, lane: Lane, sums: Metrics, scores: dict[str, jax.Array]
) -> tuple[State, Metrics]:
    """Decides whether to keep this epoch's model, and returns the epoch's metrics."""
    count = lane.train.mask.sum()
    metrics = {name: total / count for name, total in sums.items()}
    # The last update comes after the last risk, and may be the one that diverged.
    finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state.variables)])
    metrics["risk"] = jnp.where(finite.all(), metrics["risk"], jnp.nan)

    threshold = -lane.start
    if finalize := setup.method.finalize:
        threshold = finalize(tuple(scores["train"].T), lane.train, lane.prior)
    epoch = state.step // -(-count // setup.recipe.batch_size)
    kept = Kept(current_variables(state), threshold, epoch.astype(jnp.int32), state.kept.best_loss)

    if lane.held_out is not None:
        columns = tuple(scores["held_out"].T - threshold)
        loss = _held_out_loss(setup.method.data, columns, lane.held_out, lane.prior)
        best = jnp.minimum(loss, kept.best_loss)
        # Among few examples, half a mistake on one of them is no evidence either.
        slack = jnp.minimum(0.5 / lane.held_out.mask.sum(), _MOST_SLACK)
        good = loss <= best + jnp.maximum(_HELD_OUT_TOLERANCE * jnp.abs(best), slack)
        kept = jax.tree.map(lambda new, old: jnp.where(good, new, old), kept, state.kept)
        kept = kept._replace(best_loss=best)
        metrics["held_out_loss"] = loss
    if lane.test is not None:
        positive = lane.test.target > 0.5
        right = ((scores["test"][:, 0] >= threshold) == positive).astype(jnp.float32)
        metrics["test_accuracy"] = right.mean(where=lane.test.mask)
        metrics["test_recall"] = right.mean(where=lane.test.mask & positive)
    return state._replace(kept=kept), metrics


def whole_epoch(
    setup: Setup, state: State, lane: Lane, order: jax.Array, items: jax.Array, tests: jax.Array
) -> tuple[State, Metrics]:
    """Trains for an epoch and evaluates it, with all the items at hand.

    Unless it `tests`, the test items are not scored, and their metrics mean nothing.
    """
    if setup.has_siblings:
        lane, order = _one_copy_for_all_siblings(lane, order)
    state, sums = train_steps(setup, state, lane, order, lane.train.rows[order], items)
    score = partial(score_rows, setup, current_variables(state), lane, items=items)
    scores = {
        name: jax.lax.cond(tests, score, lambda rows: jnp.zeros(rows.shape), examples.rows)
        if name == "test"
        else score(examples.rows)
        for name, examples in evaluated_splits(setup, lane).items()
    }
    return close_epoch(setup, state, lane, sums, scores)


def _one_copy_for_all_siblings(lane: Lane, order: jax.Array) -> tuple[Lane, jax.Array]:
    """Tells `vmap` what siblings have in common, so that their first layers are one product."""
    common = (lane.train, lane.offset, lane.scale, order)
    train, offset, scale, order = jax.tree.map(
        lambda array: jax.lax.all_gather(array, SIBLING_AXIS)[0], common
    )
    return lane._replace(train=train, offset=offset, scale=scale), order


def _held_out_loss(data: Supervision, scores: Scores, examples: Examples, prior: Any) -> jax.Array:
    """One criterion for each kind of data, so that its methods are stopped alike."""
    counted = {"where": examples.mask & ~examples.anchor, "weights": examples.weight}
    first, second, target = scores[0], scores[-1], examples.target
    if data == "confdiff":
        return risk.confdiff_match(first, second, target, prior, **counted)
    if data == "signs":
        return risk.bradley_terry(first, second, target, **counted)
    if data == "pcomp" and prior is None:
        return risk.binary_biased(first, second, **counted)
    if data == "pcomp":
        return risk.pcomp_unbiased(first, second, prior, loss=_brier, **counted)
    if data == "pconf":
        return risk.pconf(first, target, 1.0, loss=_brier, **counted)
    return risk.supervised(first, target, loss=_brier, **counted)


def _brier(score: Any, label: Any) -> jax.Array:
    """Bounded, so that a few confident mistakes do not decide when to stop."""
    return jnp.square(jax.nn.sigmoid(-score * label))
