"""What a fit found, as far as the advice needs it."""

import dataclasses
from typing import Any, Literal, Self

from confdiff_jax.analysis.fitting.assessment.forecast import Forecast
from confdiff_jax.held_out import records
from confdiff_jax.metrics import Estimate


@dataclasses.dataclass(frozen=True, kw_only=True)
class Findings:
    """The figures of a classifier or of a ranking. A collection stores them as JSON.

    Attributes:
        answers, items: people's answers, and the items that those are about.
        form: what those answers are: "pairs", "ratings" or "sets".
        learned: held-out answers, or labels, are predicted clearly better than by chance.
        agreement: the share of held-out pairs that are put in the judges' order.
        judge_agreement: how often two judges put one pair in the same order.
        warnings: as in `Quality`.
        could_use_encoder: the items have text or pictures, and no pretrained model saw them.
        labels: the number of labelled items that were used.
        leaks: each column that may hold the answers, with its kind.
        positives: the share of positives that was given or estimated, and what the data allow.
        called_positive: the share of the judged items that the model labels 1.
        level_from: as in `Summary`.
        prior_is_doubtful: an estimated prior is vague, or the data contradict a given one.
        only_ranks: the answers are picks or grades, which say nothing of probabilities.
        within_groups: pairs compare items only within groups, such as users or topics.
        in_order: the share of pairs of items that a ranking has in their true order.
        separation: a ranking's scale separation reliability, if it is sound and describes it.
        reliability: its overall reliability, if that is given.
    """

    purpose: Literal["classifier", "ranking"]
    answers: int
    items: int
    learned: bool
    agreement: Estimate | None
    judge_agreement: Estimate | None = None
    form: str = "pairs"
    judges: int = 0
    forecast: Forecast | None = None
    warnings: dict[str, str] = dataclasses.field(default_factory=dict)
    could_use_encoder: bool = False
    labels: int = 0
    labels_are_opposed: bool = False
    leaks: dict[str, str] = dataclasses.field(default_factory=dict)
    accuracy: Estimate | None = None
    positives: Estimate | None = None
    called_positive: float | None = None
    level_from: str | None = None
    prior_is_doubtful: bool = False
    only_ranks: bool = False
    within_groups: bool = False
    in_order: Estimate | None = None
    separation: float | None = None
    reliability: float | None = None

    def to_json(self) -> dict[str, Any]:
        values = records.to_json(self)
        values["outlook"] = values.pop("forecast")  # Collections store it under this older name.
        return values

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return records.from_json(cls, saved | {"forecast": saved.get("outlook")})
