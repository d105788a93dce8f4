"""What a method is: a small record that tells the engine what to minimise."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, get_args

import jax
import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.pairs import Examples

Supervision = Literal["confdiff", "signs", "pcomp", "pconf", "labels", "confidences"]
Scores = tuple[jax.Array, ...]
"""One `(n,)` array of logits for each column of the examples."""


class Context(NamedTuple):
    """What a method may use beside the batch.

    Attributes:
        prior: the positive class prior, or None if it is withheld.
        loss: the elementwise `loss(score, label)`.
        options: the method's options, as traced scalars.
        progress: the share of training that is done, from 0 to 1.
        state: what the method's `init` and `after_step` keep.
        score: scores the current batch with other variables, such as a teacher's.
    """

    prior: Any
    loss: Callable[..., jax.Array]
    options: Mapping[str, jax.Array]
    progress: jax.Array
    state: Any
    score: Callable[[Any], Scores]


class LabellerView(NamedTuple):
    """What the simulated labeller knows of n examples. Axis 1 has the two sides of a pair.

    Attributes:
        confidence: `(n, sides)`, its probability that each item is positive.
        labels: `(n, sides)`, true for the items that are positive.
        items: `(n, sides, ...)`, unscaled.
        rng: random numbers that only the seed and the annotation's name decide.
    """

    confidence: np.ndarray
    labels: np.ndarray
    items: np.ndarray
    rng: np.random.Generator


@dataclasses.dataclass(frozen=True, eq=False)
class Method:
    """A way to learn from one kind of data.

    Attributes:
        name: what results and tables call it.
        risk: `risk(scores, batch, context)` returns a scalar, or a scalar and a NamedTuple of
            terms to log. It sees the whole batch on any number of devices, and must honour
            `batch.mask`.
        data: the kind of examples that it learns from.
        needs_prior: whether `context.prior` is required.
        options: the names and defaults of the numbers in `context.options`.
        ranges: the least and the greatest value that an option may have.
        search: the values of each option that tuning tries.
        init: `init(variables)` returns the first `context.state`, which is checkpointed.
        after_step: `after_step(state, variables, options)` returns the next one.
        finalize: `finalize(scores, examples, prior)` returns the decision threshold on the score,
            given the scores of all training examples.
        annotations: by name, functions from a `LabellerView` to `(n, ...)` numbers. They run once,
            in NumPy, and the risk finds their results in `batch.annotations`.
        version: raise it when the method's results change, so that stored ones are not reused.
    """

    name: str
    risk: Callable[[Scores, Examples, Context], Any]
    _: dataclasses.KW_ONLY
    data: Supervision = "confdiff"
    needs_prior: bool = True
    options: Mapping[str, float] = dataclasses.field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = dataclasses.field(default_factory=dict)
    search: Mapping[str, tuple[float, ...]] = dataclasses.field(default_factory=dict)
    init: Callable[[Any], Any] | None = None
    after_step: Callable[[Any, Any, Mapping[str, jax.Array]], Any] | None = None
    finalize: Callable[[Scores, Examples, Any], jax.Array] | None = None
    annotations: Mapping[str, Callable[[LabellerView], Any]] | None = None
    version: int = 1

    def __post_init__(self) -> None:
        if self.data not in get_args(Supervision):
            raise InputError(
                f"Method {self.name!r} asks for data={self.data!r}. "
                f"Choose from {', '.join(get_args(Supervision))}."
            )

    @property
    def uses_labeller(self) -> bool:
        """Whether its examples need the simulated labeller's confidences."""
        return self.data not in ("pcomp", "labels") or bool(self.annotations)

    @property
    def functions(self) -> list[Any]:
        """All the code that it is made of, with None for a hook that it lacks."""
        hooks = [self.risk, self.init, self.after_step, self.finalize]
        return [*hooks, *(self.annotations or {}).values()]

    def options_with(self, chosen: Mapping[str, float]) -> dict[str, float]:
        """Returns the defaults of the options, overridden by the chosen values."""
        if unknown := sorted(set(chosen) - set(self.options)):
            known = ", ".join(self.options) or "none"
            raise InputError(f"{self.name} has no option {unknown[0]!r}. Its options: {known}.")
        for name, value in chosen.items():
            if not math.isfinite(value):
                raise InputError(f"The option {name} must be a finite number, not {value}.")
            low, high = self.ranges.get(name, (-math.inf, math.inf))
            if not low <= value <= high:
                raise InputError(
                    f"The option {name} must be from {low:g} to {high:g}, not {value}."
                )
        return {name: float(value) for name, value in {**self.options, **chosen}.items()}
