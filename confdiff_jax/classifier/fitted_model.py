"""The fitted model. Predicting, saving and the report use only this."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from confdiff_jax._held_out import sigmoid
from confdiff_jax.classifier.summary import Summary
from confdiff_jax.encoders import Encoder, ItemRows
from confdiff_jax.encoders.encoder import with_model_at
from confdiff_jax.encoders.equality import Sketch
from confdiff_jax.fitting.calibration import Calibration
from confdiff_jax.fitting.procedure import Fit
from confdiff_jax.fitting.settings import Settings
from confdiff_jax.learners.learner import Scorer


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel:
    """Items go through the encoder, the scorer and the calibration, and come out as log-odds.

    Attributes:
        judges: a row for each judge.
        sketch: recognises the items that it was fitted on.
        parameters: the estimator's, as JSON values.
    """

    encoder: Encoder
    scorer: Scorer
    calibration: Calibration
    judges: pd.DataFrame
    summary: Summary
    sketch: Sketch
    parameters: dict[str, Any]

    @classmethod
    def of(cls, fit: Fit, settings: Settings, reading: dict[str, Any] | None = None) -> Self:
        """Keeps what outlives a fit. `reading` has the flags that read its files."""
        problem = fit.folds.problem
        parameters = {name: _plain(value) for name, value in vars(settings).items()}
        return cls(
            encoder=problem.encoder,
            scorer=fit.final.scorers[0],
            calibration=fit.calibration,
            judges=fit.judges.table(problem.judgments.judge_names),
            summary=Summary.of(fit, reading or {}),
            sketch=problem.sketch,
            parameters={**parameters, "method": getattr(settings.method, "name", settings.method)},
        )

    def with_encoder_at(self, name: str | Path | None) -> Self:
        """Returns the model with its pretrained encoder under a new name, if one is given."""
        if name is None:
            return self
        return dataclasses.replace(self, encoder=with_model_at(self.encoder, str(name)))

    def log_odds(self, items: ItemRows) -> np.ndarray:
        """Returns each item's log-odds of being positive."""
        return self.calibration(self.scorer.score(self.encoder.transform(items)))

    def probability(self, items: ItemRows) -> np.ndarray:
        """Returns each item's probability of being positive."""
        return sigmoid(self.log_odds(items))

    def expected_answers(self, log_odds: np.ndarray) -> np.ndarray:
        """Returns the difference that the judges would give, for `(n, 2)` log-odds of pairs."""
        return self.summary.shrinkage * np.diff(sigmoid(self.uncalibrated(log_odds)))[:, 0]

    def uncalibrated(self, log_odds: np.ndarray) -> np.ndarray:
        """Returns log-odds as the judges' amounts had them, before any labels steepened them."""
        if self.summary.answers == "picks" or self.calibration.slope == 1:
            return log_odds
        return log_odds / self.calibration.slope + self.calibration.threshold


def _plain(value: Any) -> Any:
    """Returns a parameter as a JSON value. A module or a generator has none."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    return value if isinstance(value, str | int | float) else None
