"""What a target is: a grid of experiments. This module does not import JAX."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from confdiff_jax._support.errors import InputError
from confdiff_jax.papers.config import Config


class Variant(NamedTuple):
    """A point on an axis: its label, and the config fields that it sets.

    A `yardstick` is shown for comparison, and does not compete for the best figure. A `remark`
    follows the label in a table.
    """

    label: str
    settings: Mapping[str, Any]
    yardstick: bool = False
    remark: str = ""


class Axis(NamedTuple):
    """The variants of one config field, which each of them sets."""

    heading: str
    field: str
    variants: tuple[Variant, ...]

    @classmethod
    def of(cls, heading: str, field: str, values: Iterable[Any], form: str = "{}") -> Self:
        """Returns an axis whose variants set nothing else."""
        return cls(heading, field, tuple(Variant(form.format(v), {field: v}) for v in values))

    @property
    def values(self) -> list[Any]:
        """Each variant's value of the field."""
        return [variant.settings[self.field] for variant in self.variants]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Target:
    """A table or a figure, with a cell for each combination of its axes' variants.

    Attributes:
        base: the config fields of all cells.
        axes: the last runs across a table or a panel, the one before it down, and any others make
            its blocks or panels. The first is the prior.
            Where two set the same field, the earlier one wins.
        forced: fields from the command line, which win over all others.
        picture: how it is drawn, besides being tabulated.
        measure: "accuracy", or the name of a diagnostic of which less is better.
        published: "beside" shows each cell's published figure, and "above" heads each block with
            the paper's best method.
    """

    name: str
    title: str
    base: Mapping[str, Any]
    axes: tuple[Axis, ...]
    forced: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    picture: Literal["lines", "heat maps", "log-log"] | None = None
    measure: str = "accuracy"
    published: Literal["beside", "above"] | None = None

    def cells(self) -> list[tuple[tuple[Variant, ...], Config]]:
        """Returns each cell's variant on each axis, and its config, in reading order."""
        cells = []
        for place in itertools.product(*(axis.variants for axis in self.axes)):
            settings = dict(self.base)
            for variant in reversed(place):
                settings |= variant.settings
            cells.append((place, Config(**{**settings, **self.forced})))
        return cells

    def configs(self) -> list[Config]:
        """Returns each config once, with those that share data and a compilation together."""
        groups: dict[Any, dict[Any, list[Config]]] = {}
        for _, config in self.cells():
            group = groups.setdefault(config.dataset, {}).setdefault(config.method, [])
            if config not in group:
                group.append(config)
        return [config for own in groups.values() for group in own.values() for config in group]

    def narrowed(
        self,
        *,
        datasets: Sequence[str] = (),
        methods: Sequence[str] = (),
        priors: Sequence[float] = (),
        **forced: Any,
    ) -> Self:
        """Keeps only the named parts. A method or a prior that it lacks joins it."""
        known = dict.fromkeys(config.dataset for _, config in self.cells())
        if lacking := set(datasets) - set(known):
            raise InputError(
                f"{self.name} has no data set {min(lacking)!r}. It has {', '.join(known)}."
            )
        chosen: dict[str, Sequence[Any]] = {"dataset": datasets, "method": methods, "prior": priors}
        return dataclasses.replace(
            self,
            axes=tuple(self._restricted(axis, chosen.get(axis.field, ())) for axis in self.axes),
            forced={**self.forced, **{k: v for k, v in forced.items() if v is not None}},
        )

    def widened(self, narrowed: "Target") -> Self:
        """Returns the whole target, with whatever a narrowed one added."""
        axes = []
        for own, other in zip(self.axes, narrowed.axes, strict=True):
            added = (variant for variant in other.variants if variant not in own.variants)
            axes.append(own._replace(variants=(*own.variants, *added)))
        return dataclasses.replace(self, axes=tuple(axes), forced=narrowed.forced)

    def _restricted(self, axis: Axis, values: Sequence[Any]) -> Axis:
        if not values:
            return axis
        kept = (variant for variant in axis.variants if variant.settings[axis.field] in values)
        new = (value for value in dict.fromkeys(values) if value not in axis.values)
        remark = f" (preset {self.base.get('preset', Config().preset)})" * (axis.field == "method")
        added = (each._replace(remark=remark) for each in Axis.of("", axis.field, new).variants)
        return axis._replace(variants=(*kept, *added))
