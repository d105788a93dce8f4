"""The accuracies in Tables 1 and 2 of the ConfDiff paper.

Wang, Feng, Jiang, Niu, Zhang and Sugiyama, "Binary Classification with Confidence Difference",
NeurIPS 2023.
"""

import csv
import functools
from importlib import resources

from confdiff_jax.papers.result import Accuracy

BEST_METHOD = "confdiff-abs"


def published(dataset: str, prior: float, method: object) -> Accuracy | None:
    """Returns the paper's mean and standard deviation, if it has this cell."""
    return _cells().get((dataset, prior, method))


@functools.cache
def _cells() -> dict[tuple[str, float, object], Accuracy]:
    text = resources.files(__package__).joinpath("published.csv").read_text(encoding="utf-8")
    return {
        (row["dataset"], float(row["prior"]), row["method"]): Accuracy(
            float(row["mean"]), float(row["std"]), ()
        )
        for row in csv.DictReader(text.splitlines())
    }
