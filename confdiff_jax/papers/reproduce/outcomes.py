"""A target's cells, each with whatever the store holds for it and the paper published."""

import csv
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import NamedTuple

from confdiff_jax.papers.config import Config
from confdiff_jax.papers.reproduce.grid import Target, Variant
from confdiff_jax.papers.reproduce.store import Store, settings_of
from confdiff_jax.papers.result import Accuracy, Result

BEST_METHOD = "confdiff-abs"


class Outcome(NamedTuple):
    """A cell. `result` and `measured` are None if it was not run."""

    place: tuple[Variant, ...]
    config: Config
    result: Result | None
    measured: Accuracy | None
    published: Accuracy | None

    @property
    def labels(self) -> tuple[str, ...]:
        """Its label on each axis."""
        return tuple(variant.label for variant in self.place)


Block = list[list[Outcome]]
"""The rows of one block of a table, or of one panel of a figure."""


def gather(target: Target, store: Store) -> list[Outcome]:
    """Returns the target's cells in reading order. One that was only run tuned is shown tuned."""
    outcomes = []
    for place, config in target.cells():
        tuned = dataclasses.replace(config, tune=True)
        result = store.nearest(settings_of(config)) or store.nearest(settings_of(tuned))
        measured = None
        if result and target.measure == "accuracy":
            measured = result.accuracy
        elif result:
            measured = Accuracy.of(result.diagnostics[target.measure])
        # Only the `release` preset does what the published cells did.
        is_comparable = target.published == "beside" and config.preset == "release"
        theirs = published(config.dataset, config.prior, config.method) if is_comparable else None
        outcomes.append(Outcome(place, config, result, measured, theirs))
    return outcomes


@functools.cache
def published(dataset: str, prior: float, method: object) -> Accuracy | None:
    """Returns the mean and standard deviation in the paper's Table 1 or 2, if it has this cell.

    Wang, Feng, Jiang, Niu, Zhang and Sugiyama, "Binary Classification with Confidence Difference",
    NeurIPS 2023.
    """
    text = resources.files(__package__).joinpath("published.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        if (row["dataset"], float(row["prior"]), row["method"]) == (dataset, prior, method):
            return Accuracy(float(row["mean"]), float(row["std"]), ())
    return None


def blocks(outcomes: Sequence[Outcome]) -> Iterator[Block]:
    """Yields the blocks in which something was run."""
    for _, block in itertools.groupby(outcomes, lambda outcome: outcome.labels[:-2]):
        rows = [list(row) for _, row in itertools.groupby(block, lambda o: o.labels[-2])]
        if any(outcome.result for row in rows for outcome in row):
            yield rows


def drawable(outcomes: Sequence[Outcome]) -> list[Block]:
    """Returns the blocks worth drawing: not those that only share a point with some table."""

    def varies(row: list[Outcome]) -> bool:
        ran = [outcome.config for outcome in row if outcome.result]
        return any(config != ran[0] for config in ran)

    return [block for block in blocks(outcomes) if any(map(varies, block))]
