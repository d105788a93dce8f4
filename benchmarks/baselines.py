"""The papers' other methods.

pconf          where classes overlap: on simulated Gaussians, and on Fashion-MNIST-H's real votes
               (Ishida, Yamane, Charoenphakdee, Niu and Sugiyama, ICLR 2023), with the fast recipe
pcomp-passes   Pcomp with a BatchNorm pass for each side, as the authors' code has for ConfDiff
"""

import argparse
import dataclasses
from collections.abc import Sequence

import numpy as np
from matching import fast_train

from confdiff_jax import Config, models, run
from confdiff_jax.cli.runtime import start_jax
from confdiff_jax.pairs import Examples
from confdiff_jax.papers import datasets
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.papers.reproduce.outcomes import published
from confdiff_jax.training.loop import Trained
from confdiff_jax.training.recipe import Recipe

SEEDS, TRAINING_IMAGES = 5, 8_000
# Positive and negative classes: the paper's task, then the three pairs that voters confuse most.
VOTE_TASKS = {
    "even against odd classes": ([0, 2, 4, 6, 8], [1, 3, 5, 7, 9]),
    "pullover against coat": ([2], [4]),
    "pullover against shirt": ([2], [6]),
    "coat against shirt": ([4], [6]),
}


def show(task: str, *accuracies: Sequence[float]) -> None:
    cells = (f"{np.mean(each):.3f} ± {np.std(each, ddof=1):.3f}" for each in accuracies)
    print(f"| {task} | {' | '.join(cells)} |", flush=True)


def on_gaussians(prior: float) -> None:
    config = Config(
        dataset="gaussians", prior=prior, method="pconf", preset="fast", seeds=SEEDS, quiet=True
    )
    majority, bayes = [], []
    for task in Experiment.prepare(config).tasks:
        rows = task.test.rows[task.test.mask, 0]
        positive = task.positive[rows]
        majority.append(max(positive.mean(), 1 - positive.mean()))
        bayes.append(np.mean((task.logits[rows] >= 0) == positive))
    pconf = run(config).accuracy.per_seed
    labelled = run(dataclasses.replace(config, method="oracle-hard")).accuracy.per_seed
    show(f"Simulated Gaussians, prior {prior}", majority, pconf, labelled, bayes)


def fit(name: str, images: np.ndarray, tasks: Sequence[Examples], prior: float) -> Trained:
    return fast_train(models.MLP(), name, images, tasks, [prior] * len(tasks), 1 / 255)


def on_votes(task: str, images: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> None:
    """`positive` and `negative` are each image's shares of votes for the task's two sides."""
    positives, labelled, tests = [], [], []
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        rows, test = np.split(rng.permutation(len(images)), [TRAINING_IMAGES])
        # An image's label is one of its votes, drawn at random. The positives then follow
        # p(x | y = +1), as Pconf assumes; labels by majority would hide the doubtful images.
        vote = rng.random(len(rows))
        is_positive, is_in_task = vote < positive[rows], vote < (positive + negative)[rows]
        chosen = rows[is_positive]
        positives.append(Examples.of(chosen, positive[chosen] / (positive + negative)[chosen]))
        labelled.append(Examples.of(rows[is_in_task], is_positive[is_in_task]))
        tests.append(test)
    test = np.stack(tests)

    def accuracy(says_positive: np.ndarray) -> np.ndarray:
        """Returns each seed's chance of agreeing with a vote for either side."""
        agreeing = np.where(says_positive, positive[test], negative[test])
        return agreeing.sum(1) / (positive + negative)[test].sum(1)

    prior = positive.sum() / (positive + negative).sum()  # It only scales Pconf's risk.
    show(
        f"Votes, {task}",
        accuracy(np.array(prior >= 0.5)),
        accuracy(fit("pconf", images, positives, prior).score(test) >= 0),
        accuracy(fit("oracle-hard", images, labelled, prior).score(test) >= 0),
        accuracy(positive[test] >= negative[test]),
    )


def pconf() -> None:
    start_jax(lanes=SEEDS)
    fashion, votes = datasets.load("fashion"), datasets.load_fashion_votes()
    images, shares = fashion.items[fashion.train_size :], votes / votes.sum(1, keepdims=True)
    print("Test accuracy, mean ± std over seeds\n")
    print("| Task | Majority class | `pconf` | True labels | Best possible |")
    print("|---|---|---|---|---|")
    for prior in (0.5, 0.2):
        on_gaussians(prior)
    for task, sides in VOTE_TASKS.items():
        on_votes(task, images, *(shares[:, classes].sum(1) for classes in sides))


class SeparatePasses(Experiment):
    def _recipe(self) -> Recipe:
        return dataclasses.replace(super()._recipe(), separate_passes=True)


def pcomp_passes(dataset: str, seeds: int) -> None:
    for method in ("pcomp-unbiased", "pcomp-relu", "pcomp-abs"):
        config = Config(preset="release", method=method, quiet=True, dataset=dataset, seeds=seeds)
        experiment = SeparatePasses.prepare(config)
        accuracy = experiment.carry_out(experiment.workspace(only_result=True)).accuracy
        print(f"{method}: {accuracy}, published {published(dataset, 0.5, method)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["pconf", "pcomp-passes"])
    parser.add_argument("--dataset", default="optdigits", help="for pcomp-passes")
    parser.add_argument("--seeds", type=int, default=2, help="for pcomp-passes")
    flags = parser.parse_args()
    pconf() if flags.part == "pconf" else pcomp_passes(flags.dataset, flags.seeds)
