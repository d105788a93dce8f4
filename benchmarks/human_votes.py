"""Probabilities learned from differences of real vote shares, on Fashion-MNIST-H.

The votes were collected by Ishida, Yamane, Charoenphakdee, Niu and Sugiyama (ICLR 2023). An image's
confidence is its share of votes for the even classes. Each seed pairs up 8,000 images, and is
tested on the other 2,000. It needs `fashion_h/fmh_counts.csv` in CONFDIFF_DATA_DIR.
"""

import numpy as np
from fast_fit import fast_fit
from scipy.special import expit

from confdiff_jax import models
from confdiff_jax.cli.runtime import start_jax
from confdiff_jax.pairs import Examples
from confdiff_jax.study import datasets
from confdiff_jax.training.loop import Trained, train
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.recipe import Lane, Recipe

SEEDS, PAIRED = 5, 8_000


def as_in_the_paper(images: np.ndarray, tasks: list[Examples], priors: list[float]) -> Trained:
    lanes = [
        Lane(seed, pairs, 200, 1e-3, 1e-5, prior, {}, scale=1 / 255)
        for seed, (pairs, prior) in enumerate(zip(tasks, priors, strict=True))
    ]
    return train(models.MLP(), find_method("confdiff-abs"), Recipe(batch_size=256), images, lanes)


def main() -> None:
    start_jax(lanes=SEEDS)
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
    main()
