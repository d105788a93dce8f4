"""The Pcomp appendix's model selection: five-fold cross-validation that needs no true labels."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from confdiff_jax import losses, risk
from confdiff_jax._support.errors import InputError, TrainingError
from confdiff_jax.pairs import Examples
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.workspace import Workspace
from confdiff_jax.training.method import Method, Supervision
from confdiff_jax.training.recipe import Lane, Recipe, stack_examples

FOLDS = 5
_RATES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_POINTS_AT_ONCE = 25  # With their folds, they are the lanes of one program.
_DIVERGED = 1e9  # The risk of a point that reached NaN. JSON has no infinity.

Point = dict[str, float]  # A value for each setting that is searched.


def grid(config: Config, method: Method) -> list[Point]:
    """Returns the settings to try. One that the config fixes is not searched."""
    axes = {
        "lr": _RATES if config.lr is None else (config.lr,),
        "weight_decay": _RATES if config.weight_decay is None else (config.weight_decay,),
        **{name: values for name, values in method.search.items() if name not in config.options},
    }
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]


def with_settings(lane: Lane, settings: Point) -> Lane:
    """Returns the lane with one point of the grid."""
    options = {**lane.options, **settings}
    rate, decay = options.pop("lr"), options.pop("weight_decay")
    return lane._replace(learning_rate=rate, weight_decay=decay, options=options)


def select(
    points: Sequence[Point], method: Method, recipe: Recipe, lane: Lane, workspace: Workspace
) -> Point:
    """Returns the point whose held-out risk is lowest, on one seed's training examples."""
    if len(points) == 1:
        return points[0]
    if lane.train.size < FOLDS:
        raise InputError(f"--tune needs at least {FOLDS} training examples.")
    fold_of = np.arange(lane.train.size) % FOLDS  # The examples are already in random order.
    folds = [(lane.train.take(fold_of != k), lane.train.take(fold_of == k)) for k in range(FOLDS)]

    def risks_of(start: int) -> list[float]:
        group = points[start : start + _POINTS_AT_ONCE]
        lanes = [
            with_settings(lane, point)._replace(train=train, held_out=None, test=None)
            for train, _ in folds
            for point in group
        ]
        title = f"tuning seed {lane.seed}, points {start + 1}-{start + len(group)} of {len(points)}"
        trained = workspace.train(method, recipe, lanes, title, may_diverge=True)
        held_out = stack_examples([examples for _, examples in folds for _ in group])
        risks = [
            _zero_one_risk(method.data, scores, held_out.take(index), lane.prior)
            for index, scores in enumerate(trained.score(held_out.rows))
        ]
        means = np.reshape(risks, (FOLDS, -1)).mean(axis=0)
        return [float(mean) if np.isfinite(mean) else _DIVERGED for mean in means]

    risks = [
        value
        for start in range(0, len(points), _POINTS_AT_ONCE)
        for value in workspace.remembered(f"tuning-{lane.seed}-{start}", risks_of, start)
    ]
    if min(risks) == _DIVERGED:
        raise TrainingError(f"Every point of the grid diverged for seed {lane.seed}.")
    return points[int(np.argmin(risks))]


def _zero_one_risk(data: Supervision, scores: np.ndarray, examples: Examples, prior: Any) -> float:
    """Estimates the error rate without bias, where the kind of data and the prior allow it."""
    if not np.isfinite(scores).all():
        return np.nan
    first, second, target, where = scores[:, 0], scores[:, -1], examples.target, examples.mask
    zero_one: dict[str, Any] = {"loss": losses.zero_one, "where": where}
    if data == "signs":
        return float(np.mean((second - first) * target < 0, where=where))
    if data == "confdiff" and prior is None:
        return float(risk.confdiff_match(first, second, target, where=where))
    if data == "confdiff":
        return float(risk.confdiff_unbiased(first, second, target, prior, **zero_one))
    if data == "pcomp" and prior is None:
        return float(risk.binary_biased(first, second, **zero_one))
    if data == "pcomp":
        return float(risk.pcomp_unbiased(first, second, prior, **zero_one))
    if data == "pconf":
        return float(risk.pconf(first, target, 1.0, **zero_one))
    return float(risk.supervised(first, target, **zero_one))
