"""The fitted model. Predicting, saving and the report use only this."""

import dataclasses
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.sample import sigmoid
from confdiff_jax.analysis.encoders import Encoder, ItemRows, TableEncoder
from confdiff_jax.analysis.encoders.equality import Sketch
from confdiff_jax.analysis.encoders.kinds import Embedding
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.calibration import Calibration
from confdiff_jax.analysis.fitting.learners.learner import Scorer
from confdiff_jax.analysis.fitting.model_figures import ModelFigures, Summary
from confdiff_jax.analysis.fitting.procedure import Fit
from confdiff_jax.analysis.fitting.score_scale import ScoreScale
from confdiff_jax.analysis.tables import frames, origins, pictures
from confdiff_jax.held_out.warnings import NO_CUT


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel:
    """Items go through the encoder, the scorer and the calibration, and come out as log-odds.

    Where nothing backs the calibration, the model gives only scores.

    Attributes:
        scale: puts the scorer's output on the scale of a ranking instead.
        judges: a row for each judge.
        sketch: a compact fingerprint of the training items, to recognise them later.
        parameters: the estimator's arguments, as JSON values.
    """

    encoder: Encoder
    scorer: Scorer
    calibration: Calibration
    scale: ScoreScale
    judges: pd.DataFrame
    summary: Summary
    sketch: Sketch
    parameters: dict[str, Any]

    @classmethod
    def of(cls, fit: Fit, reading: dict[str, Any] | None = None) -> Self:
        """Keeps the parts of a fit that predicting and reporting need.

        `reading` holds the flags, such as `--scale`, with which the files of answers were read.
        """
        problem, settings = fit.problem, fit.problem.settings
        parameters = {name: _plain(value) for name, value in vars(settings).items()}
        return cls(
            encoder=problem.encoder,
            scorer=fit.final.scorers[0],
            calibration=fit.calibration,
            scale=fit.scale,
            judges=fit.folds.judge_table,
            summary=Summary.of(fit, reading or {}),
            sketch=problem.sketch,
            parameters={**parameters, "method": getattr(settings.method, "name", settings.method)},
        )

    def figures(self, fit: Fit | None = None) -> ModelFigures:
        return ModelFigures(self.summary, self.encoder, self.judges, fit)

    def input_columns(self) -> tuple[int | None, list[str] | None]:
        """Returns the number of the items' columns, and their names. Either is None if absent."""
        if not isinstance(self.encoder, TableEncoder):
            return None, None
        names, kinds = list(self.encoder.kinds), list(self.encoder.kinds.values())
        # The encoder holds an array, and also bare pictures, as one column with a made-up name.
        if names == ["embedding"] and isinstance(kinds[0], Embedding):
            return kinds[0].length, None
        if names == self.encoder.pictures == [pictures.COLUMN]:
            return None, None
        is_numbered = names == [str(number) for number in range(len(names))]
        return len(names), None if is_numbered else names

    def only_text_column(self) -> str | None:
        """Returns the name of the column that the model needs, if that is one column of text."""
        media = self.encoder.media if isinstance(self.encoder, TableEncoder) else {}
        first, *others = self.encoder.columns or [""]
        return first if not others and media.get(first) == "text" else None

    def outputs(self, items: ItemRows) -> np.ndarray:
        """Returns the scorer's output for each item, before any calibration."""
        return self.scorer.score(self._features(items))

    @property
    def code_page(self) -> str | None:
        """How an earlier release's model reads a file that is not in Unicode."""
        return self.summary.retired.get("code_page")

    @property
    def takes_pictures(self) -> bool:
        return not isinstance(self.encoder, TableEncoder) or bool(self.encoder.pictures)

    @property
    def has_cut(self) -> bool:
        """Whether a prior, labels or differences of probabilities show where yes begins."""
        return self.summary.level_from is not None

    def scores(self, items: ItemRows) -> dict[str, np.ndarray]:
        """Returns each item's `score`, `low` and `high`."""
        features = self._features(items)
        return self.scale.with_intervals(self.scorer.score(features), features)

    def log_odds(self, items: ItemRows) -> np.ndarray:
        """Returns each item's log-odds of being positive."""
        if not self.has_cut:
            raise InputError(NO_CUT["no cut"])
        return self.calibration(self.outputs(items))

    def predictions(
        self, items: ItemRows, threshold: float | None = None, *, with_scores: bool = False
    ) -> dict[str, np.ndarray]:
        """Returns the columns that `confdiff predict` writes. With no cut, those are the scores."""
        features, columns = self._features(items), {}
        outputs = self.scorer.score(features)
        if self.has_cut:
            probability = sigmoid(self.calibration(outputs))
            columns["probability"] = probability.astype(np.float32)
            is_yes = probability >= (0.5 if threshold is None else threshold)
            columns["label"] = is_yes.astype(int)
        if with_scores or not self.has_cut:
            scores = self.scale.with_intervals(outputs, features)
            columns |= {name: values.astype(np.float32) for name, values in scores.items()}
        return columns

    def expected_answers(self, outputs: np.ndarray) -> np.ndarray:
        """Returns the difference that the judges would give, for `(n, 2)` outputs of pairs."""
        if self.summary.answers == "picks":
            return np.diff(sigmoid(self.calibration(outputs)))[:, 0]
        return self.summary.shrinkage * self.scale.gaps(outputs)

    def _features(self, items: ItemRows) -> Features:
        for name in self.summary.context:
            if (
                isinstance(items, pd.DataFrame)
                and name in self.encoder.columns
                and not frames.match(frames.of_caller(items), name)
            ):
                raise InputError(
                    f"The model needs {name!r}, which both items of each pair shared when it was "
                    f"fitted. Add that column to the pairs or to {origins.source(items)}, or fit "
                    f"again with --ignore {shlex.quote(name)}."
                )
        return self.encoder.transform(items)


def _plain(value: Any) -> Any:
    """Returns a parameter as a JSON value, or None for a module or a random generator."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    return value if isinstance(value, str | int | float) else None
