"""Compares changes to the `fast` recipe by their loss on held-out pairs. It shows no test figure.

python benchmarks/recipe_search.py --datasets letter,usps lr=0.002 lr=0.01,input_noise=0.2
"""

import argparse
import ast
import statistics
from pathlib import Path

from confdiff_jax import Config
from confdiff_jax.cli.runtime import start_jax
from confdiff_jax.study.experiment import Experiment


def held_out_loss(dataset: str, changes: str, seeds: int, labellers: Path) -> float:
    pairs = (change.split("=") for change in changes.split(",") if change)
    settings = {"seed": 100, **{name: ast.literal_eval(value) for name, value in pairs}}
    config = Config(dataset=dataset, preset="fast", seeds=seeds, quiet=True, **settings)
    experiment = Experiment.prepare(config)
    result = experiment.carry_out(experiment.workspace(labellers=labellers))
    return statistics.fmean(result.diagnostics["held_out_loss"])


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
            together = f"{arguments.common},{changes}"
            loss = held_out_loss(dataset, together, arguments.seeds, arguments.labellers)
            print(f"{dataset:10} {changes or 'the recipe':40} {loss:.5f}", flush=True)


if __name__ == "__main__":
    main()
