"""All that can be said of one classifier."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax.analysis.encoders import Encoder, TableEncoder
from confdiff_jax.analysis.encoders.scaling import sample
from confdiff_jax.analysis.fitting.assessment import influence
from confdiff_jax.analysis.fitting.assessment.contradictions import contradictions
from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.analysis.fitting.cross_fitting import scores_at
from confdiff_jax.analysis.fitting.procedure import Fit
from confdiff_jax.analysis.fitting.summary import Summary
from confdiff_jax.analysis.latent.solving import threads_for
from confdiff_jax.held_out import level
from confdiff_jax.metrics import Estimate

_MOST_ITEMS_SCORED = 20_000


class Details(NamedTuple):
    """What the model goes by, and where the answers go against it.

    Attributes:
        by_score: rows of the judged items' features, the lowest score first.
        contradicted: positions of the answers that the others contradict, the clearest first.
    """

    columns: list[influence.ColumnInfluence]
    words: list[influence.WordInfluence]
    by_score: np.ndarray
    contradicted: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class ModelFigures:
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
        prior_is_doubtful = quality.level_is_open
        if summary.prior_given and prior:
            prior_is_doubtful = level.is_outside(prior, interval)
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
            prior_is_doubtful=bool(prior_is_doubtful),
            only_ranks=summary.answers == "picks" or summary.amounts_are == "grades",
            within_groups=bool(summary.context),
        )

    def details(self) -> Details | None:
        """Returns None for a model that was loaded, or that learned nothing."""
        if not (self.fit and self.summary.quality.learned):
            return None
        problem, scorer = self.fit.folds.problem, self.fit.final.scorers[0]
        answers, judges = problem.judgments, self.fit.folds.judge_estimates.judges
        judged = np.unique(answers.rows)
        judged = judged[np.sort(np.unique(problem.identity[judged], return_index=True)[1])]
        judged = judged[sample(len(judged), _MOST_ITEMS_SCORED)]
        # With a context, such as the user, one item's rows may rightly differ, so they stay apart.
        merged = answers if problem.grouping.context else answers.renumbered(problem.identity)
        turned = judges.turned(answers)
        with threads_for(len(problem.features)):
            scores = scores_at(scorer, problem.features, judged)
            return Details(
                influence.of_columns(problem.encoder, scorer, problem.features, judged, turned),
                influence.of_words(problem, judged, scores),
                judged[np.argsort(scores)],
                contradictions(merged, judges, problem.seed),
            )
