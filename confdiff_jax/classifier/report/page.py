"""Gathering the report's parts, and filling in its template."""

import re
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup, escape

from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.classifier.report import advice, influence
from confdiff_jax.classifier.report.contradictions import contradictions
from confdiff_jax.classifier.report.showing import Showcase, Shown
from confdiff_jax.encoders.scaling import sample
from confdiff_jax.fitting.cross_fitting import scores_at
from confdiff_jax.fitting.procedure import Fit
from confdiff_jax.latent.posterior import threads_for
from confdiff_jax.tables import Column

_EXTREME_ITEMS, _CONTRADICTED_ANSWERS = 5, 10
_MOST_ITEMS_SCORED = 20_000
_FLAGGED_JUDGES_SHOWN, _OTHER_JUDGES_SHOWN = 25, 8


class Contradicted(NamedTuple):
    """An answer that put `ahead` above `behind`, where the other answers say the opposite."""

    place: str
    judge: str | int | None
    ahead: Shown
    behind: Shown


def render(
    model: FittedModel,
    fit: Fit | None,
    *,
    ids: Column | None = None,
    pair_names: Sequence[str] | None = None,
) -> str:
    """Returns the page. Without the `fit`, it leaves out the parts that need the answers."""
    parts: dict[str, Any] = dict.fromkeys(("curve", "columns", "words", "extremes", "contradicted"))
    if fit and model.summary.quality.learned:
        with threads_for(len(fit.folds.problem.features)):
            parts = _from_the_answers(model, fit, ids, pair_names)
    is_model = model.judges.index.astype(str).isin(model.summary.model_judges)
    judges = model.judges[(model.judges["answers"] > 0) & ~is_model]
    judges = judges.sort_values("answers", ascending=False, kind="stable").reset_index()
    is_flagged = judges["flag"] != ""
    flagged, others = (list(judges[part].itertuples()) for part in (is_flagged, ~is_flagged))
    listed = flagged[:_FLAGGED_JUDGES_SHOWN] + others[:_OTHER_JUDGES_SHOWN]
    unlisted = flagged[_FLAGGED_JUDGES_SHOWN:] + others[_OTHER_JUDGES_SHOWN:]

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "percent": advice.percent,
        "thousands": "{:,}".format,
        "flags": _with_flags_as_code,
    }
    template = resources.files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        summary=model.summary,
        quality=model.summary.quality,
        verdict=advice.verdict(model.summary),
        steps=advice.next_steps(model.summary, parts["curve"], len(flagged)),
        outlook=parts["curve"] and advice.outlook(parts["curve"], model.summary),
        judges={"listed": listed, "unlisted": unlisted, "flagged": len(flagged)},
        **parts,
    )


def _with_flags_as_code(text: str) -> Markup:
    return Markup(re.sub(r"--[a-z]+", r"<code>\g<0></code>", str(escape(text))))


def _from_the_answers(
    model: FittedModel, fit: Fit, ids: Column | None, pair_names: Sequence[str] | None
) -> dict[str, Any]:
    problem = fit.folds.problem
    judged = np.unique(problem.judgments.rows)
    judged = judged[np.sort(np.unique(problem.identity[judged], return_index=True)[1])]
    judged = judged[sample(len(judged), _MOST_ITEMS_SCORED)]
    scores = scores_at(model.scorer, problem.features, judged)
    columns = influence.of_columns(model, problem.features, judged)
    showcase = Showcase(problem, ids, [column.name for column in columns])
    by_score, count = judged[np.argsort(scores)], min(_EXTREME_ITEMS, len(judged) // 2)
    return {
        "curve": fit.learning_curve,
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
