"""The report on a classifier: how far to trust it, for a reader who is no statistician."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.model_figures import Details, ModelFigures
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.analysis.reporting import methods, model_judges, pages
from confdiff_jax.analysis.reporting.advice import advise
from confdiff_jax.analysis.reporting.showing import Showcase
from confdiff_jax.analysis.tables import Column
from confdiff_jax.judgments import Judgments

_EXTREME_ITEMS, _CONTRADICTED_ANSWERS = 5, 10


def render(
    model: ModelFigures,
    source: pages.Source,
    *,
    ids: Column | None = None,
    pair_names: Sequence[str] | None = None,
    shows_items: bool = True,
) -> str:
    """Returns the page. Without the model's `fit`, it leaves out the parts that need the answers.

    Unless it `shows_items`, it has their `ids`, and none of their cells or pictures.
    """
    summary, fit, found = model.summary, model.fit, model.findings
    parts = dict.fromkeys(("columns", "words", "extremes", "contradicted"))
    items = fit.folds.problem.items if fit and shows_items else None
    if fit and (details := model.details()):
        parts = _from_the_answers(fit.folds.problem, details, items, ids, pair_names)
    return pages.render(
        "classifier.html",
        source=source,
        questions=[source.question] if source.question else summary.questions,
        summary=summary,
        found=found,
        advice=advise(found, source.circumstances),
        judges=pages.people(model.judges),
        model_judges=model_judges.verdicts(fit.model_checks if fit else []),
        showcase=fit and Showcase(items, ids, fit.folds.problem.item_rows),
        methods=methods.of_model(summary, model.encoder),
        shows_items=shows_items,
        **parts,
    )


def _from_the_answers(
    problem: Problem,
    details: Details,
    items: ItemRows | None,
    ids: Column | None,
    pair_names: Sequence[str] | None,
) -> dict[str, Any]:
    columns, words, by_score, contradicted = details
    first = [*(column.name for column in columns), *problem.encoder.columns]
    showcase = Showcase(items, ids, problem.item_rows, columns=first)
    count = min(_EXTREME_ITEMS, len(by_score) // 2)
    return {
        "columns": columns,
        "words": words,
        "extremes": {
            "Highest": [showcase.show(row) for row in by_score[::-1][:count]],
            "Lowest": [showcase.show(row) for row in by_score[:count]],
        },
        "contradicted": list(_contradicted(problem.judgments, contradicted, showcase, pair_names)),
    }


def _contradicted(
    answers: Judgments, positions: np.ndarray, showcase: Showcase, pair_names: Sequence[str] | None
) -> Iterator[dict[str, Any]]:
    """Yields answers that put one item `ahead` of another, where the rest say the opposite."""
    for position in positions[:_CONTRADICTED_ANSWERS]:
        behind, ahead = answers.rows[position][:: 1 if answers.answer[position] > 0 else -1]
        row = answers.source_row[position]
        yield {
            "place": answers.where(position) if pair_names is None else pair_names[row],
            "judge": (*answers.judge_names, None)[answers.judge[position]],
            "ahead": showcase.show(ahead),
            "behind": showcase.show(behind),
        }
