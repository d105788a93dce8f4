"""What the two reports share: where a result came from, its advice and judges, and templates."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup, escape
from scipy.special import bdtr

from confdiff_jax._support import replacing
from confdiff_jax._support.version import version
from confdiff_jax.analysis.appearance import direction
from confdiff_jax.analysis.reporting import methods, words
from confdiff_jax.analysis.reporting.circumstances import Circumstances

TITLE = "<title>How far to trust this "
"""What every report has, by which one without a checksum is known."""

_FAR_BELOW, _BY_CHANCE = 0.15, 0.05
_NOTABLE_LEAN, _CLEAR = 0.1, 1.5  # Chance gives a lean of about 1 / √answers.


class Source(NamedTuple):
    """The question, if the user gave it, and the files that were read, as the user typed them."""

    question: str | None = None
    files: Sequence[str] = ()
    circumstances: Circumstances = Circumstances()


def people(judges: pd.DataFrame) -> list[Any]:
    """Returns a row for each person who answered: those who need a look, and then the busiest."""
    rows = judges[judges["answers"] > 0].reset_index()
    rows = rows.assign(**{name: 0 for name in ("is_model", "own_view", "camp") if name not in rows})
    rows = rows[rows["is_model"] == 0]  # An earlier release's model lacks those three columns.
    answers, agreement = rows["answers"].astype(int), rows["agreement"].astype(float)
    usual = (answers * agreement).sum() / max(answers[agreement.notna()].sum(), 1)
    is_unlikely = bdtr((answers * agreement).round(), answers, usual) * len(rows) < _BY_CHANCE
    rows["is_low"] = is_unlikely & (agreement < usual - _FAR_BELOW) & (rows["flag"] == "")
    rows["leans"] = rows["side_bias"].abs() >= (_CLEAR / answers**0.5).clip(_NOTABLE_LEAN)
    rows["needs_a_look"] = (rows["flag"] != "") | rows["is_low"]
    order = ["needs_a_look", "own_view", "leans", "answers"]
    return list(rows.sort_values(order, ascending=False, kind="stable").itertuples())


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "thousands": "{:,}".format,
        "signed": "{:z.2f}".format,
        "direction": direction,
        "flags": _with_flags_as_code,
        "references": methods.references,
    } | {
        each.__name__: each for each in (words.percent, words.interval, words.score, words.counted)
    }
    values |= {"date": datetime.date.today().isoformat(), "version": version()}
    return replacing.with_checksum(environment.get_template(template).render(values), "<!-- {} -->")


def _with_flags_as_code(text: str) -> Markup:
    return Markup(re.sub(r"--[a-z][a-z-]+", r"<code>\g<0></code>", str(escape(text))))
