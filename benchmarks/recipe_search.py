"""Compares changes to the `fast` recipe on data held out from training. It reads no test label.

python benchmarks/recipe_search.py --datasets letter,usps lr=0.002 lr=0.01,input_noise=0.2

It prints the loss on the held-out pairs. Those are few, and they chose the epoch, so it also prints
how often the model disagrees with the labeller on training items that are in no pair.
"""

import argparse
import ast
import dataclasses
import statistics
from pathlib import Path

import numpy as np

from confdiff_jax import Config, Result
from confdiff_jax.cli.runtime import start_jax
from confdiff_jax.pairs import Examples
from confdiff_jax.papers.experiment import Experiment
from confdiff_jax.papers.labeller import train_labellers

MOST_SPARE_ITEMS = 10_000


def trial(config: Config, labellers: Path) -> Result:
    """Runs the experiment with spare items, as the labeller sees them, in place of the test set."""
    experiment = Experiment.prepare(config)
    workspace, tasks = experiment.workspace(labellers=labellers), experiment.tasks
    spare = np.stack([np.setdiff1d(task.pool, task.drawn)[:MOST_SPARE_ITEMS] for task in tasks])
    scores = train_labellers(experiment.config, tasks, workspace).score(spare)
    tasks = [
        task._replace(test=Examples.of(rows, own >= 0))
        for task, rows, own in zip(tasks, spare, scores, strict=True)
    ]
    return dataclasses.replace(experiment, tasks=tasks).carry_out(workspace)


def config_of(dataset: str, changes: str, seeds: int) -> Config:
    pairs = (change.split("=") for change in changes.split(",") if change)
    settings = {"seed": 100, **{name: ast.literal_eval(value) for name, value in pairs}}
    return Config(dataset=dataset, preset="fast", seeds=seeds, quiet=True, **settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes", nargs="*", help="Config fields, like lr=0.01,shift=2")
    parser.add_argument("--datasets", default="letter,usps,optdigits,kmnist")
    parser.add_argument("--common", default="", help="changes made to every candidate")
    parser.add_argument("--seeds", type=int, default=2, help="from 100, unlike the reported runs")
    parser.add_argument("--labellers", type=Path, default=Path("runs/labellers"))
    arguments = parser.parse_args()
    start_jax(lanes=arguments.seeds)
    for dataset in arguments.datasets.split(","):
        for changes in ["", *arguments.changes]:
            config = config_of(dataset, f"{arguments.common},{changes}", arguments.seeds)
            result = trial(config, arguments.labellers)
            print(
                f"{dataset:10} {changes or 'the recipe':40} "
                f"loss {statistics.fmean(result.diagnostics['held_out_loss']):.5f}, "
                f"disagreement {1 - result.accuracy.mean:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
