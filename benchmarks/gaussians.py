"""Difference matching and its intervals on two Gaussian classes, where the truth is known."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from fast_fit import fast_fit
from flax import linen as nn
from scipy.special import expit, logit

from confdiff_jax import models
from confdiff_jax.assessment.quality import Quality, assess
from confdiff_jax.cli.runtime import start_jax
from confdiff_jax.pairs import Examples
from confdiff_jax.study.judges import corrupt

PAIRS, TEST_ITEMS, FEATURES = 2_000, 20_000, 5
SMALL_MLP = models.MLP(widths=(32, 32))  # Hundreds of runs of the full one would take an hour.


class World(NamedTuple):
    prior: float
    gap: float  # Between the classes' means, in standard deviations.
    noise: float = 0.0


class Outcome(NamedTuple):
    accuracy: float
    bayes_accuracy: float
    probability_error: float
    quality: Quality


def simulate(model: nn.Module, worlds: Sequence[World], *, tell_prior: bool) -> list[Outcome]:
    size, items, posteriors, tasks = 2 * PAIRS + TEST_ITEMS, [], [], []
    for run, world in enumerate(worlds):
        rng = np.random.default_rng(run)
        x = rng.normal(size=(size, FEATURES))
        x[:, 0] += world.gap * ((rng.random(size) < world.prior) - 0.5)
        posterior = expit(world.gap * x[:, 0] + logit(world.prior))
        rows = np.arange(2 * PAIRS).reshape(-1, 2)
        c = corrupt(rng, np.diff(posterior[rows])[:, 0], additive_noise=world.noise)
        items.append(np.float32((x - x[: 2 * PAIRS].mean(0)) / x[: 2 * PAIRS].std(0)))
        posteriors.append(posterior[2 * PAIRS :])
        tasks.append(Examples.of(rows + run * size, c))
    priors = [world.prior if tell_prior else None for world in worlds]
    trained, held_out = fast_fit(model, "confdiff-match", np.concatenate(items), tasks, priors)
    scores = trained.score(np.arange(len(worlds) * size).reshape(-1, size)[:, 2 * PAIRS :])
    return [
        Outcome(
            accuracy=np.where(g >= 0, truth, 1 - truth).mean(),
            bayes_accuracy=np.maximum(truth, 1 - truth).mean(),
            probability_error=np.abs(expit(g) - truth).mean(),
            quality=assess(own, prior),
        )
        for g, truth, own, prior in zip(scores, posteriors, held_out, priors, strict=True)
    ]


def against_bayes() -> None:
    print("With the prior, five runs each: points below Bayes, and the probabilities' mean error")
    for world in (World(0.2, 1), World(0.5, 2)):
        runs = simulate(models.MLP(), [world] * 5, tell_prior=True)
        gap = 100 * np.mean([run.bayes_accuracy - run.accuracy for run in runs])
        print(f"  {world}: {gap:.2f}, {np.mean([run.probability_error for run in runs]):.4f}")


def prior_coverage() -> None:
    print("Without the prior, p = 0.05, 0.2, 0.5 and 0.8: runs whose interval holds it; mean width")
    for noise, gap in itertools.product((0.0, 0.3), (1, 2, 4)):
        worlds = [World(prior, gap, noise) for prior in (0.05, 0.2, 0.5, 0.8) for _ in range(5)]
        runs = simulate(SMALL_MLP, worlds, tell_prior=False)
        low, high = np.transpose([run.quality.prior_interval for run in runs])
        priors = [world.prior for world in worlds]
        held = np.sum((low <= priors) & (priors <= high))
        print(f"  gap {gap}, noise {noise}: {held} of {len(runs)}; {np.mean(high - low):.2f}")


def accuracy_coverage() -> None:
    print("With the prior and exact c: runs whose interval holds the true accuracy; mean width")
    for prior in (0.2, 0.5):
        worlds = [World(prior, gap) for gap in (1, 2, 3, 4) for _ in range(25)]
        runs = simulate(SMALL_MLP, worlds, tell_prior=True)
        _, low, high = np.transpose([run.quality.accuracy for run in runs])
        truth = [run.accuracy for run in runs]
        held = np.sum((low <= truth) & (truth <= high))
        print(f"  p = {prior}: {held} of {len(runs)}; {np.mean(high - low):.3f}")


if __name__ == "__main__":
    start_jax(lanes=5)
    against_bayes()
    prior_coverage()
    accuracy_coverage()
