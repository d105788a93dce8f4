"""The settings of one experiment. This module does not import JAX."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax.dataset import OwnDataset

if TYPE_CHECKING:
    from flax import linen as nn

    from confdiff_jax.training.method import Method

PRESETS = ("paper", "release", "fast")
LABELLER_EPOCHS = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """One experiment. A field left as None takes its preset's value.

    Each field is also a flag of `confdiff run`, whose `--help` explains it. With `out=None`
    nothing is written, so nothing can be resumed.

    `dataset` is a benchmark's name, or your own data: the path of a labelled table, an `.npz` or a
    folder of pictures; a DataFrame; `(X, y)`; or `((X, y), (X_test, y_test))`.
    """

    dataset: Any = "digits"
    prior: float = 0.5
    method: "str | Method | None" = None
    preset: str | None = None
    seeds: int = 5
    seed: int = 0

    # How your own data are read.
    col_label: str | None = None
    ignore: Sequence[str] | None = None
    kinds: Mapping[str, str] | None = None
    picture_size: int | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    # The task.
    pairs: int | None = None
    positive_classes: Sequence[int | str] | None = None
    labeller_epochs: int | None = None
    labeller_items: int | None = None
    test_items: int | None = None

    # What the method is told.
    no_prior: bool = False
    anchors: int = 0
    rescale: bool = False
    pair_share: float = 1.0
    prior_factor: float = 1.0
    multiplicative_noise: float = 0.0
    additive_noise: float = 0.0
    shrink: float = 1.0
    scale_points: int | None = None
    random_share: float = 0.0
    sort_pairs: bool = False

    # Training.
    model: "str | nn.Module | None" = None
    epochs: int | None = None
    batch_size: int | None = None
    lr: float | None = None
    weight_decay: float | None = None
    loss: str = "logistic"
    options: Mapping[str, float] = dataclasses.field(default_factory=dict)
    tune: bool = False
    schedule: str | None = None
    held_out: float | None = None
    averaging: float | None = None
    shift: int | None = None
    flip: bool | None = None
    input_noise: float | None = None
    precision: str = "float32"

    # Where it runs. These change no result, beyond rounding.
    devices: int | None = None
    split: str = "auto"
    memory_gb: float | None = None
    data_dir: str | Path | None = None
    mirror: str | None = None
    out: str | Path | None = None
    quiet: bool = False
    tensorboard: bool = False

    def __post_init__(self) -> None:
        if self.out is not None:
            files.check_local(self.out, "--out")
        for names, kind, is_valid, expected in _RANGES:
            for name in names.split():
                value = getattr(self, name)
                if value is None and getattr(Config, name) is None:
                    continue
                number = numbers.Integral if kind is int else numbers.Real
                if not (isinstance(value, number) and math.isfinite(value) and is_valid(value)):
                    raise InputError(f"{flag(name)} must be {expected}, not {value!r}.")
                object.__setattr__(self, name, kind(value))  # NumPy's numbers are not JSON.
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (*choices, getattr(Config, name)):
                raise InputError(
                    f"{flag(name)} must be one of {', '.join(choices)}, not {value!r}."
                )
        if not self.prior * self.prior_factor < 1:
            raise InputError("--prior times --prior-factor must stay below 1.")
        if not self.has_own_data:
            if given := [name for name in READING_FIELDS if getattr(self, name)]:
                raise InputError(f"{flag(given[0])} is for your own data, not {self.dataset}.")
            object.__setattr__(self, "preset", self.preset or "paper")
            object.__setattr__(self, "labeller_epochs", self.labeller_epochs or LABELLER_EPOCHS)
        elif isinstance(self.dataset, OwnDataset) and self.preset is None:
            # The paper's ResNet would take days on a CPU.
            object.__setattr__(self, "preset", "fast" if self.dataset.items.ndim > 2 else "paper")

    @property
    def has_own_data(self) -> bool:
        """Whether `dataset` is anything but the name of a benchmark."""
        from confdiff_jax.papers.datasets import is_benchmark  # Slow for commands that run none.

        return not is_benchmark(self.dataset)

    @property
    def seed_numbers(self) -> range:
        """The seeds that run side by side."""
        return range(self.seed, self.seed + self.seeds)


JUDGE_FIELDS = ("multiplicative_noise", "additive_noise", "shrink", "scale_points", "random_share")
READING_FIELDS = ("col_label", "ignore", "kinds", "picture_size", "sheet", "decimal", "encoding")
PLACEMENT_FIELDS = (
    "devices",
    "split",
    "memory_gb",
    "data_dir",
    "mirror",
    "out",
    "quiet",
    "tensorboard",
)

_RANGES: tuple[tuple[str, type, Callable[[Any], bool], str], ...] = (
    ("prior", float, lambda x: 0 < x < 1, "between 0 and 1, both excluded"),
    ("pair_share shrink", float, lambda x: 0 < x <= 1, "above 0 and at most 1"),
    ("random_share", float, lambda x: 0 <= x <= 1, "from 0 to 1"),
    ("held_out averaging", float, lambda x: 0 <= x < 1, "at least 0 and below 1"),
    ("lr prior_factor memory_gb", float, lambda x: x > 0, "above 0"),
    (
        "weight_decay multiplicative_noise additive_noise input_noise",
        float,
        lambda x: x >= 0,
        "0 or more",
    ),
    (
        "seeds pairs epochs batch_size labeller_epochs devices picture_size",
        int,
        lambda x: x >= 1,
        "a whole number, 1 or more",
    ),
    ("labeller_items test_items scale_points", int, lambda x: x >= 2, "a whole number, 2 or more"),
    ("seed anchors shift", int, lambda x: 0 <= x < 2**31, "a whole number from 0 to 2³¹ − 1"),
)
_CHOICES = {
    "preset": PRESETS,
    "schedule": ("constant", "cosine"),
    "precision": ("float32", "bfloat16"),
    "split": ("auto", "batch", "seeds"),
    # The 0-1 loss has no gradient, so it can score a model but not train one.
    "loss": ("logistic", "sigmoid", "hinge", "squared"),
}


def flag(name: str) -> str:
    """Returns the flag that sets a field."""
    return "--" + name.replace("_", "-").replace("kinds", "kind")
