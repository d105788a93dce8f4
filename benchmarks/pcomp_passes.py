"""Pcomp at a prior of 0.5 with a BatchNorm pass for each side, which no preset offers.

The authors' code passes the sides of ConfDiff pairs separately. It has no Pcomp methods, so this
shows what the same habit does to them.
"""

import argparse
import dataclasses

from confdiff_jax import Config
from confdiff_jax.study.experiment import Experiment
from confdiff_jax.study.reproduce.published import published
from confdiff_jax.training.recipe import Recipe


class SeparatePasses(Experiment):
    def _recipe(self) -> Recipe:
        return dataclasses.replace(super()._recipe(), separate_passes=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="optdigits")
    parser.add_argument("--seeds", type=int, default=2)
    chosen = vars(parser.parse_args())
    for method in ("pcomp-unbiased", "pcomp-relu", "pcomp-abs"):
        config = Config(preset="release", method=method, quiet=True, **chosen)
        experiment = SeparatePasses.prepare(config)
        accuracy = experiment.carry_out(experiment.workspace(keep_curves=False)).accuracy
        theirs = published(config.dataset, config.prior, method)
        print(f"{method}: {accuracy}, published {theirs}", flush=True)
