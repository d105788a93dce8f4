"""The report on a classifier: how far to trust it, for a reader who is no statistician."""

from collections.abc import Iterator, Sequence

import pandas as pd

from confdiff_jax.analysis.fitting.assessment.judges import people
from confdiff_jax.analysis.fitting.model_figures import ModelFigures
from confdiff_jax.analysis.fitting.procedure import Fit
from confdiff_jax.analysis.reporting import methods, pages
from confdiff_jax.analysis.reporting.advice import advise
from confdiff_jax.analysis.reporting.showing import Showcase

_CONTRADICTED_ANSWERS = 10


def render(
    model: ModelFigures,
    source: pages.Source,
    *,
    ids: pd.Series | None = None,
    pair_names: Sequence[str] | None = None,
    shows_items: bool = True,
) -> str:
    """Returns the page. Without the model's `fit`, it leaves out the parts that need the answers.

    Unless it `shows_items`, it has their `ids`, and none of their cells or pictures.
    """
    fit, found, showcase = model.fit, model.findings, None
    influence = fit.influence() if fit and found.learned else None
    if fit:
        telling = [name for name, *_ in influence.columns] if influence else []
        items, columns = fit.problem.items if shows_items else None, telling + model.encoder.columns
        showcase = Showcase(items, ids, fit.problem.item_rows, columns=columns)
    return pages.render(
        "classifier.html",
        source=source,
        questions=model.summary.questions,
        methods=methods.of_model(model.summary, model.encoder),
        summary=model.summary,
        found=found,
        advice=advise(found, source.circumstances),
        judges=people(model.judges),
        model_checks=fit.model_checks if fit else [],
        showcase=showcase,
        shows_items=shows_items,
        influence=influence,
        contradicted=list(_contradicted(fit, pair_names)) if fit and found.learned else [],
    )


def _contradicted(fit: Fit, pair_names: Sequence[str] | None) -> Iterator[tuple[object, ...]]:
    """Yields each answer's place and judge, the item that it put ahead, and the other."""
    answers = fit.problem.judgments
    for at in fit.contradictions()[:_CONTRADICTED_ANSWERS]:
        behind, ahead = answers.rows[at][:: 1 if answers.answer[at] > 0 else -1]
        place = answers.where(at) if pair_names is None else pair_names[answers.source_row[at]]
        yield place, (*answers.judge_names, None)[answers.judge[at]], ahead, behind
