"""Rankings as a table, as lines for a terminal, and as JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax.analysis.fitting.calibration import TOO_CLOSE
from confdiff_jax.analysis.fitting.group_means import GroupMeans
from confdiff_jax.analysis.fitting.ranking_figures import RankingFigures, correlations
from confdiff_jax.analysis.reporting import boards, model_judges
from confdiff_jax.analysis.reporting.advice import advise
from confdiff_jax.analysis.reporting.pages import Source
from confdiff_jax.analysis.reporting.words import score
from confdiff_jax.analysis.tables import cells
from confdiff_jax.held_out import records

WHOLE = "(all)"
"""The category of the rows that are about every category together."""

_LINES_ABOUT_GROUPS = 15
_FINDINGS_IN_JSON = ("learned", "agreement", "judge_agreement", "in_order")


def table(rankings: list[RankingFigures], context: Sequence[str] = ()) -> pd.DataFrame:
    """Returns a row for each item and question, the best first, and then any categories' rows."""
    has_groups, parts = any(each.fit.groups.any() for each in rankings), []
    for ranking in rankings:
        assert ranking.names is not None
        fit = ranking.fit
        columns = pd.DataFrame(fit.columns(), fit.rows)
        if has_groups:
            columns.insert(columns.columns.get_loc("se"), "group", fit.groups + 1)
        if ranking.boundary and ranking.boundary.score:
            columns["call"] = ranking.boundary.calls
        columns = columns.iloc[fit.best_first]
        if ranking.board and (categories := ranking.board.categories) is not None:
            categories = categories.drop(columns="id").set_index("row")
            if has_groups:
                categories["group"] = columns["group"]
            columns = pd.concat([columns.assign(category=WHOLE), categories])
        columns = columns.round(4).replace(-0.0, 0.0)
        columns.insert(0, "id", ranking.names.array[columns.index])
        if len(rankings) > 1:
            columns["question"] = ranking.question
        for name in context:
            assert isinstance(ranking.items, pd.DataFrame)
            own = f"context_{name}" if name in columns else name
            columns[own] = ranking.items[name].array[columns.index]
        parts.append(columns)
    return pd.concat(parts, ignore_index=True)


def header_pattern(rows: pd.DataFrame) -> str:
    """Matches the header of this table, or of one from more or fewer answers and labels."""
    of_the_user = rows.columns[rows.columns.get_loc("se") + 1 :]
    ending = "".join(f",{re.escape(n)}" for n in of_the_user if n not in ("call", "category"))
    category = "(,category)?"  # It may be the user's context, or ours from --split.
    return f"id,score,low,high,comparisons(,group)?(,se(,call)?)?{category}{ending}{category}"


def lines(rankings: list[RankingFigures], source: Source) -> Iterator[str]:
    """Yields the advice and the findings of each question."""
    for ranking in rankings:
        if len(rankings) > 1:
            yield f"\n{ranking.question!r}:"
        yield from advise(ranking.findings, source.circumstances).lines()
        yield from model_judges.lines(ranking.model_checks)
        if ranking.board:
            yield from boards.lines(ranking.board)
            yield from about_groups(ranking.by) if ranking.by and len(ranking.by.gaps) == 1 else ()
        elif by := ranking.by:
            means = [f"{name!r} has a mean score of {score(m)}." for name, _, m in by.groups if m]
            yield f"By {by.column!r}, with 95% intervals:"
            for said in (means, list(about_groups(by))):
                yield from (f"  {line}" for line in said[:_LINES_ABOUT_GROUPS])
            if len(means) > _LINES_ABOUT_GROUPS:
                yield "  The rest are in --report and --json."
        if (boundary := ranking.listed.boundary) and boundary.score:
            close = np.sum(boundary.calls == TOO_CLOSE)
            yield f"Yes begins at {score(boundary.score)}. Items too close to call: {close:,}."
        elif boundary and not boundary.are_opposed:
            yield f"Nothing shows where yes begins. {boundary.why_none}"


def about_groups(by: GroupMeans) -> Iterator[str]:
    """Yields a sentence on each gap between two groups, for the terminal and the report."""
    if not all(each.gap for each in by.gaps):
        which = "some" if any(each.gap for each in by.gaps) else "these"
        yield f"The comparisons cannot tell how {which} groups compare: no pairs link them."
    for ahead, behind, gap in by.gaps:
        if gap and gap.low > 0:
            yield f"{ahead!r} is ahead of {behind!r}, by {score(gap)}."
        elif gap:
            yield f"The comparisons cannot tell {ahead!r} from {behind!r}: the gap is {score(gap)}."


def to_json(rankings: list[RankingFigures], rows: pd.DataFrame, source: Source) -> dict[str, Any]:
    """Returns one ranking's figures, or else `questions` with each one's, and `correlations`."""
    if len(rankings) == 1:
        return _json_of(rankings[0], rows, source)
    source = source._replace(question=None)  # Each keeps its own question.
    each = [_json_of(one, rows[rows["question"] == one.question], source) for one in rankings]
    return {"questions": each, "correlations": json.loads(correlations(rankings).to_json())}


def _json_of(ranking: RankingFigures, rows: pd.DataFrame, source: Source) -> dict[str, Any]:
    found, boundary = ranking.findings, ranking.listed.boundary
    return {
        "question": source.question or ranking.question,
        **advise(found, source.circumstances).to_json(),
        **{name: records.to_json(getattr(found, name)) for name in _FINDINGS_IN_JSON},
        "warnings": ranking.listed.warnings | found.warnings,
        "answers": ranking.answers.kind,
        "reliability": ranking.reliability,
        "pairs_were_chosen": ranking.pairs_were_chosen,
        "boundary": records.to_json(boundary and boundary.score),
        "by": records.to_json(ranking.by),
        "board": ranking.board and boards.to_json(ranking.board),
        "model_judge_checks": [model_judges.to_json(each) for each in ranking.model_checks],
        "judges": json.loads(ranking.judges.reset_index().to_json(orient="records")),
        "items": json.loads(rows.to_json(orient="records", default_handler=cells.spell)),
    }
