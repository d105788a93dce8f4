"""The report on a classifier: how far to trust it, for a reader who is no statistician."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from confdiff_jax.encoders import Encoder, ItemRows
from confdiff_jax.encoders.scaling import sample
from confdiff_jax.fitting.cross_fitting import scores_at
from confdiff_jax.fitting.procedure import Fit
from confdiff_jax.latent.posterior import threads_for
from confdiff_jax.reporting import influence, methods, model_judges, pages
from confdiff_jax.reporting.advice import advise
from confdiff_jax.reporting.contradictions import contradictions
from confdiff_jax.reporting.showing import Showcase, Shown
from confdiff_jax.reporting.summary import Summary
from confdiff_jax.tables import Column

_EXTREME_ITEMS, _CONTRADICTED_ANSWERS = 5, 10
_MOST_ITEMS_SCORED = 20_000


class Model(Protocol):
    """The parts of a `FittedModel` that the page describes."""

    @property
    def summary(self) -> Summary: ...
    @property
    def encoder(self) -> Encoder: ...
    @property
    def judges(self) -> pd.DataFrame: ...


class Contradicted(NamedTuple):
    """An answer that put `ahead` above `behind`, where the other answers say the opposite."""

    place: str
    judge: str | int | None
    ahead: Shown
    behind: Shown


def render(
    model: Model,
    fit: Fit | None,
    source: pages.Source,
    *,
    ids: Column | None = None,
    pair_names: Sequence[str] | None = None,
    shows_items: bool = True,
) -> str:
    """Returns the page. Without the `fit`, it leaves out the parts that need the answers.

    Unless it `shows_items`, it has their `ids`, and none of their cells or pictures.
    """
    summary, parts = model.summary, dict.fromkeys(("columns", "words", "extremes", "contradicted"))
    items = fit.folds.problem.items if fit and shows_items else None
    if fit and summary.quality.learned:
        with threads_for(len(fit.folds.problem.features)):
            parts = _from_the_answers(fit, items, ids, pair_names)
    found = summary.findings(model.encoder, fit.outlook if fit else None)
    checked = []
    if fit and fit.folds.problem.model_judgments:
        showcase = Showcase(items, ids, fit.folds.problem.item_rows)
        checked = model_judges.with_items(model_judges.of_fit(fit), showcase)
    return pages.render(
        "classifier.html",
        source=source,
        questions=[source.question] if source.question else summary.questions,
        summary=summary,
        quality=summary.quality,
        found=found,
        advice=advise(found, source.circumstances),
        judges=pages.JudgeList.of(model.judges, summary.model_judges),
        model_judges=checked,
        methods=methods.of_model(summary, model.encoder),
        shows_items=shows_items,
        **parts,
    )


def _from_the_answers(
    fit: Fit, items: ItemRows | None, ids: Column | None, pair_names: Sequence[str] | None
) -> dict[str, Any]:
    problem, scorer = fit.folds.problem, fit.final.scorers[0]
    judged = np.unique(problem.judgments.rows)
    judged = judged[np.sort(np.unique(problem.identity[judged], return_index=True)[1])]
    judged = judged[sample(len(judged), _MOST_ITEMS_SCORED)]
    scores = scores_at(scorer, problem.features, judged)
    columns = influence.of_columns(problem.encoder, scorer, problem.features, judged)
    first = [*(column.name for column in columns), *problem.encoder.columns]
    showcase = Showcase(items, ids, problem.item_rows, columns=first)
    by_score, count = judged[np.argsort(scores)], min(_EXTREME_ITEMS, len(judged) // 2)
    return {
        "columns": columns,
        "words": influence.of_words(problem, judged, scores),
        "extremes": {
            "Highest": [showcase.show(row) for row in by_score[::-1][:count]],
            "Lowest": [showcase.show(row) for row in by_score[:count]],
        },
        "contradicted": _contradicted(fit, showcase, pair_names),
    }


def _contradicted(
    fit: Fit, showcase: Showcase, pair_names: Sequence[str] | None
) -> list[Contradicted]:
    problem, found = fit.folds.problem, []
    answers = problem.judgments
    # With a context, such as the user, one item's rows may rightly differ, so they stay apart.
    merged = answers if problem.grouping.context else answers.renumbered(problem.identity)
    for position in contradictions(
        merged, fit.folds.roster.judges, problem.seed, _CONTRADICTED_ANSWERS
    ):
        behind, ahead = answers.rows[position][:: 1 if answers.answer[position] > 0 else -1]
        place = (
            answers.where(position)
            if pair_names is None
            else pair_names[answers.source_row[position]]
        )
        judge = (*answers.judge_names, None)[answers.judge[position]]
        found.append(Contradicted(place, judge, showcase.show(ahead), showcase.show(behind)))
    return found
