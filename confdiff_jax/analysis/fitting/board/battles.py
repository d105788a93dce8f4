"""`Battles`: answers about systems, with what is known of the outputs that were compared."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import cg

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.latent.graph import design
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.judgments import Judgments

_LEAST_VARIATION = 0.01  # The share of a control's variance that the systems must leave over.


class Control(NamedTuple):
    """Something that judges may like apart from quality, with b's less a's for each answer.

    Differences that are `relative` are divided by the sum of the two, so they lie within ±1.
    """

    name: str
    differences: np.ndarray
    are_relative: bool = False


class Split(NamedTuple):
    """A column of categories, and each answer's position among their `names`."""

    column: str
    names: tuple[str, ...]
    number: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Battles:
    """The `answers` have systems for items. Each array here has an entry for each answer.

    Attributes:
        controls: those to take out of the scores.
        length: that of the texts, if they are there.
    """

    answers: Judgments
    controls: Sequence[Control] = ()
    length: Control | None = None
    split: Split | None = None

    def __post_init__(self) -> None:
        for control in self.controls:
            name = control.name
            if not control.differences.any():
                raise InputError(f"Cannot control for {quote(name)}: it is equal in every pair.")
            if not self.can_control(control):
                raise InputError(
                    f"Cannot control for {quote(name)}: it hardly varies within what is ranked, so "
                    "a liking for it cannot be told from quality. That takes systems with several "
                    "outputs each, which differ in it. If the items are those outputs, name their "
                    "systems' column with --by."
                )

    def can_control(self, control: Control) -> bool:
        """Returns whether people saw it vary between the battles of the same systems."""
        is_used, pairs, laplacian = self._graph
        seen = control.differences[is_used].astype(float)
        left = seen - pairs @ cg(laplacian, pairs.T @ seen, atol=1e-9)[0]
        return bool(left @ left > _LEAST_VARIATION * (seen @ seen))

    @functools.cached_property
    def _graph(self) -> tuple[np.ndarray, sparse.csr_array, sparse.csr_array]:
        """A mask of people's answers about two systems, their design, and its Laplacian."""
        answers = self.answers
        is_used = ~np.isin(answers.judge, answers.model_judges) | answers.are_only_models
        is_used &= answers.rows[:, 0] != answers.rows[:, 1]
        rows, systems = pd.factorize(answers.rows[is_used].ravel())
        pairs = design(rows.reshape(-1, 2), [-1, 1], len(systems)).astype(float)
        return is_used, pairs, pairs.T @ pairs

    def controlled_for(self, controls: Sequence[Control]) -> Judgments:
        """Returns the answers, for a fit with these controls."""
        columns = [each.differences for each in controls]
        return dataclasses.replace(
            self.answers, controls=np.column_stack(columns).astype(np.float32) if columns else None
        )
