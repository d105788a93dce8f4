"""Trains many simulated tasks at once with the fast recipe, as `--preset fast` does."""

from collections.abc import Sequence

import numpy as np
from flax import linen as nn

from confdiff_jax.assessment.held_out_scores import HeldOutScores
from confdiff_jax.judgments import Judgments
from confdiff_jax.pairs import Examples
from confdiff_jax.training import fast
from confdiff_jax.training.loop import Trained, train
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.recipe import Lane


def fast_fit(
    model: nn.Module,
    method: str,
    items: np.ndarray,
    tasks: Sequence[Examples],
    priors: Sequence[float | None],
    scale: float = 1.0,
) -> tuple[Trained, list[HeldOutScores]]:
    """Returns a model for each task, whose pairs are equally many, and its held-out scores."""
    family = fast.recipe_for(model, items.shape[1:])
    kept = round(tasks[0].size * (1 - fast.HELD_OUT_SHARE))
    lanes = [
        Lane(
            seed=seed,
            train=pairs.take(slice(kept)),
            held_out=pairs.take(slice(kept, None)),
            epochs=family.epochs(kept),
            learning_rate=family.lr,
            weight_decay=family.weight_decay,
            prior=prior,
            options={},
            scale=scale,
        )
        for seed, (pairs, prior) in enumerate(zip(tasks, priors, strict=True))
    ]
    trained = train(model, find_method(method), family.for_engine(), items, lanes)
    scores = trained.score(np.stack([pairs.rows for pairs in tasks]))
    return trained, [
        HeldOutScores(
            Judgments.of(lane.held_out.rows, lane.held_out.target, kind="amounts"),
            own[kept:],
            item_scores=own.ravel(),
        )
        for lane, own in zip(lanes, scores, strict=True)
    ]
