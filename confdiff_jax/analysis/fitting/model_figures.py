"""All that can be said of one classifier: the summary that is saved with it, and its findings."""

import dataclasses
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from confdiff_jax.analysis.encoders import Encoder, TableEncoder
from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.analysis.fitting.assessment.judges import judge_agreement, judge_warnings
from confdiff_jax.analysis.fitting.assessment.model_judges import lean_warning
from confdiff_jax.analysis.fitting.procedure import Fit, LevelSource
from confdiff_jax.analysis.latent.amounts import AmountsAre, Meaning
from confdiff_jax.held_out import level, records, warnings
from confdiff_jax.held_out.quality import Quality
from confdiff_jax.judgments import AnswerKind
from confdiff_jax.metrics import Estimate

_STRICTER = 1.6  # Than an interval, which pure noise would pass once in forty times.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Summary:
    """`ConfDiffClassifier.summary_` and `fit --json` are `to_json` of this.

    Attributes:
        learner, learner_description: the model's name, and the same in words.
        answers, answers_reason: whether they were taken as picks or amounts, and why.
        amounts_are, amounts_reason: "probabilities", "grades" or "undecided", and why. Both are
            empty for picks.
        level_from: what fixes the share of positives, or None for a model that gives only scores.
        judge_agreement: how often two unflagged judges put one pair in the same order.
        pairs, judges: people's only, if any answered. `model_judges` names the models.
        answers_given, form: how many "pairs", "ratings" or "sets" the `pairs` were made from.
        questions: what the judges were asked, if the files say.
        called_positive: the share of the judged items that the model labels 1.
        anchors: the number of labelled items.
        context: the columns, such as the user, in which both items of a pair have one value.
        leaks: the columns that each predict the answers almost perfectly, so may hold them.
        shrinkage: what the answers were divided by, if they were rescaled.
        epochs, kept_epoch, seconds_per_epoch: of a network, and otherwise 0.
        features, columns: the columns that the model needs, and a line on how each was read.
        reading: the flags that read the fit's files, which `predict` and `evaluate` reuse.
        retired: any other keys that an earlier release stored, which stay in `to_json`.
    """

    quality: Quality
    method: str
    learner: str
    learner_description: str
    answers: AnswerKind
    answers_reason: str
    amounts_are: str
    amounts_reason: str
    prior_given: bool
    level_from: LevelSource | None
    pairs: int
    items: int
    held_out_pairs: int
    judges: int
    model_judges: list[str]
    judge_agreement: Estimate | None
    anchors: int
    context: list[str]
    leaks: list[str]
    shrinkage: float
    epochs: int
    kept_epoch: int
    seconds_per_epoch: float
    features: list[str]
    columns: list[str]
    reading: dict[str, Any]
    answers_given: int
    form: str
    questions: list[str]
    called_positive: float | None
    retired: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, fit: Fit, reading: dict[str, Any]) -> Self:
        problem, held_out = fit.problem, fit.cross_fit.held_out
        answers, learned = problem.judgments, fit.cross_fit.learned
        by_identity = answers.renumbered(problem.identity)
        amounts_are, amounts_reason = fit.meaning or ("", "")
        judges, table = fit.folds.judges, fit.folds.judge_table
        between = judge_agreement(by_identity.take(judges.is_unflagged(answers)))
        found = problem.warnings | judge_warnings(table, answers)
        found |= lean_warning(answers, problem.model_judgments)
        if between and between.value + _STRICTER * (between.high - between.value) < 0.5:
            found |= warnings.OPPOSED_JUDGES
        return cls(
            quality=fit.quality.warning(found),
            method=problem.method,
            learner=problem.learner.name,
            learner_description=problem.learner.description,
            answers=answers.kind,
            answers_reason=answers.kind_reason,
            amounts_are=amounts_are,
            amounts_reason=amounts_reason,
            prior_given=problem.prior is not None,
            level_from=fit.level_from,
            pairs=len(answers),
            items=len(np.unique(by_identity.rows)),
            held_out_pairs=len((held_out.drawn_at_random() or held_out).answers) if held_out else 0,
            judges=int(np.count_nonzero(judges.answers)),
            model_judges=[str(name) for name in table.index[table["is_model"]]],
            judge_agreement=between,
            anchors=len(problem.labels.rows) if problem.labels else 0,
            context=list(problem.grouping.context),
            leaks=problem.leaks,
            shrinkage=float(fit.cross_fit.adjustment.shrinkage),
            epochs=learned.epochs,
            kept_epoch=learned.kept_epoch,
            seconds_per_epoch=fit.final.seconds_per_epoch,
            features=problem.encoder.columns,
            columns=problem.encoder.describe(),
            reading=reading,
            answers_given=answers.count_given(),
            form=answers.form,
            questions=list(answers.question_names),
            called_positive=fit.called_positive,
        )

    def to_json(self) -> dict[str, Any]:
        """Returns one flat dict of plain values, which shares nothing with this record."""
        own = records.to_json(self)
        return own.pop("quality") | own.pop("retired") | own

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        known = cls.__annotations__ | Quality.__annotations__
        retired = {name: value for name, value in saved.items() if name not in known}
        return records.from_json(cls, saved | {"quality": saved, "retired": retired})

    def describe_amounts(self) -> str:
        """Returns what the amounts were taken to be, and why. It is empty for picks."""
        meaning = Meaning(cast(AmountsAre, self.amounts_are), self.amounts_reason)
        return meaning.describe() if self.amounts_are else ""


class ModelFigures(NamedTuple):
    """What is saved with a model, and its `fit`, which a loaded model lacks."""

    summary: Summary
    encoder: Encoder
    judges: pd.DataFrame
    fit: Fit | None = None

    @property
    def findings(self) -> Findings:
        """Returns the figures that advice needs. Only with the `fit` do they hold a forecast."""
        summary, quality = self.summary, self.summary.quality
        table = self.encoder if isinstance(self.encoder, TableEncoder) else TableEncoder({})
        kinds = {name: type(kind).__name__.lower() for name, kind in table.kinds.items()}
        leaks = {n: kinds.get(n, "number").replace("ngrams", "text") for n in summary.leaks}
        prior, interval = quality.prior, quality.prior_interval
        is_wrong = prior and level.is_outside(prior, interval)
        return Findings(
            purpose="classifier",
            answers=summary.answers_given,
            form=summary.form,
            items=summary.items,
            judges=summary.judges,
            learned=quality.learned,
            agreement=quality.agreement,
            judge_agreement=summary.judge_agreement,
            forecast=self.fit.forecast if self.fit else None,
            warnings=quality.warnings,
            could_use_encoder=bool(table.media and not table.pretrained),
            labels=summary.anchors,
            labels_are_opposed=quality.labels_are_opposed,
            leaks=leaks,
            accuracy=None if summary.retired.get("accuracy_is_lower_bound") else quality.accuracy,
            positives=None if prior is None else Estimate(prior, *interval),
            called_positive=summary.called_positive,
            level_from=summary.level_from,
            prior_is_doubtful=bool(is_wrong) if summary.prior_given else quality.level_is_open,
            only_ranks=summary.answers == "picks" or summary.amounts_are == "grades",
            within_groups=bool(summary.context),
        )
