"""The report on a classifier: how far to trust it, for a reader who is no statistician."""

from collections.abc import Iterator, Sequence

from confdiff_jax.analysis.fitting.model_figures import Details, ModelFigures
from confdiff_jax.analysis.reporting import methods, model_judges, pages
from confdiff_jax.analysis.reporting.advice import advise
from confdiff_jax.analysis.reporting.showing import Showcase
from confdiff_jax.analysis.tables import Column
from confdiff_jax.judgments import Judgments

_CONTRADICTED_ANSWERS = 10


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
    summary, found, details = model.summary, model.findings, model.details()
    showcase, contradicted = None, None
    if problem := model.fit and model.fit.folds.problem:
        telling = [column.name for column in details.columns] if details else []
        items, columns = problem.items if shows_items else None, telling + problem.encoder.columns
        showcase = Showcase(items, ids, problem.item_rows, columns=columns)
        contradicted = details and list(_contradicted(problem.judgments, details, pair_names))
    return pages.render(
        "classifier.html",
        source=source,
        questions=summary.questions,
        methods=methods.of_model(summary, model.encoder),
        summary=summary,
        found=found,
        advice=advise(found, source.circumstances),
        judges=pages.people(model.judges),
        model_judges=model_judges.verdicts(model.fit.model_checks if model.fit else []),
        showcase=showcase,
        shows_items=shows_items,
        details=details,
        contradicted=contradicted,
    )


def _contradicted(
    answers: Judgments, details: Details, pair_names: Sequence[str] | None
) -> Iterator[tuple[str, object, int, int]]:
    """Yields each answer's place and judge, the item that it put ahead, and the other."""
    for at in details.contradicted[:_CONTRADICTED_ANSWERS]:
        behind, ahead = answers.rows[at][:: 1 if answers.answer[at] > 0 else -1]
        place = answers.where(at) if pair_names is None else pair_names[answers.source_row[at]]
        yield place, (*answers.judge_names, None)[answers.judge[at]], ahead, behind
