"""The targets of `confdiff reproduce`, declared as data. This module does not import JAX."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from confdiff_jax.errors import InputError
from confdiff_jax.study.config import Config


class Variant(NamedTuple):
    """A row or a column: its heading, and the config fields that it sets."""

    label: str
    settings: Mapping[str, Any]


class Cell(NamedTuple):
    """One experiment, and its place in the table."""

    prior: float
    row: Variant
    column: Variant
    config: Config


@dataclasses.dataclass(frozen=True, kw_only=True)
class Target:
    """A table with one block of rows and columns for each prior.

    Attributes:
        base: the config fields of all cells. A column's win over these, and a row's over both.
        forced: fields from the command line, which win over all others.
        reference: a method whose published figures stand above the rows.
    """

    name: str
    title: str
    base: Mapping[str, Any]
    priors: tuple[float, ...]
    rows: tuple[Variant, ...]
    columns: tuple[Variant, ...]
    forced: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    reference: str | None = None

    def cells(self) -> Iterator[Cell]:
        """Yields cells that share a labeller and a compilation one after another."""
        for column, row, prior in itertools.product(self.columns, self.rows, self.priors):
            settings = {**self.base, **column.settings, **row.settings, **self.forced}
            yield Cell(prior, row, column, Config(prior=prior, **settings))

    def narrowed(
        self,
        *,
        datasets: Sequence[str] = (),
        methods: Sequence[str] = (),
        priors: Sequence[float] = (),
        **forced: Any,
    ) -> Self:
        """Keeps only the named parts. A method that the table lacks joins it as another row."""
        present = {
            column.label: {**self.base, **column.settings}["dataset"] for column in self.columns
        }
        if missing := set(datasets) - set(present.values()):
            known = ", ".join(dict.fromkeys(present.values()))
            raise InputError(f"{self.name} has no data set {min(missing)!r}. It has {known}.")
        known_methods = {row.settings["method"] for row in self.rows}
        rows = (
            *(row for row in self.rows if not methods or row.settings["method"] in methods),
            *_methods(*(name for name in dict.fromkeys(methods) if name not in known_methods)),
        )
        return dataclasses.replace(
            self,
            priors=tuple(dict.fromkeys(priors)) or self.priors,
            rows=rows,
            columns=tuple(c for c in self.columns if not datasets or present[c.label] in datasets),
            forced={**self.forced, **{k: v for k, v in forced.items() if v is not None}},
        )

    def widened(self, other: "Target") -> Self:
        """Returns this table with the priors and rows of a narrowed one added."""
        rows = (*self.rows, *(row for row in other.rows if row not in self.rows))
        priors = tuple(sorted({*self.priors, *other.priors}))
        return dataclasses.replace(self, rows=rows, priors=priors, forced=other.forced)


def _methods(*names: str) -> tuple[Variant, ...]:
    return tuple(Variant(name, {"method": name}) for name in names)


_IMAGES = (
    Variant("MNIST", {"dataset": "mnist"}),
    Variant("Kuzushiji", {"dataset": "kmnist"}),
    Variant("Fashion", {"dataset": "fashion"}),
)
_UCI = (
    Variant("Optdigits", {"dataset": "optdigits"}),
    Variant("USPS", {"dataset": "usps"}),
    Variant("Pendigits", {"dataset": "pendigits"}),
    Variant("Letter", {"dataset": "letter"}),
)
_PRIORS = (0.2, 0.5, 0.8)
MATCH = Variant("confdiff-match", {"method": "confdiff-match"})
MATCH_NO_PRIOR = Variant("confdiff-match, no prior", {"method": "confdiff-match", "no_prior": True})
ABS, ORACLE = _methods("confdiff-abs", "oracle-hard")

_ALL = (
    Target(
        name="beyond",
        title="Difference matching against the paper's best method, under the fast recipe",
        base={"preset": "fast"},
        priors=_PRIORS,
        rows=(ABS, MATCH, MATCH_NO_PRIOR, ORACLE),
        columns=(*_IMAGES, Variant("CIFAR-10", {"dataset": "cifar10", "seeds": 2}), *_UCI),
        reference="confdiff-abs",
    ),
    Target(
        name="judges",
        title="Imperfect judges on Letter, under the fast recipe",
        base={"preset": "fast", "dataset": "letter"},
        priors=(0.2,),
        rows=(ABS, MATCH),
        columns=(
            Variant("c + N(0, 0.3²)", {"additive_noise": 0.3}),
            Variant("c × N(1, 1)", {"multiplicative_noise": 1.0}),
            Variant("a fifth random", {"random_share": 0.2}),
            Variant("c halved", {"shrink": 0.5}),
            Variant("c halved, rescaled", {"shrink": 0.5, "rescale": True}),
            Variant("7 points", {"scale_points": 7}),
            Variant("sorted pairs", {"sort_pairs": True}),
            Variant("prior given as 0.5", {"prior_factor": 2.5}),
        ),
    ),
    Target(
        name="rare",
        title="Rare positives on Letter: 2,000 pairs, c + N(0, 0.3²), under the fast recipe",
        base={"preset": "fast", "pairs": 2000, "additive_noise": 0.3},
        priors=(0.02, 0.05),
        rows=(MATCH_NO_PRIOR,),
        columns=_UCI[-1:],
    ),
    Target(
        name="methods",
        title="Every method on Pendigits, under the settings of the authors' code",
        base={"preset": "release", "seeds": 2},
        priors=(0.5,),
        rows=_methods(
            "confdiff-unbiased",
            "confdiff-relu",
            "confdiff-abs",
            "confdiff-match",
            "bradley-terry",
            "pcomp-unbiased",
            "pcomp-relu",
            "pcomp-abs",
            "pcomp-teacher",
            "binary-biased",
            "noisy-unbiased",
            "rank-pruning",
            "pconf",
            "oracle-hard",
            "oracle-soft",
        ),
        columns=_UCI[2:3],
    ),
)
TARGETS = {target.name: target for target in _ALL}
