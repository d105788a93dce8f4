"""What held-out pairs, or an exact posterior, say of each seed's model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from confdiff_jax._support.sample import sigmoid
from confdiff_jax.held_out.adjustments import Adjustment
from confdiff_jax.held_out.quality import Quality
from confdiff_jax.held_out.scores import HeldOutScores, ScoredLabels
from confdiff_jax.judgments import Judgments
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.task import Task
from confdiff_jax.training.loop import Trained
from confdiff_jax.training.recipe import Lane


def held_out_scores(
    config: Config, tasks: Sequence[Task], lanes: Sequence[Lane], trained: Trained
) -> list[HeldOutScores]:
    """Scores each seed's held-out pairs. Anchors are the last items drawn, with their labels."""
    rows = np.stack([np.concatenate([lane.train.rows, lane.held_out.rows]) for lane in lanes])  # type: ignore[union-attr]
    found = []
    for task, lane, own_rows, scores in zip(tasks, lanes, rows, trained.score(rows), strict=True):
        assert lane.held_out is not None
        last = slice(-config.anchors, None)
        labels = ScoredLabels(scores.ravel()[last], task.positive[own_rows.ravel()[last]])
        found.append(
            HeldOutScores(
                Judgments.of(lane.held_out.rows, lane.held_out.target, kind="amounts"),
                scores[lane.train.size :],
                item_scores=scores.ravel(),
                labels=labels if config.anchors else None,
            )
        )
    return found


def adjusted(lane: Lane, adjustment: Adjustment) -> Lane:
    """Returns the lane with its differences stretched, and its start."""
    train, held_out = (
        examples._replace(target=examples.target / np.float32(adjustment.shrinkage))
        for examples in (lane.train, lane.held_out)
        if examples is not None
    )
    return lane._replace(train=train, held_out=held_out, start=adjustment.start)


def figures(qualities: Sequence[Quality]) -> dict[str, list[Any]]:
    """Returns the figures as JSON values, one for each seed."""
    return {
        "prior_estimate": [each.prior for each in qualities],
        "prior_interval": [list(each.prior_interval) for each in qualities],
        "held_out_r_squared": [each.r_squared and each.r_squared.value for each in qualities],
        "estimated_accuracy": [each.accuracy and list(each.accuracy) for each in qualities],
    }


def excess_risks(tasks: Sequence[Task], trained: Trained) -> list[float]:
    """Returns each seed's logistic risk on the test items, less that of the exact posterior."""
    rows = np.stack([task.test.rows[:, 0] for task in tasks])
    excess = []
    for task, own_rows, scores in zip(tasks, rows, trained.score(rows), strict=True):
        assert task.logits is not None
        best = task.logits[own_rows]
        gaps = np.logaddexp(0, scores) - np.logaddexp(0, best) - sigmoid(best) * (scores - best)
        excess.append(float(gaps.mean(where=task.test.mask)))
    return excess


def warnings(config: Config, qualities: Sequence[Quality]) -> list[str]:
    """Returns each kind of warning once, with the first seed that drew it."""
    first: dict[str, str] = {}
    for seed, quality in zip(config.seed_numbers, qualities, strict=True):
        for cause, text in quality.warnings.items():
            first.setdefault(cause, f"Seed {seed}: {text}")
    return list(first.values())
