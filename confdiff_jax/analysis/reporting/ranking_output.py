"""Rankings as a table, as lines for a terminal, and as JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax.analysis.fitting.boundary import TOO_CLOSE
from confdiff_jax.analysis.fitting.group_means import GroupMeans
from confdiff_jax.analysis.fitting.ranking_figures import RankingFigures, correlations
from confdiff_jax.analysis.reporting import model_judges
from confdiff_jax.analysis.reporting.advice import advise
from confdiff_jax.analysis.reporting.pages import Source
from confdiff_jax.analysis.tables import Table, cells
from confdiff_jax.held_out.quality import estimate_to_json
from confdiff_jax.metrics import Estimate

_GAPS_TOLD = 15


def table(rankings: list[RankingFigures], context: Sequence[str] = ()) -> pd.DataFrame:
    """Returns a row for each item and question, the best first."""
    has_groups, parts = any(each.fit.groups.any() for each in rankings), []
    for ranking in rankings:
        fit, columns = ranking.fit, ranking.fit.columns()
        assert ranking.names is not None
        errors = columns.pop("se")
        columns = {"id": cells.for_pandas(ranking.names.take(fit.rows).values)} | columns
        columns |= {"group": fit.groups + 1} if has_groups else {}
        columns["se"] = errors
        if ranking.boundary and ranking.boundary.score:
            columns["call"] = ranking.boundary.calls
        if len(rankings) > 1:
            columns["question"] = ranking.question
        for name in context:
            assert isinstance(ranking.items, Table)
            own = f"context_{name}" if name in columns else name
            columns[own] = cells.for_pandas(ranking.items[name].take(fit.rows).values)
        part = pd.DataFrame(columns).iloc[np.lexsort((fit.rows, -fit.scores))]
        parts.append(part.round(dict.fromkeys(("score", "low", "high", "se"), 4)))
    return pd.concat(parts, ignore_index=True)


def header_pattern(rows: pd.DataFrame) -> str:
    """Matches the header of this table, or of one from more or fewer answers and labels."""
    of_the_user = rows.columns[rows.columns.get_loc("se") + 1 :].drop("call", errors="ignore")
    ending = "".join(f",{re.escape(name)}" for name in of_the_user)
    return f"id,score,low,high,comparisons(,group)?(,se(,call)?)?{ending}"


def lines(rankings: list[RankingFigures], source: Source) -> list[str]:
    """Returns the advice and the findings of each question, as one text for each."""
    return ["\n".join(_lines_of(each, source, len(rankings) > 1)) for each in rankings]


def to_json(rankings: list[RankingFigures], rows: pd.DataFrame, source: Source) -> dict[str, Any]:
    """Returns one ranking's figures, or else `questions` with each one's, and `correlations`."""
    ends = np.cumsum([len(each.fit.rows) for each in rankings])
    if len(rankings) > 1:  # Each keeps its own question.
        source = source._replace(question=None)
    each = [
        _json_of(ranking, rows.iloc[end - len(ranking.fit.rows) : end], source)
        for ranking, end in zip(rankings, ends, strict=True)
    ]
    if len(each) == 1:
        return each[0]
    return {"questions": each, "correlations": json.loads(correlations(rankings).to_json())}


def _lines_of(ranking: RankingFigures, source: Source, is_one_of_several: bool) -> Iterator[str]:
    if is_one_of_several:
        yield f"\n{ranking.question!r}:"
    yield from advise(ranking.findings, source.circumstances).lines()
    yield from model_judges.lines(ranking.model_checks)
    if ranking.by:
        yield from _lines_of_groups(ranking.by)
    if (boundary := ranking.boundary) and boundary.score:
        close = np.sum(boundary.calls == TOO_CLOSE)
        yield f"Yes begins at {_score(boundary.score)}. Items too close to call: {close:,}."
    elif boundary and not boundary.are_opposed:
        yield f"Nothing shows where yes begins. {boundary.why_none}"


def _lines_of_groups(by: GroupMeans) -> Iterator[str]:
    yield f"By {by.column!r}, with 95% intervals:"
    for group in by.groups[:_GAPS_TOLD]:
        if group.mean:
            yield f"  {group.name!r} has a mean score of {_score(group.mean)}."
    linked = [each for each in by.gaps if each.gap]
    for each in linked[:_GAPS_TOLD]:
        assert each.gap is not None
        if each.is_clear:
            yield f"  {each.ahead!r} is ahead of {each.behind!r}, by {_score(each.gap)}."
        else:
            pair = f"{each.ahead!r} from {each.behind!r}"
            yield f"  The comparisons cannot tell {pair}: the gap is {_score(each.gap)}."
    if len(linked) < len(by.gaps):
        which = "the other" if linked else "these"
        yield f"  The comparisons cannot tell how {which} groups compare: no pairs link them."
    if len(by.groups) > _GAPS_TOLD and linked:
        yield "  The rest are in --report and --json."


def _score(score: Estimate) -> str:
    return f"{score.value:z.2f} ({score.low:z.2f} to {score.high:z.2f})"


def _json_of(ranking: RankingFigures, rows: pd.DataFrame, source: Source) -> dict[str, Any]:
    found, by, boundary = ranking.findings, ranking.by, ranking.boundary
    return {
        "question": source.question or ranking.question,
        **advise(found, source.circumstances).to_json(),
        "warnings": found.warnings,
        "answers": ranking.answers.kind,
        "learned": found.learned,
        "agreement": estimate_to_json(found.agreement),
        "judge_agreement": estimate_to_json(found.judge_agreement),
        "in_order": estimate_to_json(found.in_order),
        "reliability": ranking.reliability,
        "pairs_were_chosen": ranking.pairs_were_chosen,
        "boundary": estimate_to_json(boundary.score if boundary else None),
        "by": by
        and {
            "column": by.column,
            "groups": [g._asdict() | {"mean": estimate_to_json(g.mean)} for g in by.groups],
            "gaps": [g._asdict() | {"gap": estimate_to_json(g.gap)} for g in by.gaps],
        },
        "model_judge_checks": [
            each.to_json() for each in model_judges.verdicts(ranking.model_checks)
        ],
        "judges": json.loads(ranking.judges.reset_index().to_json(orient="records")),
        "items": json.loads(rows.to_json(orient="records", default_handler=cells.spell)),
    }
