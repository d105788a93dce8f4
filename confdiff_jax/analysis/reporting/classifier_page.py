"""The report on a classifier: how far to trust it, for a reader who is no statistician."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.encoders.scaling import sample
from confdiff_jax.analysis.fitting.cross_fitting import scores_at
from confdiff_jax.analysis.fitting.procedure import Fit
from confdiff_jax.analysis.latent.posterior import threads_for
from confdiff_jax.analysis.reporting import influence, methods, model_judges, pages
from confdiff_jax.analysis.reporting.advice import advise
from confdiff_jax.analysis.reporting.contradictions import contradictions
from confdiff_jax.analysis.reporting.showing import Showcase
from confdiff_jax.analysis.tables import Column

if TYPE_CHECKING:
    from confdiff_jax.classifier.fitted_model import FittedModel

_EXTREME_ITEMS, _CONTRADICTED_ANSWERS = 5, 10
_MOST_ITEMS_SCORED = 20_000


def render(
    model: "FittedModel",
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
    found = model.findings(fit)
    return pages.render(
        "classifier.html",
        source=source,
        questions=[source.question] if source.question else summary.questions,
        summary=summary,
        found=found,
        advice=advise(found, source.circumstances),
        judges=pages.people(model.judges),
        model_judges=model_judges.of_fit(fit) if fit else [],
        showcase=fit and Showcase(items, ids, fit.folds.problem.item_rows),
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
        "contradicted": list(_contradicted(fit, showcase, pair_names)),
    }


def _contradicted(
    fit: Fit, showcase: Showcase, pair_names: Sequence[str] | None
) -> Iterator[dict[str, Any]]:
    """Yields answers that put one item `ahead` of another, where the rest say the opposite."""
    problem, answers = fit.folds.problem, fit.folds.problem.judgments
    # With a context, such as the user, one item's rows may rightly differ, so they stay apart.
    merged = answers if problem.grouping.context else answers.renumbered(problem.identity)
    for position in contradictions(
        merged, fit.folds.judge_estimates.judges, problem.seed, _CONTRADICTED_ANSWERS
    ):
        behind, ahead = answers.rows[position][:: 1 if answers.answer[position] > 0 else -1]
        row = answers.source_row[position]
        yield {
            "place": answers.where(position) if pair_names is None else pair_names[row],
            "judge": (*answers.judge_names, None)[answers.judge[position]],
            "ahead": showcase.show(ahead),
            "behind": showcase.show(behind),
        }
