"""What held-out pairs say of each seed's model, and the second fit that acts on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from confdiff_jax.classifier.assessment import Assessment, Evidence, assess
from confdiff_jax.study.config import Config
from confdiff_jax.study.task import Task
from confdiff_jax.training.loop import Trained
from confdiff_jax.training.recipe import Lane


def assess_seeds(
    config: Config, tasks: Sequence[Task], lanes: Sequence[Lane], trained: Trained
) -> list[Assessment]:
    """Assesses each seed's model. Its held-out pairs are the last that it drew."""
    scores = trained.score(np.stack([task.drawn for task in tasks]))
    anchors: list[Any] = [None] * len(tasks)
    if config.anchors:
        # Anchors must come from the population of the pairs, which has the chosen prior.
        rows = np.stack([task.drawn.reshape(-1)[-config.anchors :] for task in tasks])
        labels = [task.positive[own] for task, own in zip(tasks, rows, strict=True)]
        anchors = list(zip(trained.score(rows), labels, strict=True))

    assessments = []
    for task, lane, own_scores, own_anchors in zip(tasks, lanes, scores, anchors, strict=True):
        assert lane.held_out is not None
        last = slice(-lane.held_out.size, None)
        swapped = lane.held_out.rows[:, :1] != task.drawn[last, :1]
        held_out_scores = np.where(swapped, own_scores[last, ::-1], own_scores[last])
        evidence = Evidence(lane.held_out, held_out_scores, own_scores.reshape(-1), own_anchors)
        assessments.append(assess(evidence, lane.prior))
    return assessments


def rescaled(lane: Lane, assessment: Assessment) -> Lane:
    """Returns the lane with its differences stretched to the full scale."""
    train, held_out = (
        examples._replace(target=examples.target / np.float32(assessment.shrinkage))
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


def warnings(config: Config, assessments: Sequence[Assessment]) -> list[str]:
    """Returns each kind of warning once, with the first seed that drew it."""
    first: dict[str, str] = {}
    for seed, assessment in zip(config.seed_numbers, assessments, strict=True):
        for cause, text in assessment.warnings.items():
            first.setdefault(cause, f"Seed {seed}: {text}")
    return list(first.values())
