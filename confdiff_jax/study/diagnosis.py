"""What held-out pairs, or an exact posterior, say of each seed's model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from confdiff_jax._held_out import sigmoid
from confdiff_jax.classifier.assessment import Assessment, Evidence
from confdiff_jax.study.config import Config
from confdiff_jax.study.task import Task
from confdiff_jax.training.loop import Trained
from confdiff_jax.training.recipe import Lane


def evidence_of(
    config: Config, tasks: Sequence[Task], lanes: Sequence[Lane], trained: Trained
) -> list[Evidence]:
    """Scores each seed's held-out pairs. Anchors are the last items drawn, with their labels."""
    rows = np.stack([np.concatenate([lane.train.rows, lane.held_out.rows]) for lane in lanes])  # type: ignore[union-attr]
    evidence = []
    for task, lane, own_rows, scores in zip(tasks, lanes, rows, trained.score(rows), strict=True):
        assert lane.held_out is not None
        last = slice(-config.anchors, None)
        labelled = (scores.ravel()[last], task.positive[own_rows.ravel()[last]])
        held_out_scores = scores[lane.train.size :]
        evidence.append(
            Evidence(
                lane.held_out, held_out_scores, scores.ravel(), labelled if config.anchors else None
            )
        )
    return evidence


def rescaled(lane: Lane, shrinkage: float) -> Lane:
    """Returns the lane with its differences stretched to the full scale."""
    train, held_out = (
        examples._replace(target=examples.target / np.float32(shrinkage))
        for examples in (lane.train, lane.held_out)
        if examples is not None
    )
    return lane._replace(train=train, held_out=held_out)


def figures(assessments: Sequence[Assessment]) -> dict[str, list[Any]]:
    """Returns the assessments as JSON values, one for each seed."""
    return {
        "prior_estimate": [each.prior for each in assessments],
        "prior_interval": [list(each.prior_interval) for each in assessments],
        "held_out_r_squared": [each.r_squared.value for each in assessments],
        "estimated_accuracy": [
            each.quality and list(each.quality.accuracy) for each in assessments
        ],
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


def warnings(config: Config, assessments: Sequence[Assessment]) -> list[str]:
    """Returns each kind of warning once, with the first seed that drew it."""
    first: dict[str, str] = {}
    for seed, assessment in zip(config.seed_numbers, assessments, strict=True):
        for cause, text in assessment.warnings.items():
            first.setdefault(cause, f"Seed {seed}: {text}")
    return list(first.values())
