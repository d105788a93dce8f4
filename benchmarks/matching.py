"""Difference matching where the true probabilities are known.

gaussians   two simulated classes: the distance from the best possible, and the intervals
votes       differences of real vote shares on Fashion-MNIST-H (Ishida, Yamane, Charoenphakdee, Niu
            and Sugiyama, ICLR 2023), from `fashion_h/fmh_counts.csv` in CONFDIFF_DATA_DIR
"""

import argparse
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flax import linen as nn
from scipy.special import expit, logit

from confdiff_jax import models
from confdiff_jax.cli.runtime import start_jax
from confdiff_jax.held_out.quality import Quality, assess
from confdiff_jax.held_out.scores import HeldOutScores
from confdiff_jax.judgments import Judgments
from confdiff_jax.pairs import Examples
from confdiff_jax.papers import datasets
from confdiff_jax.papers.judges import corrupt
from confdiff_jax.training import fast
from confdiff_jax.training.loop import Trained, train
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.recipe import Lane, Recipe


def fast_train(
    model: nn.Module,
    name: str,
    items: np.ndarray,
    tasks: Sequence[Examples],
    priors: Sequence[float | None],
    scale: float = 1.0,
) -> Trained:
    """Returns a model for each task's examples, a tenth of which choose the epoch to keep."""
    method, recipe = find_method(name), fast.recipe_for(model, items.shape[1:])
    lanes = [
        Lane(
            seed=seed,
            train=examples.take(slice(training_size(examples))),
            held_out=examples.take(slice(training_size(examples), None)),
            epochs=recipe.epochs(training_size(examples)),
            learning_rate=recipe.lr,
            weight_decay=recipe.weight_decay,
            prior=prior,
            options=dict(method.options),
            scale=scale,
        )
        for seed, (examples, prior) in enumerate(zip(tasks, priors, strict=True))
    ]
    return train(model, method, recipe.for_engine(), items, lanes)


def training_size(examples: Examples) -> int:
    return round(examples.size * (1 - fast.HELD_OUT_SHARE))


def fast_fit(
    model: nn.Module,
    method: str,
    items: np.ndarray,
    tasks: Sequence[Examples],
    priors: Sequence[float | None],
    scale: float = 1.0,
) -> tuple[Trained, list[HeldOutScores]]:
    """Returns a model for each task, whose pairs are equally many, and its held-out scores."""
    trained, kept = fast_train(model, method, items, tasks, priors, scale), training_size(tasks[0])
    scores = trained.score(np.stack([pairs.rows for pairs in tasks]))
    return trained, [
        HeldOutScores(
            Judgments.of(pairs.rows[kept:], pairs.target[kept:], kind="amounts"),
            own[kept:],
            item_scores=own.ravel(),
        )
        for pairs, own in zip(tasks, scores, strict=True)
    ]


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


SEEDS, PAIRED = 5, 8_000


def as_in_the_paper(images: np.ndarray, tasks: list[Examples], priors: list[float]) -> Trained:
    lanes = [
        Lane(seed, pairs, 200, 1e-3, 1e-5, prior, {}, scale=1 / 255)
        for seed, (pairs, prior) in enumerate(zip(tasks, priors, strict=True))
    ]
    return train(models.MLP(), find_method("confdiff-abs"), Recipe(batch_size=256), images, lanes)


def votes_of_people() -> None:
    fashion, votes = datasets.load("fashion"), datasets.load_fashion_votes()
    images, share = fashion.items[fashion.train_size :], votes[:, ::2].sum(1) / votes.sum(1)
    orders = np.stack(
        [np.random.default_rng(seed).permutation(len(images)) for seed in range(SEEDS)]
    )
    paired, test = orders[:, :PAIRED].reshape(SEEDS, -1, 2), orders[:, PAIRED:]
    tasks = [Examples.of(rows, np.diff(share[rows])[:, 0]) for rows in paired]
    known = [share[rows].mean() for rows in paired]

    def show(name: str, trained: Trained) -> None:
        errors = np.abs(expit(trained.score(test)) - share[test]).mean(axis=1)
        print(f"  {name}: {errors.mean():.4f} ± {errors.std(ddof=1):.4f}", flush=True)

    print("The probabilities' mean error, ± std over seeds")
    show("confdiff-abs, the paper's settings", as_in_the_paper(images, tasks, known))
    for method, priors in (
        ("confdiff-abs", known),
        ("confdiff-match", known),
        ("confdiff-match", [None] * SEEDS),
    ):
        trained, _ = fast_fit(models.MLP(), method, images, tasks, priors, scale=1 / 255)
        show(f"{method}, fast{', no prior' if priors[0] is None else ''}", trained)


if __name__ == "__main__":
    parts = {
        "gaussians": (against_bayes, prior_coverage, accuracy_coverage),
        "votes": (votes_of_people,),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    chosen = parts[parser.parse_args().part]
    start_jax(lanes=SEEDS)
    for each in chosen:
        each()
